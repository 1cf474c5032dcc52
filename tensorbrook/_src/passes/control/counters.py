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

    def of(self, tensor: Tensor) -> Array | None:
        value = static_value(tensor)
        if value is None:
            return self.values.get(id(tensor))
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


def foresee(body: Graph, carried: Sequence[Carried], most_steps: int) -> Course | None:
    """The course of a loop whose first carried value says whether it goes on.

    None if the number of steps has no bound below `most_steps`, or if its arithmetic fails.
    """
    counters, nodes = _independent(body, carried)
    followed = [each.before for each in counters] + [t for node in nodes for t in node.outputs]
    known = set(map(id, followed))
    conditions = _conjuncts(carried[0].after)
    bounds = [t for t in conditions if id(t) in known or static_value(t) is not None]
    if not bounds:
        return None
    needed = [*bounds, *(each.after for each in counters), *(t for n in nodes for t in n.inputs)]
    now: dict[int, Any] = {id(tensor): static_value(tensor) for tensor in needed}
    program = [(node.definition.bind_kernel(node.attrs), node) for node in nodes]
    history: list[list[Array]] = []
    failing: list[Node] = []  # A bad index bounds the loop too, which may stop before it.

    def run() -> bool:
        state = [static_value(each.initial) for each in counters]
        while len(history) < most_steps:
            now.update(zip([id(each.before) for each in counters], state, strict=True))
            for kernel, node in program:
                inputs = [now[id(tensor)] for tensor in node.inputs]
                try:
                    results = kernel(*inputs)
                except ValueError:
                    if node.definition is not CHECKED_INDEX:
                        raise
                    results, failing[:] = inputs[0], [node]
                results = [results] if node.definition.signature.has_one_output else results
                for tensor, result in zip(node.outputs, results, strict=True):
                    now[id(tensor)] = dispatch.as_value(result, tensor.dtype)
            history.append([now[id(tensor)] for tensor in followed])
            if failing or not all(now[id(tensor)] for tensor in bounds):
                return True
            state = [now[id(each.after)] for each in counters]
        return False

    try:
        if not context.quiet().run(run):
            return None
    except dispatch.KERNEL_ERRORS:
        return None
    columns = zip(followed, zip(*history, strict=True), strict=True)
    starts = static_value(carried[0].initial) is not None
    return Course(
        len(history),
        is_exact=starts and not failing and len(bounds) == len(conditions),
        values={id(tensor): np.array(column, tensor.dtype.numpy) for tensor, column in columns},
    )
