"""The error for a name that a public module lacks, which says whether TensorFlow has it."""

from __future__ import annotations

import functools
import opcode
import pathlib
from types import FrameType

NAMES_FILE = pathlib.Path(__file__).with_name("tensorflow_names.txt")


@functools.cache
def tensorflow_names() -> dict[str, frozenset[str]]:
    """TensorFlow's public names, by the namespace that holds them: "tf", "tf.nn" and so on."""
    paragraphs = [paragraph.split() for paragraph in NAMES_FILE.read_text().split("\n\n")[1:]]
    return {namespace: frozenset(names) for namespace, *names in paragraphs}


def not_implemented(module_name: str, name: str) -> str | None:
    """What to say of a name that TensorFlow has and this public module lacks; else None."""
    namespace = "tf" + module_name.removeprefix("tensorbrook")
    if name.startswith("_") or name not in tensorflow_names().get(namespace, ()):
        return None
    return (
        f"{namespace}.{name} is part of TensorFlow, but tensorbrook does not implement it. "
        "docs/compatibility.md lists what is missing."
    )


def missing_name(module_name: str, name: str, caller: FrameType) -> Exception:
    """The exception for the `__getattr__` of a public module to raise."""
    message = not_implemented(module_name, name)
    if message is None:
        return AttributeError(f"module {module_name!r} has no attribute {name!r}")
    # A `from` statement would replace an AttributeError with a message of its own.
    if caller.f_code.co_code[caller.f_lasti] == opcode.opmap["IMPORT_FROM"]:
        return ImportError(message, name=module_name)
    return AttributeError(message)
