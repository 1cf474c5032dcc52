"""tf.while_loop."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from tensorbrook._src.core import nest
from tensorbrook._src.core.api import api
from tensorbrook._src.core.composite import CompositeTensor
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.graph import current_graph
from tensorbrook._src.state.variable import Variable
from tensorbrook._src.tracing.control.functional import Loop
from tensorbrook._src.tracing.control.structures import (
    LoopVariable,
    flat_invariants,
    iteration_limit,
    scalar_condition,
)


def without_gradient(value: Any) -> Any:
    return nest.map_structure(
        lambda leaf: ops.StopGradient(leaf) if isinstance(leaf, Tensor) else leaf,
        value,
        expand_composites=True,
    )


def _as_arguments(result: Any, like: Any) -> Any:
    """What a body returned, as a sequence like the loop variables."""
    if not isinstance(result, list | tuple) or (len(like) == 1 and len(result) != 1):
        result = [result]
    if len(result) != len(like):
        raise ValueError(f"The body returns {len(result)} values for {len(like)} loop variables.")
    return result


def _as_tensors(value: Any) -> Any:
    return nest.map_structure(
        lambda leaf: leaf if isinstance(leaf, CompositeTensor) else convert(leaf), value
    )


def _run_eagerly(cond: Any, body: Any, values: Any, limit: Tensor | None) -> Any:
    steps = itertools.count() if limit is None else range(int(limit.numpy()))
    values = nest.map_structure(lambda v: convert(v) if isinstance(v, Variable) else v, values)
    for _ in steps:
        if not cond(*values):
            break
        results = _as_arguments(body(*values), values)
        nest.assert_same_structure(list(values), list(results), check_types=False)
        values = results
    return _as_tensors(values)


def _trace(cond: Any, body: Any, values: Any, invariants: Any, limit: Tensor | None) -> Any:
    values = _as_tensors(values)
    loop = Loop(scalar_condition(cond(*values)), limit)
    if invariants is not None:
        invariants = _as_arguments(invariants, values)
    variables = [
        LoopVariable(
            loop,
            f"Loop variable {i}",
            value,
            None if invariants is None else flat_invariants(value, invariants[i]),
        )
        for i, value in enumerate(values)
    ]
    with loop.graph.as_default():
        results = _as_arguments(body(*[variable.inside() for variable in variables]), values)
        results = [variable.update(r) for variable, r in zip(variables, results, strict=True)]
        go = scalar_condition(cond(*results))
    loop.finish(go)
    return nest.rebuild(values, [variable.result() for variable in variables])


@api
def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    maximum_iterations: Any = None,
    name: str | None = None,
) -> Any:
    """Replaces `loop_vars` by `body(*loop_vars)` for as long as `cond(*loop_vars)` holds."""
    if not callable(cond) or not callable(body):
        raise TypeError("`cond` and `body` must be callable.")
    if parallel_iterations < 1:
        raise TypeError(f"`parallel_iterations` must be positive, not {parallel_iterations}.")
    if not isinstance(loop_vars, list | tuple):
        raise TypeError(f"`loop_vars` must be a list or a tuple, not {loop_vars!r}.")
    limit, graph = iteration_limit(maximum_iterations), current_graph()
    if graph is None:
        if not loop_vars:
            raise ValueError("`loop_vars` must not be empty.")
        results = _run_eagerly(cond, body, loop_vars, limit)
    else:
        cond, body = graph.convert_callable(cond), graph.convert_callable(body)
        results = _trace(cond, body, loop_vars, shape_invariants, limit)
    return results if back_prop else without_gradient(results)
