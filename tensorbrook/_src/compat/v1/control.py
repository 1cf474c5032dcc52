"""TensorFlow 1's spellings of control flow, gradients and calls to Python."""

from __future__ import annotations

import builtins
import contextlib
from typing import Any

from tensorbrook._src.autodiff.operands import UnconnectedGradients
from tensorbrook._src.compat.v1.respelling import either, respelled
from tensorbrook._src.core import nest
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.devices import placement
from tensorbrook._src.graph.graph import Node, current_graph
from tensorbrook._src.library import python_functions
from tensorbrook._src.library.differentiation import symbolic
from tensorbrook._src.library.flow import branches, loops, scopes

_SEQUENCES = list, builtins.tuple

py_func = respelled(python_functions.numpy_function, "func, inp, Tout, stateful=True, name=None")
tuple = respelled(scopes.tuple, "tensors, name=None, control_inputs=None")
hessians = respelled(
    symbolic.hessians,
    "ys, xs, name='hessians', colocate_gradients_with_ops=False, gate_gradients=False, "
    "aggregation_method=None",
    colocate_gradients_with_ops=None,
)


def gradients(
    ys: Any,
    xs: Any,
    grad_ys: Any = None,
    name: str = "gradients",
    colocate_gradients_with_ops: bool = False,
    gate_gradients: bool = False,
    aggregation_method: Any = None,
    stop_gradients: Any = None,
    unconnected_gradients: Any = UnconnectedGradients.NONE,
) -> list[Any]:
    """The gradient of the sum of `ys` for each of `xs`."""
    options = gate_gradients, aggregation_method, stop_gradients, unconnected_gradients
    return symbolic.gradients(ys, xs, grad_ys, name, *options)


def colocate_with(op: Any, ignore_existing: bool = False) -> contextlib.AbstractContextManager[Any]:
    """Puts the ops of a `with` block on the device of `op`."""
    graph = current_graph()
    if graph is None or graph.building_function:
        return placement.colocate_with(op, ignore_existing)
    return graph.colocate_with(op, ignore_existing)


def cond(
    pred: Any,
    true_fn: Any = None,
    false_fn: Any = None,
    strict: bool = False,
    name: str | None = None,
    fn1: Any = None,
    fn2: Any = None,
) -> Any:
    """Runs one of two functions. Unless `strict`, a list of one result gives that result."""

    def branch(function: Any, side: bool) -> Any:
        def run() -> Any:
            result = function()
            if not strict and type(result) in _SEQUENCES:
                result = result[0] if len(result) == 1 else result
            # An operation has no value, but the caller needs something to run.
            return nest.map_structure(lambda x: convert(side) if isinstance(x, Node) else x, result)

        return run if callable(function) else function

    on_true, on_false = (
        either("fn1", fn1, "true_fn", true_fn),
        either("fn2", fn2, "false_fn", false_fn),
    )
    return branches.cond(pred, branch(on_true, True), branch(on_false, False), name)


def case(
    pred_fn_pairs: Any,
    default: Any = None,
    exclusive: bool = False,
    strict: bool = False,
    name: str = "case",
) -> Any:
    """Runs the function of the first true predicate. A plain dictionary goes by their names."""
    if isinstance(pred_fn_pairs, dict):
        is_ordered, pred_fn_pairs = type(pred_fn_pairs) is not dict, list(pred_fn_pairs.items())
        if not is_ordered:
            pred_fn_pairs.sort(key=lambda pair: pair[0].name)
    return branches.case(pred_fn_pairs, default, exclusive, strict, name)


def while_loop(
    cond: Any,
    body: Any,
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
    maximum_iterations: Any = None,
    return_same_structure: bool = False,
) -> Any:
    """Repeats `body` while `cond` holds. By default, a single variable comes back bare."""
    options = shape_invariants, parallel_iterations, back_prop, swap_memory, maximum_iterations
    results = loops.while_loop(cond, body, loop_vars, *options, name)
    is_single = type(results) in _SEQUENCES and len(results) == 1
    return results[0] if is_single and not return_same_structure else results
