"""Runs, ahead of time, the integer arithmetic of a loop that does not depend on its data.

That gives the number of steps, and each counter, index and list length at every step, whatever way
the program has of computing them.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.core import context, dispatch, shapes
from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.op import Effect
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.graph.graph import Graph, Node
from tensorbrook._src.passes.control.rows import CHECKED_INDEX, producer

# Enough for the bounds of a slice.
LARGEST_FOLLOWED = 8


class Carried(NamedTuple):
    initial: Tensor
    before: Tensor
    after: Tensor


class Course(NamedTuple):
    steps: int
    # Otherwise the loop may stop sooner, for a reason that lies in its data.
    is_exact: bool
    # By the id of a tensor of the body: its value at each step.
    values: dict[int, Array]

    def knows(self, tensor: Tensor) -> bool:
        return id(tensor) in self.values or static_value(tensor) is not None

    def at_each_step(self, tensor: Tensor) -> Array:
        value = static_value(tensor)
        if value is None:
            return self.values[id(tensor)]
        return np.broadcast_to(value, (self.steps, *value.shape))


def _is_followed(tensor: Tensor) -> bool:
    count = shapes.element_count(tensor._dims)
    is_whole = tensor.dtype.is_integer or tensor.dtype.is_bool
    return is_whole and count is not None and count <= LARGEST_FOLLOWED


def _independent(body: Graph, carried: Sequence[Carried]) -> tuple[list[Carried], list[Node]]:
    """The carried values that follow from constants and from one another, and the nodes that do."""
    counters = [
        each
        for each in carried
        if static_value(each.initial) is not None
        and each.before._dims == ()
        and _is_followed(each.before)
    ]
    while True:
        known, nodes = {id(each.before) for each in counters}, []
        for node in body.nodes:
            if (
                node.inputs
                and node.effect is Effect.NONE
                and node.definition.is_memoized
                and all(map(_is_followed, node.outputs))
                and any(id(t) in known for t in node.inputs)
                and all(id(t) in known or t.fact.value is not None for t in node.inputs)
            ):
                nodes.append(node)
                known.update(map(id, node.outputs))
        kept = [c for c in counters if id(c.after) in known or static_value(c.after) is not None]
        if len(kept) == len(counters):
            return counters, nodes
        counters = kept


def _conjuncts(condition: Tensor) -> list[Tensor]:
    found, waiting = [], [condition]
    while waiting:
        tensor = waiting.pop()
        if both := producer(tensor, "LogicalAnd"):
            waiting += both.inputs
        else:
            found.append(tensor)
    return found


def _evaluate(node: Node, columns: dict[int, Array], count: int) -> None:
    """Adds to `columns` the values of a node's outputs at `count` steps."""
    op, kernel = node.definition, node.definition.bind_kernel(node.attrs)
    inputs: list[Any] = [columns.get(id(tensor), tensor.fact.value) for tensor in node.inputs]
    broadcasts = op.elementwise or op is CHECKED_INDEX or op.name in ("Cast", "SelectV2")
    if broadcasts and all(tensor._dims == () for tensor in node.inputs):
        results = [kernel(*inputs)]
    else:
        pairs = list(zip(node.inputs, inputs, strict=True))
        steps = [
            kernel(*[value[step, ...] if id(t) in columns else value for t, value in pairs])
            for step in range(count)
        ]
        results = [steps] if op.signature.has_one_output else list(zip(*steps, strict=True))
    for tensor, result in zip(node.outputs, results, strict=True):
        columns[id(tensor)] = np.asarray(result, tensor.dtype.numpy)


class _Forecast:
    """Takes many steps at a time, on the guess that each counter goes on as it last did."""

    def __init__(self, counters: list[Carried], nodes: list[Node], bounds: list[Tensor]) -> None:
        self._counters, self._nodes, self._bounds = counters, nodes, bounds
        self._state = self._previous = [static_value(each.initial) for each in counters]
        self.runs: list[Course] = []
        # A bad index bounds the loop too, which may stop before it.
        self.fails = False

    def _guess(self, count: int) -> Course:
        columns: dict[int, Array] = {}
        for each, now, before in zip(self._counters, self._state, self._previous, strict=True):
            pace = 0 if now.dtype == bool else np.arange(count).astype(now.dtype) * (now - before)
            columns[id(each.before)] = np.broadcast_to(now + pace, count).astype(now.dtype)
        for node in self._nodes:
            try:
                _evaluate(node, columns, count)
            except ValueError:
                if count > 1 or node.definition is not CHECKED_INDEX:
                    raise
                index = node.inputs[0]
                columns[id(node.outputs[0])], self.fails = (
                    Course(1, False, columns).at_each_step(index),
                    True,
                )
        return Course(count, False, columns)

    def advance(self, count: int) -> tuple[int, bool]:
        """Takes at least one step of `count`. Gives how many, and whether the loop has ended."""
        run = self._guess(count)
        goes_on = np.logical_and.reduce([run.at_each_step(tensor) for tensor in self._bounds])
        is_right = goes_on.copy()
        is_right[-1] = False
        for each in self._counters:
            is_right[:-1] &= run.at_each_step(each.after)[:-1] == run.at_each_step(each.before)[1:]
        last = int(is_right.argmin())
        self.runs.append(Course(last + 1, False, {k: v[: last + 1] for k, v in run.values.items()}))
        self._previous = [run.at_each_step(each.before)[last] for each in self._counters]
        self._state = [run.at_each_step(each.after)[last] for each in self._counters]
        return last + 1, self.fails or not goes_on[last]

    def run(self, most_steps: int) -> int | None:
        """The number of steps, if it is not above `most_steps` and the arithmetic does not fail."""
        steps, count = 0, 1
        while steps < most_steps:
            try:
                taken, has_ended = self.advance(count)
            except dispatch.KERNEL_ERRORS:
                if count == 1:
                    return None
                count //= 2  # It may have failed past the end, or on a wrong guess.
                continue
            steps, count = steps + taken, 2 * taken
            if has_ended:
                return steps
        return None


def foresee(body: Graph, carried: Sequence[Carried], most_steps: int) -> Course | None:
    """The course of a loop whose first carried value says whether it goes on, if it has a bound."""
    counters, nodes = _independent(body, carried)
    known = {id(each.before) for each in counters} | {id(t) for n in nodes for t in n.outputs}
    conditions = _conjuncts(carried[0].after)
    bounds = [t for t in conditions if id(t) in known or static_value(t) is not None]
    forecast = _Forecast(counters, nodes, bounds)
    steps = context.quiet().run(forecast.run, most_steps) if bounds else None
    if steps is None:
        return None
    starts = static_value(carried[0].initial) is not None
    return Course(
        steps,
        is_exact=starts and not forecast.fails and len(bounds) == len(conditions),
        values={key: np.concatenate([run.values[key] for run in forecast.runs]) for key in known},
    )
