"""Running a C program, and what it printed in a form that can be compared."""

import os
import re
import subprocess
from collections.abc import Mapping

from tensorbrook._src.formats.protos import parsing, tensors
from tensorbrook._src.formats.protos.messages import pb


def run(program, folder, *topics, cwd=None, **variables):
    """Nothing in its environment tells the program of Python."""
    kept = {name: os.environ[name] for name in os.environ if name.startswith(("TF_", "TENSOR"))}
    process = subprocess.run(
        [program, folder, *topics],
        env=kept | variables,
        cwd=cwd,
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert process.returncode == 0, process.stdout[-1000:] + process.stderr
    return process


def _normalize(message):
    """A tensor can be written in several ways, and functions in any order."""
    if isinstance(message, pb.TensorProto):
        array = tensors.array_from_proto(message)
        message.CopyFrom(tensors.make_tensor_proto(array.copy()))
    if isinstance(message, pb.FunctionDefLibrary):
        message.function.sort(key=lambda function: function.signature.name)
    for field, value in message.ListFields():
        if field.message_type is not None:
            items = value.values() if isinstance(value, Mapping) else value
            for item in items if field.is_repeated else [value]:
                if hasattr(item, "ListFields"):
                    _normalize(item)


def _as_text(match):
    message = getattr(pb, match[1]).FromString(bytes.fromhex(match[2]))
    _normalize(message)
    return parsing.to_text(message)


def by_topic(output):
    """The lines of each topic, with messages as text, and without the words of errors."""
    text = re.sub(r"^proto (\w+) (\w*)$", _as_text, output, flags=re.MULTILINE)
    parts = (part.splitlines() for part in re.split("^== ", text, flags=re.MULTILINE)[1:])
    return {topic: [line for line in lines if line[:2] != "# "] for topic, *lines in parts}
