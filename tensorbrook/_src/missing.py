"""The error for a name that a public module lacks, which says whether TensorFlow has it."""

from __future__ import annotations

import functools
import pathlib
from types import FrameType

from tensorbrook._src.stand_ins import StandIn, is_only_naming, opname, stand_in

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


def missing_name(module_name: str, name: str, caller: FrameType) -> StandIn:
    """What the `__getattr__` of a public module does for a name that it lacks."""
    message = not_implemented(module_name, name)
    if message is None:
        raise AttributeError(f"module {module_name!r} has no attribute {name!r}")
    return refuse(f"{module_name}.{name}", message, caller)


def refuse(name: str, message: str, caller: FrameType) -> StandIn:
    """Raises, unless the caller can go on with a stand-in."""
    if is_only_naming(caller):
        return stand_in(name, message)
    # A `from` statement would replace an AttributeError with a message of its own.
    if opname(caller) == "IMPORT_FROM":
        raise ImportError(message, name=name.rpartition(".")[0])
    raise AttributeError(message)


def private_message(name: str) -> str:
    return f"{name} is private to TensorFlow, and tensorbrook does not implement it."
