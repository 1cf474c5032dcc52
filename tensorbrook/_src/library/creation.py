"""Making tensors."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor


@api
def convert_to_tensor(
    value: Any, dtype: Any = None, dtype_hint: Any = None, name: str | None = None
) -> Tensor:
    """`value` as a tensor. It must be of `dtype`; `dtype_hint` is used only where it fits."""
    wanted = None if dtype is None else dtypes.as_dtype(dtype)
    return convert(value, wanted, None if dtype_hint is None else dtypes.as_dtype(dtype_hint))


@api
def constant(value: Any, dtype: Any = None, shape: Any = None, name: str = "Const") -> Tensor:
    """A tensor that holds `value`, reshaped or repeated to `shape`."""
    tensor = convert(value, None if dtype is None else dtypes.as_dtype(dtype))
    return tensor if shape is None else ops.Reshape(tensor, shape)
