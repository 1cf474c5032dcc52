"""TensorFlow 1's spellings of control flow, gradients, assertions and calls to Python."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook._src.autodiff.operands import UnconnectedGradients
from tensorbrook._src.compat.v1.respelling import either, respelled
from tensorbrook._src.core import nest
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.devices import placement
from tensorbrook._src.graph.graph import Node, current_graph
from tensorbrook._src.library import printing, python_functions
from tensorbrook._src.library.debugging import assertions, structure
from tensorbrook._src.library.differentiation import symbolic
from tensorbrook._src.library.flow import branches, loops, scopes

device = respelled(
    placement.device, "device_name_or_function", device_name_or_function="device_name"
)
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
            if not strict and isinstance(result, Sequence) and type(result) in _SEQUENCES:
                result = result[0] if len(result) == 1 else result
            # An operation has no value, but the caller needs something to run.
            return nest.map_structure(lambda x: convert(side) if isinstance(x, Node) else x, result)

        return run if callable(function) else function

    on_true, on_false = (
        either("fn1", fn1, "true_fn", true_fn),
        either("fn2", fn2, "false_fn", false_fn),
    )
    return branches.cond(pred, branch(on_true, True), branch(on_false, False), name)


_SEQUENCES = list, type(())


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


@api
def Print(
    input_: Any,
    data: Sequence[Any],
    message: str | None = None,
    first_n: int | None = None,
    summarize: int | None = None,
    name: str | None = None,
) -> Tensor:
    """`input_`, whose computation prints `data` to standard error."""
    if first_n is not None and first_n >= 0:
        raise NotImplementedError("Print prints every time: `first_n` is not supported.")
    shown = [message] * bool(message) + list(data)
    printed = printing.print(*shown, summarize=3 if summarize is None else summarize)
    with scopes.control_dependencies([printed]):
        return ops.Identity(input_)


def _assertion(target: Callable[..., Any], operands: str) -> Callable[..., Any]:
    def check(data: Any = None, summarize: Any = None, message: Any = None, **given: Any) -> Any:
        if data is not None:
            shown = [convert(item) for item in [message] * (message is not None) + list(data)]
            message = ops.StringFormat(
                shown, template=" ".join(["%s"] * len(shown)), summarize=summarize
            )
        if target.__module__ == assertions.__name__:
            given["summarize"] = summarize
        return target(message=message, **given)

    check.__doc__ = target.__doc__
    parameters = f"{operands}, data=None, summarize=None, message=None, name=None"
    return respelled(check, parameters)


assert_equal = _assertion(assertions.assert_equal, "x, y")
assert_none_equal = _assertion(assertions.assert_none_equal, "x, y")
assert_greater = _assertion(assertions.assert_greater, "x, y")
assert_greater_equal = _assertion(assertions.assert_greater_equal, "x, y")
assert_less = _assertion(assertions.assert_less, "x, y")
assert_less_equal = _assertion(assertions.assert_less_equal, "x, y")
assert_near = _assertion(assertions.assert_near, "x, y, rtol=None, atol=None")
assert_negative = _assertion(assertions.assert_negative, "x")
assert_non_negative = _assertion(assertions.assert_non_negative, "x")
assert_non_positive = _assertion(assertions.assert_non_positive, "x")
assert_positive = _assertion(assertions.assert_positive, "x")
assert_rank = _assertion(structure.assert_rank, "x, rank")
assert_rank_at_least = _assertion(structure.assert_rank_at_least, "x, rank")
assert_rank_in = _assertion(structure.assert_rank_in, "x, ranks")
assert_all_finite = respelled(
    assertions.assert_all_finite,
    "t=None, msg=None, name=None, x=None, message=None",
    t="x",
    msg="message",
)


def assert_scalar(tensor: Any, name: str | None = None, message: Any = None) -> Tensor:
    """`tensor`, which must be a scalar."""
    structure.assert_scalar(tensor := convert(tensor), message, name)
    return tensor  # type: ignore[no-any-return]
