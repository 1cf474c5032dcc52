"""How a traced `for` loop steps through what it is given."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.composite import CompositeTensor
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Operand, Tensor, static_value
from tensorbrook._src.graph.graph import SymbolicTensor
from tensorbrook._src.tracing.control.rows import Rows


class Cursor(Protocol):
    """A position is any structure of tensors, which the loop carries."""

    def start(self) -> tuple[Tensor, Any]:
        """Whether there is an item, and the first position."""

    def item(self, position: Any) -> Any: ...

    def advance(self, position: Any, stopped: Any) -> tuple[Tensor, Any]:
        """The same for the next position. If `stopped`, no item may be taken from a stream."""


@functools.singledispatch
def cursor_for(iterable: Any) -> Cursor | None:
    """A cursor, or None for what Python iterates over. Other types register here."""
    return None


class _RowCursor:
    def __init__(self, value: Any) -> None:
        self._rows = Rows(value)

    def start(self) -> tuple[Tensor, Any]:
        return convert(self._rows.count > 0), convert(0)

    def item(self, position: Any) -> Any:
        return self._rows[position]

    def advance(self, position: Any, stopped: Any) -> tuple[Tensor, Any]:
        following = position + 1
        return following < self._rows.count, following


class _RangeCursor:
    """Counts, so that the range is never made."""

    def __init__(self, start: Tensor, limit: Tensor, step: Tensor) -> None:
        self._start, self._limit, self._step = start, limit, step

    def _is_before(self, a: Tensor, b: Tensor) -> Tensor:
        step = static_value(self._step)
        if step is not None:
            return a < b if step > 0 else a > b
        return ((self._step > 0) & (a < b)) | ((self._step < 0) & (a > b))

    def start(self) -> tuple[Tensor, Any]:
        if static_value(self._step) is None:
            ops.Assert.many(ops.NotEqual(self._step, 0), [convert("A range's step must not be 0")])
        return self._is_before(self._start, self._limit), self._start

    def item(self, position: Any) -> Any:
        return position

    def advance(self, position: Any, stopped: Any) -> tuple[Tensor, Any]:
        following = position + self._step
        go = self._is_before(following, self._limit)
        step = static_value(self._step)
        if step is None or abs(step) > 1:  # The sum may have wrapped around.
            go &= self._is_before(position, following)
        return go, following


@cursor_for.register
def _for_tensor(iterable: Operand) -> Cursor:
    tensor = convert(iterable)
    is_range = isinstance(tensor, SymbolicTensor) and tensor.op.definition is ops.Range
    if is_range and tensor.dtype in (dtypes.int32, dtypes.int64):
        return _RangeCursor(*tensor.op.inputs)  # type: ignore[attr-defined]
    return _RowCursor(tensor)


@cursor_for.register
def _for_composite(iterable: CompositeTensor) -> Cursor | None:
    return _RowCursor(iterable) if hasattr(iterable, "nrows") else None


class _Cursors:
    """Steps through several at once, until the shortest ends."""

    def __init__(self, cursors: Sequence[Cursor]) -> None:
        self._cursors = cursors

    def _combined(self, steps: Sequence[tuple[Tensor, Any]]) -> tuple[Tensor, Any]:
        flags, positions = zip(*steps, strict=True)
        return functools.reduce(ops.LogicalAnd, flags), positions

    def start(self) -> tuple[Tensor, Any]:
        return self._combined([cursor.start() for cursor in self._cursors])

    def item(self, position: Any) -> Any:
        return tuple(c.item(p) for c, p in zip(self._cursors, position, strict=True))

    def advance(self, position: Any, stopped: Any) -> tuple[Tensor, Any]:
        pairs = zip(self._cursors, position, strict=True)
        return self._combined([cursor.advance(own, stopped) for cursor, own in pairs])


class Counter:
    """The numbers that `enumerate` gives."""

    def __init__(self, start: Any) -> None:
        self._start = start

    def __iter__(self) -> Iterator[Any]:
        number = self._start
        while True:
            yield number
            number = number + 1

    def start(self) -> tuple[Tensor, Any]:
        return convert(True), convert(self._start)

    def item(self, position: Any) -> Any:
        return position

    def advance(self, position: Any, stopped: Any) -> tuple[Tensor, Any]:
        return convert(True), position + 1


class Zipped:
    """What `zip` and `enumerate` give for tensors: a `for` traces it, and Python can unroll it."""

    def __init__(self, *iterables: Any) -> None:
        self.iterables = iterables

    def __iter__(self) -> Iterator[Any]:
        return zip(*self.iterables, strict=False)


@cursor_for.register
def _for_counter(iterable: Counter) -> Cursor:
    return iterable


@cursor_for.register
def _for_zipped(iterable: Zipped) -> Cursor | None:
    cursors: list[Any] = [cursor_for(each) for each in iterable.iterables]
    return None if None in cursors else _Cursors(cursors)
