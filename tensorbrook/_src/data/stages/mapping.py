"""Stages that call a function on each element."""

from __future__ import annotations

import contextlib
from time import perf_counter, thread_time
from typing import Any

import numpy as np

from tensorbrook._src.core import errors
from tensorbrook._src.data import blocks
from tensorbrook._src.data.blocks import BLOCK_BYTES, Block, Element
from tensorbrook._src.data.cursors import Cursor, ElementCursor, Feed, State
from tensorbrook._src.data.functions import BoundFunction
from tensorbrook._src.data.plans import AUTOTUNE, Plan, require_positive
from tensorbrook._src.data.threads import Calls, Pace, detached
from tensorbrook._src.runtime.thread_pool import thread_count

# A block ends after this long, so that a slow function is not run far ahead of its consumer.
_BLOCK_SECONDS = 0.002
# Threads pay only for the time that a call spends inside kernels, where it can let go of the GIL.
_WORTH_THREADS_SECONDS = 200e-6
_PYTHON_SECONDS_PER_OP = 10e-6
_PYTHON_SECONDS_PER_STRING = 20e-6
# Threads may run this far ahead, so that they have work while their consumer stacks a batch.
_LEAD_BYTES = 16 << 20


class Calling(Cursor):
    """A stage with an input and a function, whose random streams its checkpoints keep."""

    saved: tuple[str, ...] = ("_input",)

    def __init__(self, source: Plan, function: BoundFunction) -> None:
        self._input = Feed(source)
        self._function = function
        # The most elements to prepare for at once: more than fitted in the last block's time.
        self._span = 2

    def _results(self, block: Block) -> Block:
        """The function's results for the first elements of the latest read. The rest go back."""
        function, count = self._function, len(block[0])
        try:
            results = function.on_block(block) if count > 1 and function.is_pure else None
            results = results or self._one_by_one(block, count if function.is_pure else 1)
        except errors.OpError:
            self._input.unread(count - 1)
            raise
        self._input.unread(count - len(results[0]))
        return results

    def _one_by_one(self, block: Block, count: int) -> Block:
        start = perf_counter()
        results = [self._function(blocks.element_at(block, 0))]
        if count > 1:
            fitting = BLOCK_BYTES // (blocks.element_bytes(results[0]) + 1)
            others = blocks.sliced(block, 1, min(count, fitting, self._span))
            # The function is pure, so it fails again when that element comes first.
            with contextlib.suppress(errors.OpError):
                later = self._function.on_each(others)
                while perf_counter() - start < _BLOCK_SECONDS and (result := next(later, None)):
                    results.append(result)
            self._span = 2 * len(results)
        return blocks.block_of(results)

    def state(self) -> State:
        streams = [stream.position() for stream in self._function.traced.streams]
        return super().state() | {"streams": streams}

    def restore(self, state: State) -> None:
        super().restore(state)
        for stream, position in zip(self._function.traced.streams, state["streams"], strict=True):
            stream.seek(position)


class Map(Calling):
    """`workers` is None where the user asked for none. A pure function may get threads even so."""

    @classmethod
    def plan(cls, *arguments: Any) -> Plan:
        source, _, workers = arguments
        if workers is not None:
            require_positive(workers, "num_parallel_calls", or_autotune=True)
        return Plan(cls, arguments, source.cardinality)

    def __init__(self, source: Plan, function: BoundFunction, workers: int | None) -> None:
        super().__init__(source, function)
        self._may_run_ahead = workers is not None
        if workers is None:
            workers = AUTOTUNE if function.is_pure else 1
        self._workers = thread_count() if workers == AUTOTUNE else workers
        seconds = _WORTH_THREADS_SECONDS + _PYTHON_SECONDS_PER_OP * function.traced.op_count
        self._pace = Pace(seconds, is_slow=function.calls_python and self._may_run_ahead)
        # A pure function waits for nothing, and a busy machine must not make it look slow.
        self._clock = thread_time if function.is_pure else perf_counter
        self._calls: Calls | None = None
        self._lead = 2 * self._workers

    def read(self, limit: int) -> Block | None:
        if self._calls is None and self._workers > 1 and self._pace.is_slow:
            self._calls = Calls(self, self._function, self._workers)
        if self._calls is not None:
            self._submit(self._calls)
            if not len(self._calls):
                return None
            result = self._calls.take()
            if not self._function.calls_python:
                fitting = _LEAD_BYTES // (blocks.element_bytes(result) + 1)
                self._lead = min(max(fitting, 2 * self._workers), 8 * self._workers)
            return [[value] for value in result]
        block = self._input.read(limit if self._function.is_pure else 1)
        if block is None:
            return None
        start = self._clock()
        results = self._results(block)
        count, first = len(results[0]), blocks.element_at(block, 0)
        strings = sum(v.size for v in first if type(v) is np.ndarray and v.dtype.hasobject)
        self._pace.note(self._clock() - start - count * strings * _PYTHON_SECONDS_PER_STRING, count)
        function = self._function
        if self._pace.is_slow and function.is_pure and function.traced.block_forms.hurry():
            self._pace.reset()  # Whole blocks gain far more than threads, so they are tried first.
        return results

    def _submit(self, calls: Calls) -> None:
        while len(calls) < self._lead:
            if len(calls) and not self._may_run_ahead and not self._input.buffered:
                return
            try:
                element = self._input.element()
            except errors.OpError as error:
                calls.add_outcome(detached(error))
                return
            if element is None:
                return
            calls.submit(element)

    def state(self) -> State:
        outcomes = [] if self._calls is None else self._calls.outcomes()
        return super().state() | {"outcomes": outcomes}

    def restore(self, state: State) -> None:
        super().restore(state)
        if state["outcomes"]:
            self._calls = Calls(self, self._function, self._workers)
            for outcome in state["outcomes"]:
                self._calls.add_outcome(outcome)


class Testing(Calling):
    """A stage whose function is a predicate."""

    def _tested(self, limit: int) -> tuple[Block, Any] | None:
        block = self._input.read(limit if self._function.is_pure else 1)
        if block is None:
            return None
        verdicts = blocks.stacked(self._results(block)[0])
        if verdicts is None or verdicts.ndim != 1:
            raise errors.invalid_argument("A predicate must return a scalar bool.")
        return block, verdicts


class Filter(Testing):
    def read(self, limit: int) -> Block | None:
        while tested := self._tested(limit):
            block, verdicts = tested
            kept = verdicts.nonzero()[0]
            if len(kept):
                return block if len(kept) == len(block[0]) else blocks.gathered(block, kept)
        return None


class TakeWhile(Testing):
    saved = ("_input", "_has_ended")
    _has_ended = False

    def read(self, limit: int) -> Block | None:
        tested = None if self._has_ended else self._tested(limit)
        if tested is None:
            return None
        block, verdicts = tested
        self._has_ended = not verdicts.all()
        count = int(np.argmin(verdicts)) if self._has_ended else len(verdicts)
        return blocks.sliced(block, 0, count) if count else None


class Scan(Calling, ElementCursor):
    """The function takes a state and an element, and gives the next state and an element."""

    saved = ("_input", "_carried")

    @classmethod
    def plan(cls, *arguments: Any) -> Plan:
        return Plan(cls, arguments, arguments[0].cardinality)

    def __init__(self, source: Plan, function: BoundFunction, initial: Element) -> None:
        super().__init__(source, function)
        self._carried = initial

    def element(self) -> Element | None:
        element = self._input.element()
        if element is None:
            return None
        results, count = self._function(self._carried + element), len(self._carried)
        self._carried = results[:count]
        return results[count:]
