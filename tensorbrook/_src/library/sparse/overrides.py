"""What the functions of dense tensors do when given a SparseTensor."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.sparse_tensor import SparseTensor
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.arrays import shaping
from tensorbrook._src.library.math import casting, counting, elementwise, special
from tensorbrook._src.library.overriding import override_on_values, override_with
from tensorbrook._src.library.sparse.conversion import map_values
from tensorbrook._src.library.sparse.counting import dense_bincount
from tensorbrook._src.ops.building import cast

_ON_VALUES: list[Any] = [
    casting.cast,
    elementwise.abs,
    elementwise.erf,
    elementwise.negative,
    elementwise.sign,
    elementwise.sqrt,
    elementwise.square,
    elementwise.tanh,
    special.bessel_i0e,
    special.bessel_i1e,
]


def _shape(input: SparseTensor, out_type: Any = None) -> Tensor:
    return cast(input.dense_shape, dtypes.as_dtype(out_type or dtypes.int32))


def _size(input: SparseTensor, out_type: Any = None) -> Tensor:
    return ops.Prod(_shape(input, out_type), 0)


for _function in _ON_VALUES:
    override_on_values(_function, SparseTensor, map_values)
override_with(shaping.shape, SparseTensor, _shape)
override_with(shaping.size, SparseTensor, _size)
override_with(shaping.rank, SparseTensor, lambda input: ops.Size(input.dense_shape))
override_with(counting.bincount, SparseTensor, dense_bincount)
