"""The gradient of an input that a branch does not use, or of a loop that takes no step."""

from __future__ import annotations

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building


def dense_shape(source: Tensor) -> Tensor:
    """The shape of a tensor, or of the variable that it is the handle of."""
    is_handle = source.dtype is dtypes.resource
    return ops.VariableShape(source) if is_handle else building.shape_of(source)


def no_rows(source: Tensor, dtype: DType, index_dtype: DType) -> list[Tensor]:
    """The values and indices of IndexedSlices that hold no row of `source`."""
    shape = building.joined([0], dense_shape(source)[1:])
    return [ops.Fill(shape, np.zeros((), dtype.numpy)), building.int_vector([], index_dtype)]
