"""Looks up one of TensorFlow's dotted names, as a program under `tensorbrook run` would."""

from __future__ import annotations

import functools
import importlib
import itertools
from types import ModuleType
from typing import Any, NamedTuple

from tensorbrook._src.compat.alias import replace_tensorflow
from tensorbrook._src.missing import tensorflow_names
from tensorbrook._src.stand_ins import StandIn
from tensorbrook._src.version import TENSORFLOW_VERSION


class Gap(NamedTuple):
    """`name` is the shortest part of a dotted name that does not work."""

    name: str
    reason: str
    needs_extra: bool = False


def from_tf(name: str) -> str | None:
    """A dotted name with "tf" for its package; None if that is not TensorFlow."""
    package, dot, rest = name.partition(".")
    return f"tf{dot}{rest}" if package in ("tensorflow", "tensorbrook") else None


def _is_in_tensorflow(namespace: str, name: str) -> bool:
    return name in tensorflow_names().get(namespace.replace(".compat.v2", ""), ())


def may_export(module: str, name: str) -> bool:
    """Whether `from module import *` can bring `name`."""
    namespace = from_tf(module)
    return namespace is None or _is_in_tensorflow(namespace, name)


@functools.cache
def gap_in(name: str) -> Gap | None:
    """Takes a name that starts with "tf"."""
    replace_tensorflow()
    thing: Any = importlib.import_module("tensorflow")
    for prefix in itertools.islice(itertools.accumulate(name.split("."), "{}.{}".format), 1, None):
        try:
            thing = _member(thing, prefix)
        except (AttributeError, ImportError) as error:
            package = (error.name or "") if isinstance(error, ModuleNotFoundError) else ""
            if package and not package.startswith("tensorflow"):
                return Gap(prefix, f"needs the package {package}", needs_extra=True)
            return Gap(prefix, _reason(prefix, thing))
        if isinstance(thing, StandIn):
            return Gap(prefix, "is not implemented")
    return None


def _member(owner: Any, name: str) -> Any:
    try:
        return getattr(owner, name.rpartition(".")[2])
    except AttributeError:
        if not isinstance(owner, ModuleType):
            raise
    return importlib.import_module("tensorflow" + name.removeprefix("tf"))


def _reason(name: str, owner: Any) -> str:
    if name.split(".")[1] in ("python", "core", "compiler"):
        return "is private to TensorFlow, and not implemented"
    if not isinstance(owner, ModuleType):
        return "is not implemented"
    if owner.__name__.partition(".")[0] == "keras":
        return "is not in Keras 3"
    namespace, last = from_tf(owner.__name__) or "", name.rpartition(".")[2]
    is_listed = namespace in tensorflow_names() and not last.startswith("_")
    if not is_listed or _is_in_tensorflow(namespace, last):
        return "is not implemented"
    older = "tf.compat.v1" + namespace.removeprefix("tf")
    moved = f", which has it as {older}.{last}" if _is_in_tensorflow(older, last) else ""
    return f"is not in TensorFlow {TENSORFLOW_VERSION} either{moved}"
