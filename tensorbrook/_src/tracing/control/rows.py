"""Reading a dense, sparse or ragged tensor row by row in a loop."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.sparse_tensor import SparseTensor
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.ops import building


class Rows:
    """Create it outside the loop, and index it inside."""

    def __init__(self, value: Any) -> None:
        if value.shape.rank == 0:
            raise ValueError(f"Cannot iterate over a scalar: {value!r}")
        if isinstance(value, Tensor) and value.dtype.is_differentiable:
            # The loop gives IndexedSlices for the rows that it gathers; this makes them dense.
            dense = ops.Reshape(value, building.shape_of(value))
            dense.set_shape(value.shape)
            value = dense
        self._value = value
        # A Python integer if it is static, else an int32 tensor.
        self.count: Any
        if isinstance(value, Tensor):
            self.count = building.extent(value, 0)
        elif value.shape[0] is not None:
            self.count = value.shape[0]
        else:
            count = value.dense_shape[0] if isinstance(value, SparseTensor) else value.nrows()
            self.count = building.cast(count, dtypes.int32)

    def __getitem__(self, index: Tensor) -> Any:
        value = self._value
        if isinstance(value, Tensor):
            return ops.GatherV2(value, index, 0)
        if not isinstance(value, SparseTensor):
            return value[index]
        chosen = ops.Where(value.indices[:, 0] == building.cast(index, dtypes.int64))
        shape = static_value(value.dense_shape)
        return SparseTensor(
            ops.GatherNd(value.indices, chosen)[:, 1:],
            ops.GatherNd(value.values, chosen),
            value.dense_shape[1:] if shape is None else shape[1:],
        )
