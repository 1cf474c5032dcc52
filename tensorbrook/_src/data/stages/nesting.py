"""Stages that make datasets of elements, and elements of datasets."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np

from tensorbrook._src.core import errors
from tensorbrook._src.data import blocks
from tensorbrook._src.data.blocks import Block, Element
from tensorbrook._src.data.cursors import Cursor, ElementCursor, Feed, State
from tensorbrook._src.data.functions import BoundFunction
from tensorbrook._src.data.plans import AUTOTUNE, Plan, as_plan, require_positive
from tensorbrook._src.data.stages.prefetching import Prefetch, prefetch_pace
from tensorbrook._src.data.stages.sources import Rows
from tensorbrook._src.data.threads import detached
from tensorbrook._src.runtime.thread_pool import thread_count

# The block length of a flat map.
WHOLE = 2**62


class Interleave(Cursor):
    """Takes `run` elements from each of `cycle` datasets in turn. With `workers`, they prefetch."""

    @classmethod
    def plan(cls, *arguments: Any) -> Plan:
        source, function, cycle, run, workers = arguments
        require_positive(cycle, "cycle_length", or_autotune=True)
        require_positive(run, "block_length")
        if workers is not None:
            require_positive(workers, "num_parallel_calls", or_autotune=True)
        if cycle == AUTOTUNE:
            cores = thread_count()
            cycle = -(-cores // 3) if workers == AUTOTUNE else min(workers or cores, cores)
        if workers is not None and workers > cycle:
            raise errors.invalid_argument(
                f"`num_parallel_calls` is {workers}, but may not exceed `cycle_length`, {cycle}."
            )
        return Plan(cls, (source, function, cycle, run, workers))

    def __init__(
        self, source: Plan, function: BoundFunction, cycle: int, run: int, workers: int | None
    ) -> None:
        self._input, self._function = Feed(source), function
        self._cycle, self._run, self._workers = cycle, run, workers
        self._pace = prefetch_pace(function.calls_python)
        self._turn = threading.Semaphore(workers) if workers and workers != AUTOTUNE else None
        # By place in the cycle: the element that a dataset was made from, and its cursor.
        self._open: dict[int, tuple[Element, Feed]] = {}
        self._place = self._taken = 0
        self._has_ended = False
        # What opening a place ahead of its turn has raised.
        self._failures: dict[int, errors.OpError] = {}

    def _opened(self, element: Element) -> tuple[Element, Feed]:
        plan = as_plan(self._function(element)[0])
        if self._workers is None:
            return element, Feed(plan)
        self._pace.is_slow |= plan.calls_python
        return element, Prefetch(plan, 2 * self._run, self._pace, self._turn)

    def _open_place(self, place: int) -> None:
        element = self._input.element()
        if element is None:
            self._has_ended = True
        else:
            self._open[place] = self._opened(element)

    def _open_ahead(self) -> None:
        """Fills the empty places in the order of their turns, and starts their threads."""
        for step in range(self._cycle):
            place = (self._place + step) % self._cycle
            if self._has_ended or self._failures:
                break
            try:
                if place not in self._open:
                    self._open_place(place)
            except errors.OpError as error:
                self._failures[place] = detached(error)
        for _, feed in self._open.values():
            if isinstance(feed, Prefetch):
                feed.start_if_slow()

    def _move_on(self) -> None:
        self._place, self._taken = (self._place + 1) % self._cycle, 0
        if self._has_ended and self._open and self._place not in self._open:
            self._place = min(self._open, key=lambda place: (place - self._place) % self._cycle)

    def _find_element(self, limit: int) -> bool:
        """Moves on until the current place has an element buffered. False at the end."""
        while self._open or not self._has_ended:
            if self._place not in self._open and not self._has_ended:
                if self._workers is not None:
                    self._open_ahead()
                else:
                    self._open_place(self._place)
                if self._place in self._failures:
                    raise self._failures.pop(self._place)
            if self._place in self._open:
                try:
                    if self._open[self._place][1].fill(limit):
                        return True
                except errors.OpError:
                    self._count(self._workers is not None)  # TensorFlow's two kinds differ here.
                    raise
                del self._open[self._place]
            self._move_on()
        return False

    def _count(self, taken: int) -> None:
        self._taken += taken
        if self._taken == self._run:
            self._move_on()

    def read(self, limit: int) -> Block | None:
        if not self._find_element(limit):
            return None
        pieces: list[Block] = []
        while limit and self._place in self._open and self._open[self._place][1].buffered:
            piece = self._whole_rounds(limit) if limit > self._run and not pieces else None
            if piece is None:
                piece = self._open[self._place][1].read(min(limit, self._run - self._taken)) or []
                self._count(len(piece[0]))
            pieces.append(piece)
            limit -= len(piece[0])
        return blocks.joined(pieces)

    def _whole_rounds(self, limit: int) -> Block | None:
        """As many rounds of the cycle as are buffered, woven together without a step for each."""
        if self._taken or (len(self._open) < self._cycle and not self._has_ended):
            return None
        places = sorted(self._open, key=lambda place: (place - self._place) % self._cycle)
        feeds = [self._open[place][1] for place in places]
        rounds = min(limit // len(feeds), *(feed.buffered for feed in feeds)) // self._run
        if rounds < 2:
            return None
        block = blocks.joined([feed.read(rounds * self._run) or [] for feed in feeds])
        order = np.arange(len(block[0])).reshape(len(feeds), rounds, self._run).swapaxes(0, 1)
        return blocks.gathered(block, order.ravel())

    def state(self) -> State:
        if self._function.traced.is_random:  # Restoring calls it again, for the open datasets.
            raise errors.FailedPreconditionError(
                None, None, "An iterator cannot be saved if random ops make its inner datasets."
            )
        return {
            "input": self._input.state(),
            "open": [[place, made, feed.state()] for place, (made, feed) in self._open.items()],
            "failures": list(self._failures.items()),
            "place": [self._place, self._taken, self._has_ended],
        }

    def restore(self, state: State) -> None:
        self._input.restore(state["input"])
        for place, element, inner in state["open"]:
            self._open[place] = self._opened(element)
            self._open[place][1].restore(inner)
        self._failures = dict(state["failures"])
        self._place, self._taken, self._has_ended = state["place"]


def _split(block: Block, widths: list[int]) -> list[Block]:
    starts = np.cumsum([0, *widths]).tolist()
    return [block[start : start + width] for start, width in zip(starts, widths, strict=False)]


class Window(ElementCursor):
    """Gives a dataset for each leaf of the elements. `widths` counts the leaves' components."""

    saved = ("_input", "_held", "_to_skip", "_has_ended")

    @classmethod
    def plan(cls, *arguments: Any) -> Plan:
        source, size, shift, stride, drops, _ = arguments
        for value, name in [(size, "size"), (shift, "shift"), (stride, "stride")]:
            require_positive(value, name)
        total = source.cardinality
        if total >= 0:
            total = len(range(0, total - (size - 1) * stride * drops, shift))
        return Plan(cls, arguments, total)

    def __init__(
        self, source: Plan, size: int, shift: int, stride: int, drops: bool, widths: list[int]
    ) -> None:
        self._input = source.open()
        self._span = (size - 1) * stride + 1
        self._shift, self._stride, self._drops, self._widths = shift, stride, drops, widths
        self._held: Block | None = None
        self._to_skip = 0
        self._has_ended = False

    def _hold_enough(self) -> int:
        pieces = [self._held] if self._held else []
        count = len(self._held[0]) if self._held else 0
        try:
            while count < self._span and not self._has_ended:
                block = self._input.read(self._to_skip + 4 * self._span)
                self._has_ended = block is None
                if block:
                    skipped = min(self._to_skip, len(block[0]))
                    self._to_skip -= skipped
                    count += len(block[0]) - skipped
                    pieces += [blocks.sliced(block, skipped, None)] * (skipped < len(block[0]))
        finally:
            self._held = blocks.joined(pieces) if pieces else None
        return count

    def element(self) -> Element | None:
        count = self._hold_enough()
        if self._held is None or (self._drops and count < self._span):
            return None
        window = blocks.sliced(self._held, 0, self._span, self._stride)
        self._held = blocks.sliced(self._held, self._shift, None) if count > self._shift else None
        self._to_skip = max(0, self._shift - count)
        return [Rows.plan(part) for part in _split(window, self._widths)]


def _key_of(function: BoundFunction, element: Element) -> int:
    (key,) = function(element)
    if key.shape:
        raise errors.invalid_argument(f"A key must be a scalar, but has shape {list(key.shape)}.")
    return int(key)


class GroupByWindow(ElementCursor):
    """Gives each key with a dataset of its elements, once there are as many as `size_of` says."""

    saved = ("_input", "_has_ended")

    def __init__(self, source: Plan, key_of: BoundFunction, size_of: BoundFunction) -> None:
        self._input, self._key_of, self._size_of = Feed(source), key_of, size_of
        self._groups: dict[int, list[Element]] = {}
        self._sizes: dict[int, int] = {}
        self._has_ended = False

    def _group(self, key: int) -> Element:
        return [np.array(key, np.int64), Rows.plan(blocks.block_of(self._groups.pop(key)))]

    def element(self) -> Element | None:
        while not self._has_ended and (element := self._input.element()):
            key = _key_of(self._key_of, element)
            if key not in self._sizes:
                size = _key_of(self._size_of, [np.array(key, np.int64)])
                require_positive(size, "window_size")
                self._sizes[key] = size
            self._groups.setdefault(key, []).append(element)
            if len(self._groups[key]) == self._sizes[key]:
                return self._group(key)
        if not self._has_ended:
            self._groups = dict(sorted(self._groups.items(), reverse=True))
            self._has_ended = True
        return self._group(next(reversed(self._groups))) if self._groups else None

    def state(self) -> State:
        groups = [[key, list(group)] for key, group in self._groups.items()]
        return super().state() | {"groups": groups, "sizes": list(self._sizes.items())}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._groups, self._sizes = dict(state["groups"]), dict(state["sizes"])


class GroupByReducer(ElementCursor):
    """Gives the final state of each key, in the order of the keys."""

    saved = ("_input", "_finished")

    def __init__(
        self, source: Plan, key_of: BoundFunction, start: BoundFunction, step: BoundFunction
    ) -> None:
        self._input, self._key_of, self._start, self._step = Feed(source), key_of, start, step
        self._finished: list[Element] | None = None

    def element(self) -> Element | None:
        if self._finished is None:
            states: dict[int, Element] = {}
            while element := self._input.element():
                key = _key_of(self._key_of, element)
                state = states.get(key) or self._start([np.array(key, np.int64)])
                states[key] = self._step(state + element)
            self._finished = [states[key] for key in sorted(states, reverse=True)]
        return self._finished.pop() if self._finished else None
