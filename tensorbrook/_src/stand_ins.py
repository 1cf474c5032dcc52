"""Stand-ins for what tensorbrook lacks, but libraries name when they are imported.

A library often names far more of TensorFlow than a given job uses: in imports, annotations, base
classes and tables. A stand-in can be named in all of those ways, and raises when it is called.
"""

from __future__ import annotations

import abc
import dis
import functools
import inspect
import sys
from types import FrameType
from typing import Any, NoReturn

_NAMING = ("IMPORT_NAME", "IMPORT_FROM", "LOAD_ATTR", "LOAD_METHOD")


def opname(frame: FrameType) -> str:
    """The instruction that a frame is running."""
    code, offset = frame.f_code.co_code, frame.f_lasti
    while dis.opname[code[offset]] == "CACHE":
        offset -= 2
    return dis.opname[code[offset]]


def is_only_naming(frame: FrameType) -> bool:
    """Whether a library's top level asks for a name, and is not prepared to do without it.

    `hasattr` and `try` must learn the truth, since they choose a fallback by it.
    """
    while frame.f_code.co_filename.startswith("<frozen importlib") and frame.f_back:
        frame = frame.f_back
    if frame.f_code.co_flags & inspect.CO_OPTIMIZED or opname(frame) not in _NAMING:
        return False
    if frame.f_globals.get("__name__") == "__main__" or frame.f_code.co_filename == "<string>":
        return False
    # The entries with `lasti` are those of `with` blocks and of the handlers themselves.
    entries = dis.Bytecode(frame.f_code).exception_entries  # type: ignore[attr-defined]
    return not any(each.start <= frame.f_lasti < each.end and not each.lasti for each in entries)


class StandIn(abc.ABCMeta):
    """The type of stand-ins. Each is a class, since that can also pass for a function or module."""

    _stands_for: str
    _refusal: str

    def __call__(cls, /, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(cls._refusal)

    def __getattr__(cls, name: str) -> StandIn:
        if name.startswith("__") or not is_only_naming(sys._getframe(1)):
            raise AttributeError(cls._refusal)
        return stand_in(f"{cls._stands_for}.{name}", cls._refusal)

    def __bool__(cls) -> bool:
        if cls.__name__.isupper():  # A constant, whose value nothing may guess.
            raise NotImplementedError(cls._refusal)
        return True


@functools.cache
def stand_in(name: str, refusal: str) -> StandIn:
    members = {"_stands_for": name, "_refusal": refusal, "__doc__": refusal}
    return StandIn(name.rpartition(".")[2], (), members | {"__path__": [], "__spec__": None})
