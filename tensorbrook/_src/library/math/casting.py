"""Changing the dtype of a tensor."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.indexed_slices import IndexedSlices
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Operand, Tensor
from tensorbrook._src.ops import building


@api
def cast(x: Any, dtype: Any, name: str | None = None) -> Any:
    """`x` in another dtype. Fractions are cut off for integers, imaginary parts for reals."""
    dtype = dtypes.as_dtype(dtype)
    if isinstance(x, Operand) and x.dtype is dtype:  # type: ignore[attr-defined]
        return x
    if isinstance(x, IndexedSlices):
        return IndexedSlices(building.cast(x.values, dtype), x.indices, x.dense_shape)
    return building.cast(convert(x), dtype)


def _finite_range(dtype: DType) -> tuple[float, float]:
    """As Python numbers, which compare exactly."""
    number = int if dtype.is_integer else float
    return number(dtype.min), number(dtype.max)


def _bound_within(limit: Any, dtype: DType) -> Any:
    """The number of this dtype that is nearest to `limit` without being further from zero."""
    bound = np.array(limit).astype(dtype.numpy)
    if abs(bound.item()) > abs(limit):
        return np.nextafter(bound, np.zeros_like(bound))
    return bound


def _clamp(x: Tensor, target: DType) -> Tensor:
    """Limits real numbers to the range of a real dtype."""
    own, allowed = _finite_range(x.dtype), _finite_range(target)
    # A float may be infinite, so it is limited even if its finite values all fit.
    if x.dtype.is_floating or own[0] < allowed[0]:
        x = ops.Maximum(x, _bound_within(max(own[0], allowed[0]), x.dtype))
    if x.dtype.is_floating or own[1] > allowed[1]:
        x = ops.Minimum(x, _bound_within(min(own[1], allowed[1]), x.dtype))
    return x


@api
def saturate_cast(value: Any, dtype: Any, name: str | None = None) -> Tensor:
    """`value` in another dtype, with numbers beyond its range moved to the nearest end of it."""
    x, target = convert(value), dtypes.as_dtype(dtype)
    if x.dtype.is_complex:
        part = x.dtype.real_dtype
        real = _clamp(ops.Real(x, Tout=part), target.real_dtype)
        if not target.is_complex:
            return building.cast(real, target)
        imag = _clamp(ops.Imag(x, Tout=part), target.real_dtype)
        return building.cast(ops.Complex(real, imag, Tout=x.dtype), target)
    return building.cast(_clamp(x, target.real_dtype), target)
