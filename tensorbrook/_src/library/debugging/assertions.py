"""Assertions on the values of tensors. They raise InvalidArgumentError when they run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert, convert_together
from tensorbrook._src.core.op import Op
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, rank_of, static_value
from tensorbrook._src.graph.graph import current_graph

_SHOWN = 3
_NEAR_EPSILONS = 10


def already_holds() -> None:
    """For an assertion that is known to hold: a session still needs an operation to run."""
    graph = current_graph()
    if graph is not None and not graph.keeps_program_order:
        ops.Assert.many(True, [""])


@api
def Assert(
    condition: Any, data: Sequence[Any], summarize: int | None = None, name: str | None = None
) -> None:
    """Raises if `condition` is false, and shows `summarize` elements of each of `data`."""
    holds = ops.Cast(condition, DstT=dtypes.bool)
    if rank_of(holds) != 0:
        holds = ops.All(ops.Reshape(holds, [-1]), 0)
    known = static_value(holds)
    if known is not None and known:
        already_holds()
    else:
        count = _SHOWN if summarize is None else summarize
        ops.Assert.many(holds, list(data) or [""], summarize=count)


def _require(holds: Tensor, claim: str, message: Any, summarize: Any, **shown: Tensor) -> None:
    """Asserts an elementwise condition. Where it is known to fail, says for which element."""
    data: list[Any] = [] if message is None else [message]
    data.append(f"Condition {claim} did not hold.")
    known = static_value(holds)
    if known is not None:
        if known.all():
            already_holds()
            return
        first = np.argwhere(~known)[0].tolist()
        if first:
            data.append(
                f"It fails for {(~known).sum()} of {known.size} elements, first at {first}."
            )
    for name, tensor in shown.items():
        data += [f"{name} =", tensor]
    Assert(holds, data, summarize)


def _compare(op: Op, symbol: str, x: Any, y: Any, message: Any, summarize: Any) -> None:
    x, y = convert_together(x, y)
    _require(op(x, y), f"x {symbol} y", message, summarize, x=x, y=y)


def _compare_with_zero(op: Op, symbol: str, x: Any, message: Any, summarize: Any) -> None:
    x = convert(x)
    _require(op(x, 0), f"x {symbol} 0", message, summarize, x=x)


@api
def assert_equal(
    x: Any, y: Any, message: Any = None, summarize: int | None = None, name: str | None = None
) -> None:
    """Raises unless `x == y` everywhere."""
    _compare(ops.Equal, "==", x, y, message, summarize)


@api
def assert_none_equal(
    x: Any, y: Any, summarize: int | None = None, message: Any = None, name: str | None = None
) -> None:
    """Raises unless `x != y` everywhere."""
    _compare(ops.NotEqual, "!=", x, y, message, summarize)


@api
def assert_less(
    x: Any, y: Any, message: Any = None, summarize: int | None = None, name: str | None = None
) -> None:
    """Raises unless `x < y` everywhere."""
    _compare(ops.Less, "<", x, y, message, summarize)


@api
def assert_less_equal(
    x: Any, y: Any, message: Any = None, summarize: int | None = None, name: str | None = None
) -> None:
    """Raises unless `x <= y` everywhere."""
    _compare(ops.LessEqual, "<=", x, y, message, summarize)


@api
def assert_greater(
    x: Any, y: Any, message: Any = None, summarize: int | None = None, name: str | None = None
) -> None:
    """Raises unless `x > y` everywhere."""
    _compare(ops.Greater, ">", x, y, message, summarize)


@api
def assert_greater_equal(
    x: Any, y: Any, message: Any = None, summarize: int | None = None, name: str | None = None
) -> None:
    """Raises unless `x >= y` everywhere."""
    _compare(ops.GreaterEqual, ">=", x, y, message, summarize)


@api
def assert_positive(
    x: Any, message: Any = None, summarize: int | None = None, name: str | None = None
) -> None:
    """Raises unless `x > 0` everywhere."""
    _compare_with_zero(ops.Greater, ">", x, message, summarize)


@api
def assert_negative(
    x: Any, message: Any = None, summarize: int | None = None, name: str | None = None
) -> None:
    """Raises unless `x < 0` everywhere."""
    _compare_with_zero(ops.Less, "<", x, message, summarize)


@api
def assert_non_negative(
    x: Any, message: Any = None, summarize: int | None = None, name: str | None = None
) -> None:
    """Raises unless `x >= 0` everywhere."""
    _compare_with_zero(ops.GreaterEqual, ">=", x, message, summarize)


@api
def assert_non_positive(
    x: Any, message: Any = None, summarize: int | None = None, name: str | None = None
) -> None:
    """Raises unless `x <= 0` everywhere."""
    _compare_with_zero(ops.LessEqual, "<=", x, message, summarize)


@api
def assert_near(
    x: Any,
    y: Any,
    rtol: Any = None,
    atol: Any = None,
    message: Any = None,
    summarize: int | None = None,
    name: str | None = None,
) -> None:
    """Raises unless `|x - y| < atol + rtol * |y|` everywhere. Each defaults to ten epsilons."""
    x, y = convert_together(x, y)
    real = x.dtype.real_dtype
    if not real.is_floating:
        raise ValueError(f"assert_near compares floats or complex numbers, not {x.dtype.name}.")
    default = _NEAR_EPSILONS * float(real._range().eps)
    rtol, atol = (convert(default if given is None else given, real) for given in (rtol, atol))
    holds = abs(x - y) < atol + rtol * abs(y)
    _require(
        holds, "|x - y| < atol + rtol * |y|", message, summarize, x=x, y=y, rtol=rtol, atol=atol
    )


@api
def check_numerics(tensor: Any, message: str, name: str | None = None) -> Tensor:
    """`tensor`, after a check that neither it nor its gradient holds NaN or an infinity."""
    return ops.CheckNumerics(tensor, message=message)


@api
def assert_all_finite(x: Any, message: str, name: str | None = None) -> Tensor:
    """`x`, after a check that it holds no NaN or infinity."""
    x = convert(x)
    ops.CheckNumerics(x, message=message)
    return x  # type: ignore[no-any-return]
