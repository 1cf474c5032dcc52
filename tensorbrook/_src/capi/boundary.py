"""Calls from C: the objects that pointers stand for, arguments, results and errors.

A function that is marked with `export` is called with its C arguments, less the status, converted
as its annotations say:

    str, bool            a C string; a truth value
    bytes                two arguments: a pointer and a size
    list[X]              two arguments: an array and its length, in either order
    a class, X | None    what its `from_c` gives, or None for NULL
    anything else        as cffi gives it

A result is converted by its `to_c`, if it has one. An exception goes into the status.
"""

from __future__ import annotations

import functools
import operator
import sys
import threading
import types
import typing
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self, TypeVar

from tensorbrook._src.core import errors

F = TypeVar("F", bound=Callable[..., Any])
# A value of cffi's: a pointer, an array or a struct.
CData = Any

# `ffi` and `lib`, which exist only inside the built library.
c = types.SimpleNamespace()
EXPORTED: dict[str, Callable[..., Any]] = {}

_live: dict[CData, Handle] = {}
_counting = threading.Lock()
_CODES: dict[type[BaseException], int] = {
    MemoryError: errors.RESOURCE_EXHAUSTED,
    NotImplementedError: errors.UNIMPLEMENTED,
    ModuleNotFoundError: errors.FAILED_PRECONDITION,
    ValueError: errors.INVALID_ARGUMENT,
    TypeError: errors.INVALID_ARGUMENT,
    OverflowError: errors.INVALID_ARGUMENT,
}


def export_as(*names: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        EXPORTED.update(dict.fromkeys(names, function))
        return function

    return register


def export(function: F) -> F:
    return export_as(function.__name__)(function)


class Handle:
    """An object that C holds by an opaque pointer. It is only ever looked up, never followed."""

    _references = 1

    def __init_subclass__(cls, deleter: str | None = None) -> None:
        def delete(pointer: CData) -> None:
            if pointer:
                cls.from_c(pointer).release()

        if deleter is not None:
            EXPORTED[deleter] = delete

    @classmethod
    def from_c(cls, pointer: CData) -> Self:
        found = _live.get(pointer)
        if not isinstance(found, cls):
            state = "has been deleted, or is something else" if pointer else "is NULL"
            raise ValueError(f"The {_type_name(pointer)} {state}")
        return found

    def to_c(self) -> CData:
        pointer = c.ffi.cast("void*", id(self))
        _live[pointer] = self
        return pointer

    def retain(self) -> Self:
        with _counting:
            self._references += 1
        return self

    def release(self) -> None:
        with _counting:
            self._references -= 1
            is_last = self._references == 0
        if is_last:
            _live.pop(c.ffi.cast("void*", id(self)), None)
            self.close()

    def close(self) -> None:
        """Lets go of what it holds, once nothing holds it."""

    def lend(self, text: str) -> CData:
        """A C string that lasts as long as this object."""
        strings = vars(self).setdefault("_strings", {})
        return strings.get(text) or strings.setdefault(text, c.ffi.new("char[]", encoded(text)))


def _type_name(pointer: CData) -> str:
    return str(c.ffi.typeof(pointer).cname).removeprefix("struct ").replace(" *", "*")


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def as_text(pointer: CData) -> str:
    if not pointer:
        raise ValueError("A string is NULL")
    return str(c.ffi.string(pointer).decode(errors="surrogateescape"))


def as_bytes(pointer: CData, size: int) -> bytes:
    if size and not pointer:
        raise ValueError(f"The pointer to {size} bytes is NULL")
    return bytes(c.ffi.buffer(pointer, size)) if size else b""


def items_of(array: CData, count: int) -> list[Any]:
    if count < 0:
        raise ValueError(f"An array cannot have {count} items")
    if count:
        require_pointer(array)
    return [array[index] for index in range(count)]


def to_c(value: Any) -> Any:
    return value.to_c() if hasattr(value, "to_c") else value


def fill(array: CData, room: int, values: Sequence[Any]) -> int:
    """Writes as many values as there is room for, and returns how many there are."""
    for index, value in enumerate(values[: max(room, 0)]):
        require_pointer(array)[index] = to_c(value)
    return len(values)


def require_pointer(pointer: CData) -> CData:
    if not pointer:
        raise ValueError(f"The {_type_name(pointer)} is NULL")
    return pointer


def _unchanged(value: Any) -> Any:
    return value


def _converter(annotation: Any) -> Callable[[Any], Any]:
    if isinstance(annotation, types.UnionType):
        convert = _converter(annotation.__args__[0])
        return lambda pointer: convert(pointer) if pointer else None
    known: dict[Any, Callable[[Any], Any]] = {str: as_text, bool: bool}
    return known.get(annotation) or getattr(annotation, "from_c", _unchanged)


def _reader(annotation: Any, positions: Iterator[int]) -> Callable[[Sequence[Any]], Any]:
    """A function from all of a call's C arguments to one Python argument."""
    first = next(positions)
    if annotation is bytes:
        second = next(positions)
        return lambda args: as_bytes(args[first], args[second])
    if typing.get_origin(annotation) is list:
        second, convert = next(positions), _converter(annotation.__args__[0])

        def read_list(args: Sequence[Any]) -> list[Any]:
            array, count = (second, first) if isinstance(args[first], int) else (first, second)
            return list(map(convert, items_of(args[array], args[count])))

        return read_list
    convert = _converter(annotation)
    return operator.itemgetter(first) if convert is _unchanged else lambda a: convert(a[first])


def _report(name: str, error: BaseException, status: CData) -> None:
    error = errors.from_os_error(error) if isinstance(error, OSError) else error
    if isinstance(error, errors.OpError):
        code, message = error.error_code, error.message
    else:
        code = next((n for kind, n in _CODES.items() if isinstance(error, kind)), errors.INTERNAL)
        message = repr(error) if code == errors.INTERNAL else str(error)
    if status:
        c.lib.TF_SetStatus(status, code, message.encode(errors="backslashreplace"))
    else:
        print(message if message.startswith(name) else f"{name}: {message}", file=sys.stderr)


def _failure_value(result: CData) -> Any:
    if result.kind == "pointer":
        return c.ffi.NULL
    if result.kind == "struct":
        return c.ffi.new(c.ffi.getctype(result, "*"))[0]
    return None if result.kind == "void" else -(result.cname in ("int", "int64_t"))


def entry_point(name: str, signature: CData) -> Callable[..., Any]:
    """What cffi calls for the C function of this name and type. It never raises."""
    function = EXPORTED.get(name) or functools.partial(_refuse, name)
    status_type = c.ffi.typeof("TF_Status*")
    status_at = signature.args.index(status_type) if status_type in signature.args else None
    positions = (position for position in range(len(signature.args)) if position != status_at)
    annotations = typing.get_type_hints(function) if name in EXPORTED else {}
    readers = [_reader(kind, positions) for key, kind in annotations.items() if key != "return"]
    assert name not in EXPORTED or next(positions, None) is None, f"{name} ignores an argument"
    on_failure = _failure_value(signature.result)

    def call(*args: Any) -> Any:
        try:
            result = function(*[read(args) for read in readers])
            return on_failure if result is None else to_c(result)
        except BaseException as error:
            _report(name, error, None if status_at is None else args[status_at])
            return on_failure

    return call


def _refuse(name: str) -> None:
    # There can be nothing to delete, and bindings delete NULL as they clean up.
    if "Delete" not in name or "Session" in name:
        raise errors.unimplemented(f"{name} is not implemented in tensorbrook's libtensorflow")
