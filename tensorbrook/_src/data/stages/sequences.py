"""Stages that pick, repeat and combine elements without looking at them."""

from __future__ import annotations

import logging
from typing import Any

from tensorbrook._src.core import errors
from tensorbrook._src.data import blocks
from tensorbrook._src.data.blocks import Block, Element
from tensorbrook._src.data.cursors import Cursor, ElementCursor, Feed, State
from tensorbrook._src.data.plans import INFINITE, UNKNOWN, Plan, require_positive
from tensorbrook._src.data.stages.shuffling import Gather, Shuffle
from tensorbrook._src.data.stages.sources import Constant
from tensorbrook._src.ops.printing import LOGGER_NAME

_LOGGER = logging.getLogger(LOGGER_NAME)


class Take(Cursor):
    saved = ("_input", "_left")

    @classmethod
    def plan(cls, *arguments: Any) -> Plan:
        source, count = arguments
        if count < 0:
            return source  # type: ignore[no-any-return]
        total = source.cardinality
        return Plan(cls, arguments, count if total == INFINITE else min(total, count))

    def __init__(self, source: Plan, count: int) -> None:
        self._input, self._left = source.open(), count

    def read(self, limit: int) -> Block | None:
        block = self._input.read(min(limit, self._left)) if self._left else None
        self._left -= self._left if block is None else len(block[0])
        return block


class Skip(Cursor):
    """A negative count skips everything."""

    saved = ("_input", "_left")

    @classmethod
    def plan(cls, *arguments: Any) -> Plan:
        source, count = arguments
        total = source.cardinality
        if total >= 0:
            total = 0 if count < 0 else max(0, total - count)
        return Plan(cls, arguments, total)

    def __init__(self, source: Plan, count: int) -> None:
        self._input, self._left = source.open(), count

    def read(self, limit: int) -> Block | None:
        while self._left > 0 and (block := self._input.read(self._left)):
            self._left -= len(block[0])
        return None if self._left else self._input.read(limit)


class Shard(Cursor):
    saved = ("_input", "_gap")

    @classmethod
    def plan(cls, *arguments: Any) -> Plan:
        source, shards, index = arguments
        require_positive(shards, "num_shards")
        if not 0 <= index < shards:
            raise errors.invalid_argument(
                f"`index` must be between 0 and {shards - 1}, but is {index}."
            )
        total = source.cardinality
        return Plan(cls, arguments, total if total < 0 else len(range(index, total, shards)))

    def __init__(self, source: Plan, shards: int, index: int) -> None:
        self._input, self._shards = source.open(), shards
        self._gap = index  # How many elements come before the next one of this shard.

    def read(self, limit: int) -> Block | None:
        while block := self._input.read(self._gap + (limit - 1) * self._shards + 1):
            gap, self._gap = self._gap, (self._gap - len(block[0])) % self._shards
            if gap < len(block[0]):
                return blocks.sliced(block, gap, None, self._shards)
        return None


class _Passes(Cursor):
    """Reads plans one after another, and opens each only when it is needed."""

    def __init__(self) -> None:
        self._index = 0
        self._current: Cursor | None = None
        self._has_given = False  # Whether the latest pass gave an element.

    def _plan_at(self, index: int) -> Plan | None:
        raise NotImplementedError

    def _open(self) -> Cursor | None:
        plan = self._plan_at(self._index)
        return None if plan is None else plan.open()

    def read(self, limit: int) -> Block | None:
        while True:
            if self._current is None:
                self._current = self._open()
                if self._current is None:
                    return None
                self._has_given = False
            if block := self._current.read(limit):
                self._has_given = True
                return block
            self._index, self._current = self._index + 1, None

    def state(self) -> State:
        current = self._current and self._current.state()
        return {"index": self._index, "has_given": self._has_given, "current": current}

    def restore(self, state: State) -> None:
        self._index, self._has_given = state["index"], True
        if state["current"] is not None and (cursor := self._open()):
            cursor.restore(state["current"])
            self._current = cursor
        self._has_given = state["has_given"]


class Repeat(_Passes):
    @classmethod
    def plan(cls, *arguments: Any) -> Plan:
        source, count = arguments
        once = source.cardinality
        total = once if once < 0 < count else INFINITE if count < 0 and once else once * count
        if source.kind is Constant:
            return Constant.plan(source.arguments[0], total)
        return Plan(cls, arguments, total)

    def __init__(self, source: Plan, count: int) -> None:
        super().__init__()
        self._source, self._count = source, count

    def _plan_at(self, index: int) -> Plan | None:
        goes_on = index < self._count if self._count >= 0 else self._has_given or not index
        if index == self._count > 0 and self._source.kind not in (Shuffle, Gather):
            # TensorFlow opens one pass too many, which uses up seeds of the shuffles in it.
            self._source.open()
            self._index += 1
        return self._source if goes_on else None


class Concatenate(_Passes):
    @classmethod
    def plan(cls, *arguments: Any) -> Plan:
        totals = [source.cardinality for source in arguments]
        total = INFINITE if INFINITE in totals else UNKNOWN if UNKNOWN in totals else sum(totals)
        # A long chain stays one stage, and so costs no recursion.
        parts = [part for p in arguments for part in (p.arguments if p.kind is cls else [p])]
        return Plan(cls, tuple(parts), total)

    def __init__(self, *sources: Plan) -> None:
        super().__init__()
        self._sources = sources

    def _plan_at(self, index: int) -> Plan | None:
        return self._sources[index] if index < len(self._sources) else None


class Zip(Cursor):
    saved = ("_inputs", "_has_ended")

    @classmethod
    def plan(cls, *arguments: Any) -> Plan:
        totals = [source.cardinality for source in arguments if source.cardinality != INFINITE]
        return Plan(cls, arguments, min(totals, default=INFINITE))

    def __init__(self, *sources: Plan) -> None:
        self._inputs = list(map(Feed, sources))
        self._has_ended = False

    def read(self, limit: int) -> Block | None:
        failures = []
        for feed in self._inputs:
            try:
                self._has_ended = self._has_ended or not feed.fill(limit)
                limit = min(limit, feed.buffered)
            except errors.OpError as error:
                failures.append(error)
        if failures:
            for feed in self._inputs:  # The others lose an element too, to stay in step.
                if feed.buffered:
                    feed.element()
            del failures[1:]
            raise failures.pop()
        if self._has_ended:
            return None
        return [column for feed in self._inputs for column in feed.read(limit) or ()]


class IgnoreErrors(Cursor):
    saved = ("_input",)

    def __init__(self, source: Plan, logs: bool) -> None:
        self._input, self._logs = source.open(), logs

    def read(self, limit: int) -> Block | None:
        while True:
            try:
                return self._input.read(limit)
            except errors.OpError as error:
                if self._logs:
                    _LOGGER.warning("A dataset ignores this error: %s", error.message)


class AssertCardinality(Cursor):
    saved = ("_input", "_seen")

    @classmethod
    def plan(cls, *arguments: Any) -> Plan:
        return Plan(cls, arguments, arguments[1])

    def __init__(self, source: Plan, expected: int) -> None:
        self._input, self._expected, self._seen = source.open(), expected, 0

    def read(self, limit: int) -> Block | None:
        expected = self._expected
        block = self._input.read(
            limit if expected < 0 else max(1, min(limit, expected - self._seen))
        )
        self._seen += 0 if block is None else len(block[0])
        if self._seen != expected if block is None else 0 <= expected < self._seen:
            wanted = "infinitely many" if expected == INFINITE else expected
            found = f"only {self._seen}" if block is None else "more"
            raise errors.FailedPreconditionError(
                None, None, f"The dataset was expected to have {wanted} elements, but has {found}."
            )
        return block


class Unique(ElementCursor):
    def __init__(self, source: Plan) -> None:
        self._input = Feed(source)
        self._seen: set[Any] = set()

    def element(self) -> Element | None:
        while element := self._input.element():
            key = element[0].shape, *element[0].ravel().tolist()
            if key not in self._seen:
                self._seen.add(key)
                return element
        return None

    def state(self) -> State:
        return {"input": self._input.state(), "seen": list(self._seen)}

    def restore(self, state: State) -> None:
        self._input.restore(state["input"])
        self._seen = {(tuple(shape), *items) for shape, *items in state["seen"]}


class Choose(ElementCursor):
    """Takes each element from the input whose position the selector gives."""

    saved = ("_selector", "_inputs", "_live")

    @classmethod
    def plan(cls, *arguments: Any) -> Plan:
        _, sources, stops_early = arguments
        is_endless = not stops_early and any(each.cardinality == INFINITE for each in sources)
        is_endless = is_endless or all(each.cardinality == INFINITE for each in sources)
        total = INFINITE if is_endless and arguments[0].cardinality == INFINITE else UNKNOWN
        return Plan(cls, arguments, total)

    def __init__(self, selector: Plan, sources: list[Plan], stops_early: bool) -> None:
        self._selector, self._inputs = Feed(selector), list(map(Feed, sources))
        self._stops_early = stops_early
        self._live = [True] * len(sources)

    def element(self) -> Element | None:
        while any(self._live) and (choice := self._selector.element()):
            index = int(choice[0])
            if not 0 <= index < len(self._inputs):
                raise errors.invalid_argument(
                    f"Dataset {index} was chosen, but there are only {len(self._inputs)}."
                )
            if self._live[index] and (element := self._inputs[index].element()):
                return element
            self._live[index] = False
            if self._stops_early:
                self._live = [False] * len(self._live)
        return None
