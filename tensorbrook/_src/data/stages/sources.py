"""Stages that have no input."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tensorbrook._src.core import context, errors
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.data import blocks
from tensorbrook._src.data.blocks import Block, Element
from tensorbrook._src.data.cursors import Cursor, ElementCursor, State
from tensorbrook._src.data.plans import INFINITE, Plan
from tensorbrook._src.library.python_functions import as_op_errors

_LONGEST_MADE = 1 << 14


class Counted(Cursor):
    """A source of `count` elements, or INFINITE ones, that can give any run of them."""

    saved = ("_position",)

    def __init__(self, count: int, longest: int = _LONGEST_MADE) -> None:
        self._count, self._longest = count, longest
        self._position = 0

    def _run(self, start: int, count: int) -> Block:
        raise NotImplementedError

    def read(self, limit: int) -> Block | None:
        start, count = self._position, min(limit, self._longest)
        if self._count != INFINITE:
            count = min(count, self._count - start)
        if count <= 0:
            return None
        self._position += count
        return self._run(start, count)


def _steps_between(start: int, stop: int, step: int) -> int:
    """`len(range(...))`, which fails beyond 2**63."""
    return max(0, -((start - stop) // step))


class Range(Counted):
    @classmethod
    def plan(cls, *arguments: Any) -> Plan:
        start, stop, step, _ = arguments
        if not step:
            raise errors.invalid_argument("`step` must be a non-zero integer.")
        is_endless = stop == (2**63 - 1 if step > 0 else -(2**63))  # These stand for no bound.
        return Plan(cls, arguments, INFINITE if is_endless else _steps_between(start, stop, step))

    def __init__(self, start: int, stop: int, step: int, dtype: DType) -> None:
        super().__init__(_steps_between(start, stop, step))
        self._start, self._step, self._dtype = start, step, dtype.numpy

    def _run(self, start: int, count: int) -> Block:
        numbers = np.arange(count) * self._step + (self._start + start * self._step)
        return [numbers.astype(self._dtype, copy=False)]


class Constant(Counted):
    """One element, `count` times."""

    @classmethod
    def plan(cls, *arguments: Any) -> Plan:
        return Plan(cls, arguments, arguments[1])

    def __init__(self, element: Element, count: int) -> None:
        super().__init__(count, 1024)
        self._element = element

    def _run(self, start: int, count: int) -> Block:
        return [[value] * count for value in self._element]


class Rows(Counted):
    """The elements of one block."""

    @classmethod
    def plan(cls, *arguments: Any) -> Plan:
        return Plan(cls, arguments, len(arguments[0][0]))

    def __init__(self, block: Block) -> None:
        super().__init__(len(block[0]), len(block[0]))
        self._block = block

    def _run(self, start: int, count: int) -> Block:
        return blocks.sliced(self._block, start, start + count)


class Generator(ElementCursor):
    """`start` makes an iterator from the arguments, and `flatten` an element of each item."""

    @classmethod
    def plan(cls, *arguments: Any) -> Plan:
        plan = Plan(cls, arguments)
        plan.calls_python = True
        return plan

    def __init__(
        self, start: Callable[..., Any], flatten: Callable[[Any], Element], arguments: Element
    ) -> None:
        self._advance = as_op_errors(_Items(start, flatten, arguments).next)

    def element(self) -> Element | None:
        state = context.local.state
        if state.handler is None and not state.recorders:
            return self._advance([]) or None
        with context.scoped(handler=None, recorders=()):
            return self._advance([]) or None

    def state(self) -> State:
        raise errors.FailedPreconditionError(
            None, None, "An iterator over a Python generator cannot be saved in a checkpoint."
        )


class _Items:
    def __init__(
        self, start: Callable[..., Any], flatten: Callable[[Any], Element], arguments: Element
    ) -> None:
        self._start, self._flatten, self._arguments = start, flatten, arguments
        self._iterator: Iterator[Any] | None = None

    def next(self, _: Any) -> Element:
        """Empty at the end."""
        if self._iterator is None:
            self._iterator = iter(())  # If it fails to start, that is its only element.
            self._iterator = iter(self._start(*(value.copy()[()] for value in self._arguments)))
        for item in self._iterator:
            return self._flatten(item)
        self._iterator = iter(())
        return []
