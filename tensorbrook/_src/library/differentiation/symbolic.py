"""Gradients of the graph that is being traced, with no tape."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.autodiff import operands
from tensorbrook._src.autodiff.backprop import backpropagate
from tensorbrook._src.autodiff.operands import UnconnectedGradients
from tensorbrook._src.autodiff.retrospective import tape_of_graph
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.graph.graph import Graph, current_graph
from tensorbrook._src.library.differentiation.jacobians import jacobians


class AggregationMethod:
    """Ways to add up the gradients of one tensor. They give the same sum."""

    ADD_N = 0
    DEFAULT = ADD_N
    EXPERIMENTAL_TREE = 1
    EXPERIMENTAL_ACCUMULATE_N = 2


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _traced_graph() -> Graph:
    graph = current_graph()
    if graph is None:
        raise RuntimeError(
            "tf.gradients works only inside a tf.function. Use tf.GradientTape when eager."
        )
    return graph


@api
def gradients(
    ys: Any,
    xs: Any,
    grad_ys: Any = None,
    name: str = "gradients",
    gate_gradients: bool = False,
    aggregation_method: Any = None,
    stop_gradients: Any = None,
    unconnected_gradients: Any = UnconnectedGradients.NONE,
) -> list[Any]:
    """The gradient of the sum of `ys` for each of `xs`, with `stop_gradients` held constant.

    Effects keep program order here, which is all that `gate_gradients` asks for.
    """
    graph = _traced_graph()
    zeros = operands.wants_zeros(unconnected_gradients)
    if aggregation_method not in (None, 0, 1, 2):
        raise ValueError(f"{aggregation_method!r} is not a tf.AggregationMethod.")
    targets = [operands.target_tensor(y) for y in _as_list(ys)]
    seeds = [None] * len(targets) if grad_ys is None else _as_list(grad_ys)
    if len(seeds) != len(targets):
        raise ValueError(f"Got {len(seeds)} `grad_ys` for {len(targets)} `ys`.")
    seeds = list(map(operands.as_gradient, seeds, targets))
    tensors = [operands.source_tensor(x) for x in _as_list(xs)]
    constants = [] if stop_gradients is None else _as_list(stop_gradients)
    tape = tape_of_graph(graph, tensors, [operands.source_tensor(each) for each in constants])
    found = backpropagate(tape.take_records(), targets, seeds, tensors)
    return operands.finish_gradients(_as_list(xs), found, zeros)


@api
def hessians(
    ys: Any,
    xs: Any,
    gate_gradients: bool = False,
    aggregation_method: Any = None,
    name: str = "hessians",
) -> list[Any]:
    """For each of `xs`, the second derivatives of the sum of `ys`, of shape `x.shape + x.shape`."""
    firsts = gradients(ys, xs, aggregation_method=aggregation_method, unconnected_gradients="zero")
    results = []
    for x, first in zip(_as_list(xs), firsts, strict=True):
        target, source = convert(first), operands.source_tensor(x)
        records = tape_of_graph(_traced_graph(), [source]).take_records()
        results += jacobians(records, target, [source], zeros=True)
    return results
