"""Ops that stop a run if its values are wrong."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook._src.core import errors
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, Effect, define, no_gradient
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.printing import format_array, format_element


def _assert_shape(condition: Fact, data: list[Fact]) -> list[Shape]:
    rules.with_rank(condition, 0, "condition")
    return []


def _first_elements(array: Any, count: int) -> str:
    if not isinstance(array, np.ndarray):
        return format_array(array, count)
    shown = array.flat[: array.size if count < 0 else max(count, not array.ndim)]
    items = (
        x.decode(errors="surrogateescape") if isinstance(x, bytes) else format_element(x)
        for x in shown
    )
    return " ".join(items) + "..." * (shown.size < array.size)


def _assert(condition: Array, data: list[Array], *, summarize: int) -> None:
    if not condition:
        details = " ".join(f"[{_first_elements(array, summarize)}]" for array in data)
        raise errors.invalid_argument(f"assertion failed: {details}")


define(
    "Assert",
    "condition: bool, data: T ->",
    "T: list(type) >= 1; summarize: int = 3",
    shape=_assert_shape,
    kernel=_assert,
    gradient=no_gradient,
    effect=Effect.EXTERNAL,
)


def non_finite_kinds(array: Array) -> str:
    """Which values that are not finite the array holds, in words; empty if there are none."""
    if np.isfinite(array).all():
        return ""
    kinds = {"Inf": np.isinf(array).any(), "NaN": np.isnan(array).any()}
    return " and ".join(kind for kind, is_present in kinds.items() if is_present)


def _check_numerics(tensor: Array, *, message: str) -> Array:
    if kinds := non_finite_kinds(tensor):
        raise errors.invalid_argument(f"{message} : Tensor had {kinds} values")
    return tensor


def _check_gradient(call: Call, grad: Tensor) -> Tensor:
    return ops.CheckNumerics(grad, message=f"In the gradient of: {call.attrs['message']}")


for _name in ("CheckNumerics", "CheckNumericsV2"):
    define(
        _name,
        "tensor: T -> output: T",
        "T: floats; message: string",
        shape=rules.same_shape,
        kernel=_check_numerics,
        gradient=_check_gradient,
        effect=Effect.EXTERNAL,
    )
