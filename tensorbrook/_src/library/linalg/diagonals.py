"""Making matrices from diagonals, and reading diagonals from matrices."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building, matrices


def _padding(value: Any, like: Tensor) -> Tensor:
    if isinstance(value, int) and like.dtype in (dtypes.bool, dtypes.string):
        value = bool(value) if like.dtype.is_bool else b""
    return convert(value, like.dtype)


@api
def band_part(input: Any, num_lower: Any, num_upper: Any, name: str | None = None) -> Tensor:
    """Zeroes all but some diagonals on each side of the main one. A negative count keeps all."""
    return ops.MatrixBandPart(input, num_lower, num_upper)


@api
def diag(
    diagonal: Any,
    name: str = "diag",
    k: Any = 0,
    num_rows: Any = -1,
    num_cols: Any = -1,
    padding_value: Any = 0,
    align: str = "RIGHT_LEFT",
) -> Tensor:
    """Matrices with the given values on diagonal `k`, or on those from `k[0]` to `k[1]`."""
    diagonal = convert(diagonal)
    padding = _padding(padding_value, diagonal)
    return ops.MatrixDiagV3(diagonal, k, num_rows, num_cols, padding, align=align)


@api
def diag_part(
    input: Any,
    name: str = "diag_part",
    k: Any = 0,
    padding_value: Any = 0,
    align: str = "RIGHT_LEFT",
) -> Tensor:
    """Diagonal `k` of each matrix, or those from `k[0]` to `k[1]`, padded to one length."""
    x = convert(input)
    return ops.MatrixDiagPartV3(x, k, _padding(padding_value, x), align=align)


@api
def set_diag(
    input: Any, diagonal: Any, name: str = "set_diag", k: Any = 0, align: str = "RIGHT_LEFT"
) -> Tensor:
    """`input` with new values on diagonal `k`, or on those from `k[0]` to `k[1]`."""
    return ops.MatrixSetDiagV3(input, diagonal, k, align=align)


@api
def tensor_diag(diagonal: Any, name: str | None = None) -> Tensor:
    """A tensor of twice the rank, which is zero unless both halves of an index are equal."""
    return ops.Diag(diagonal)


@api
def tensor_diag_part(input: Any, name: str | None = None) -> Tensor:
    """The elements for which both halves of the index are equal."""
    return ops.DiagPart(input)


@api
def trace(x: Any, name: str | None = None) -> Tensor:
    """The sum of each matrix's main diagonal."""
    return ops.Sum(diag_part(x), -1)


@api
def eye(
    num_rows: Any,
    num_columns: Any = None,
    batch_shape: Any = None,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """An identity matrix, which need not be square, or a batch of them."""
    rows, element_type = building.index_value(num_rows), dtypes.as_dtype(dtype).numpy
    columns = rows if num_columns is None else building.index_value(num_columns)
    if isinstance(batch_shape, shapes.TensorShape):
        batch_shape = batch_shape.as_list()
    batch = building.cast(convert([] if batch_shape is None else batch_shape), dtypes.int32)
    # Filled first, so that a negative or absurd size is refused before any work is done.
    zeros = ops.Fill(building.joined(batch, [rows, columns]), np.zeros((), element_type))
    on_diagonal = ops.Equal(matrices.as_columns(ops.Range(0, rows, 1)), ops.Range(0, columns, 1))
    return ops.SelectV2(on_diagonal, np.ones((), element_type), zeros)
