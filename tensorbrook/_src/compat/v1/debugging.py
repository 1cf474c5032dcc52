"""TensorFlow 1's spellings of assertions and of printing."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook._src.compat.v1.graph_building import require_graph
from tensorbrook._src.compat.v1.respelling import respelled
from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library import printing, python_functions
from tensorbrook._src.library.debugging import assertions, structure
from tensorbrook._src.library.flow import branches, scopes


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
    shown, runs = [message] * bool(message) + list(data), itertools.count()

    def show() -> Any:
        return printing.print(*shown, summarize=3 if summarize is None else summarize)

    if first_n is None or first_n < 0:
        printed = show()
    else:
        is_early = python_functions.numpy_function(lambda: next(runs) < first_n, [], dtypes.bool)
        printed = branches.cond(is_early, lambda: scopes.group(show()), scopes.no_op)
    with scopes.control_dependencies([printed]):
        return ops.Identity(input_)


def add_check_numerics_ops() -> Any:
    """An operation that fails at the first NaN or infinity in the graph as it is so far."""
    checks: list[Tensor] = []
    for node in list(require_graph("add_check_numerics_ops").nodes):
        for output in node.outputs:
            if output.dtype.is_floating:
                with scopes.control_dependencies(checks[-1:]):
                    checks.append(ops.CheckNumerics(output, message=output.name))
    return scopes.group(checks)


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
