"""Assertions as ops that the compiler takes, so that they do not cut a step or a loop in two."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import dispatch
from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.op import Effect, Op
from tensorbrook._src.core.registry import ops
from tensorbrook._src.graph.graph import Node
from tensorbrook._src.passes.control.buffers import is_plain
from tensorbrook._src.passes.driver import rewrite
from tensorbrook._src.passes.simplify import Replacement


def _assert(condition: Array, computed: list[Array], *, known: Any, summarize: int) -> Array:
    rest = iter(computed)
    data = [next(rest) if value is None else value for value in known]
    ops.Assert.kernel(condition, data, summarize=summarize)  # type: ignore[misc]
    return condition


# Assert, with its constant data, such as text, in `known`. That has None for each computed item.
ASSERTION = Op(
    "_Assert",
    "condition: bool, computed: T -> output: bool",
    "T: list(type) >= 0; known: tensor; summarize: int",
    shape=lambda condition, computed: (),
    kernel=_assert,
    effect=Effect.EXTERNAL,
)


@rewrite("Assert")
def compile_assertion(node: Node) -> Replacement:
    condition, *data = node.inputs
    if condition._dims != ():
        return None
    if condition.fact.value:
        return []
    computed = [tensor for tensor in data if tensor.fact.value is None]
    if not is_plain(*computed):
        return None
    attrs = {
        "T": tuple(tensor.dtype for tensor in computed),
        "known": tuple(tensor.fact.value for tensor in data),
        "summarize": node.attrs["summarize"],
    }
    dispatch.apply(ASSERTION, [condition, *computed], attrs)
    return []
