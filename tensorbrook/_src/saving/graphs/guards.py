"""Switch and Merge, as If ops.

In TensorFlow 1, a Switch sends a value down one edge and leaves the other dead; a node with a dead
input is dead too; and a Merge passes on whichever input is alive. So each tensor has a guard: the
conditions under which it is alive. A run of nodes with one guard becomes one branch of an If, whose
other branch gives fillers. That holds for any graph, however a tool has rearranged it.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.graph.graph import Subgraph, SymbolicTensor
from tensorbrook._src.tracing.control import functional

# Pairs of a predicate's number and the value that it must have. None is never alive.
Guard = frozenset[tuple[int, bool]] | None
ALWAYS: Guard = frozenset()


def all_of(guards: Sequence[Guard]) -> Guard:
    if None in guards:
        return None
    terms = frozenset().union(*filter(None, guards))
    return None if any((number, not value) in terms for number, value in terms) else terms


class Predicates:
    """The tensors that guards refer to. Each method adds its ops to the default graph."""

    def __init__(self) -> None:
        self._tensors: list[Tensor] = []
        self._numbers: dict[int, int] = {}

    def guard(self, predicate: Tensor, value: bool) -> Guard:
        """Alive when a predicate has this value."""
        while isinstance(predicate, SymbolicTensor) and predicate.op.definition is ops.Identity:
            predicate = predicate.op.inputs[0]
        if (known := static_value(predicate)) is not None:
            return ALWAYS if bool(known) == value else None
        if id(predicate) not in self._numbers:
            self._numbers[id(predicate)] = len(self._tensors)
            self._tensors.append(predicate)
        return frozenset([(self._numbers[id(predicate)], value)])

    def holds(self, guard: Guard) -> Tensor:
        assert guard is not None
        terms = [
            self._tensors[number] if value else ops.LogicalNot(self._tensors[number])
            for number, value in sorted(guard)
        ]
        return functools.reduce(ops.LogicalAnd, terms) if terms else ops.Identity(np.True_)

    def any_of(self, guards: Sequence[Guard]) -> Guard:
        merged = guards[0]
        for guard in guards[1:]:
            assert merged is not None and guard is not None
            differing = merged ^ guard
            is_opposite = len(differing) == 2 and len({number for number, _ in differing}) == 1
            if is_opposite or merged <= guard or guard <= merged:
                merged &= guard
            else:
                merged = self.guard(ops.LogicalOr(self.holds(merged), self.holds(guard)), True)
        return merged


def choose(condition: Tensor, if_true: Tensor, if_false: Tensor) -> Tensor:
    branches = Subgraph("merge_true"), Subgraph("merge_false")
    for branch, tensor in zip(branches, (if_true, if_false), strict=True):
        branch.outputs = [branch.capture(tensor)]
    return functional.apply_captured_branches("If", condition, branches)[0]


def run_if(condition: Tensor, branch: Subgraph, results: Sequence[Tensor]) -> list[Tensor]:
    """The `results` of a branch, which hold nothing of use unless `condition` is true."""
    branch.outputs = [branch.capture(tensor) for tensor in results]
    skipped = Subgraph("skipped")
    with skipped.as_default():
        fillers = [ops.FakeParam(dtype=tensor.dtype, shape=tensor._dims) for tensor in results]
    skipped.outputs = [skipped.capture(filler) for filler in fillers]
    return functional.apply_captured_branches("If", condition, (branch, skipped))
