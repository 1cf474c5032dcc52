"""Bands and diagonals of matrices."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor, dims, static_value
from tensorbrook._src.ops import building, matrices, rules
from tensorbrook._src.ops.arrays import zeros


def _band_part_shape(x: Fact, num_lower: Fact, num_upper: Fact) -> Shape:
    _, rows, columns = matrices.split_shape(x)
    for name, fact, limit in [("num_lower", num_lower, rows), ("num_upper", num_upper, columns)]:
        rules.with_rank(fact, 0, name)
        count = fact.scalar()
        if count is not None and limit is not None and count > limit:
            raise ValueError(f"`{name}` must be negative or at most {limit}, but is {count}")
    return x.shape


def _band_part(x: Array, num_lower: Array, num_upper: Array) -> Array:
    rows, columns = x.shape[-2:]
    inside = np.tri(rows, columns, int(num_upper) if num_upper >= 0 else columns, bool)
    if num_lower >= 0:
        inside &= ~np.tri(rows, columns, -int(num_lower) - 1, bool)
    return np.where(inside, x, zeros((), x.dtype))


def _expand_band_part(x: Tensor, num_lower: Tensor, num_upper: Tensor) -> Tensor:
    lower, upper = int(static_value(num_lower)), int(static_value(num_upper))
    rows, columns = (ops.Range(0, building.extent(x, axis), 1) for axis in (-2, -1))
    offsets = columns - ops.ExpandDims(rows, 1)
    if lower >= 0:
        x = ops.SelectV2(offsets >= -lower, x, zeros((), x.dtype.numpy))
    if upper >= 0:
        x = ops.SelectV2(offsets <= upper, x, zeros((), x.dtype.numpy))
    return x


define(
    "MatrixBandPart",
    "input: T, num_lower: Tindex, num_upper: Tindex -> band: T",
    "T: type; Tindex: int32 | int64 = int64",
    shape=_band_part_shape,
    constants=["num_lower", "num_upper"],
    kernel=_band_part,
    expand=_expand_band_part,
    gradient=lambda call, grad: [ops.MatrixBandPart(grad, *call.inputs[1:]), None, None],
)


class _Band(NamedTuple):
    """The diagonals `low` to `high` of a matrix. Packed, each is a row, the highest first."""

    rows: int
    columns: int
    low: int
    high: int

    @property
    def packed_shape(self) -> tuple[int, ...]:
        longest = min(self.rows + min(self.high, 0), self.columns - max(self.low, 0))
        return (longest,) if self.low == self.high else (self.high - self.low + 1, longest)

    def cells(self, align: str) -> tuple[Array, Array]:
        """For each packed slot, its index in the flattened matrix, and whether it has one."""
        longest = self.packed_shape[-1]
        offsets = np.arange(self.high, self.low - 1, -1)[:, None]
        first_row, first_column = np.maximum(-offsets, 0), np.maximum(offsets, 0)
        lengths = np.minimum(self.rows - first_row, self.columns - first_column)
        above, below = (side == "RIGHT" for side in align.split("_"))
        places = np.arange(longest) - np.where(offsets > 0, above, below) * (longest - lengths)
        used = (places >= 0) & (places < lengths)
        indices = ((first_row + places) * self.columns + first_column + places) * used
        return indices.reshape(self.packed_shape), used.reshape(self.packed_shape)


def _band_of(shape: Any, k: Array) -> _Band:
    return _Band(shape[-2], shape[-1], int(k.flat[0]), int(k.flat[-1]))


def _offsets(k: Fact) -> tuple[int, int] | None:
    if (k.rank or 0) > 1 or shapes.element_count(k.shape) not in (None, 1, 2):
        raise ValueError(
            f"`k` must hold one or two integers, but has shape {format_shape(k.shape)}"
        )
    if k.value is None:
        return None
    low, high = int(k.value.flat[0]), int(k.value.flat[-1])
    if low > high:
        raise ValueError(f"`k` is ({low}, {high}), but its first element must not be the larger")
    return low, high


def _diag_part_shape(x: Fact, k: Fact, *padding: Fact) -> Shape:
    for value in padding:
        rules.with_rank(value, 0, "padding_value")
    batch, rows, columns = matrices.split_shape(x)
    if (offsets := _offsets(k)) is None:
        return None
    low, high = offsets
    if rows is None or columns is None:
        return matrices.batched(batch, *([] if low == high else [high - low + 1]), None)
    if any(offset and not -rows < offset < columns for offset in offsets):
        raise ValueError(f"`k` is {offsets}, but must lie strictly between {-rows} and {columns}")
    return matrices.batched(batch, *_Band(rows, columns, low, high).packed_shape)


def _set_diag_shape(x: Fact, diagonal: Fact, k: Fact) -> Shape:
    rules.require_min_rank(diagonal, 1, "diagonal")
    packed = shapes.merge(_diag_part_shape(x, k), diagonal.shape)
    offsets = _offsets(k)
    if packed is None or offsets is None:
        return x.shape
    return (*packed[: -1 if offsets[0] == offsets[1] else -2], *matrices.split_shape(x)[1:])


def _matrix_extents(longest: int, low: int, high: int, rows: int, columns: int) -> tuple[int, int]:
    """The size of the matrix around packed diagonals. An extent of -1 is worked out."""
    least = longest - min(high, 0), longest + max(low, 0)
    if rows == columns == -1:
        return max(least), max(least)
    rows, columns = least[0] if rows == -1 else rows, least[1] if columns == -1 else columns
    if min(rows - least[0], columns - least[1]) != 0:
        raise ValueError(
            f"Diagonals {low} to {high} of length {longest} do not fit a {rows} by {columns} "
            f"matrix: it must be at least {least[0]} by {least[1]}, and exactly one of the two"
        )
    return rows, columns


def _diag_shape(diagonal: Fact, k: Fact, num_rows: Fact, num_cols: Fact, padding: Fact) -> Shape:
    rules.with_rank(padding, 0, "padding_value")
    rules.require_min_rank(diagonal, 1, "diagonal")
    rows = rules.known_scalar(num_rows, "num_rows")
    columns = rules.known_scalar(num_cols, "num_cols")
    if (offsets := _offsets(k)) is None or diagonal.shape is None:
        return None
    (low, high), (*batch, longest) = offsets, diagonal.shape
    if low != high and (not batch or batch.pop() not in (None, high - low + 1)):
        raise ValueError(
            f"`k` names {high - low + 1} diagonals, but `diagonal` has shape "
            f"{format_shape(diagonal.shape)}"
        )
    if longest is None or rows is None or columns is None:
        return (*batch, *(None if extent == -1 else extent for extent in (rows, columns)))
    return (*batch, *_matrix_extents(longest, low, high, rows, columns))


def _flat_shape(shape: Any, axes: int = 2) -> tuple[int, ...]:
    return (*shape[:-axes], math.prod(shape[-axes:]))


def _diag_part(x: Array, k: Array, padding: Array, *, align: str = "LEFT_LEFT") -> Array:
    band = _band_of(x.shape, k)
    if band.low == band.high:
        return x.diagonal(band.low, -2, -1).copy()
    indices, used = band.cells(align)
    return np.where(used, x.reshape(_flat_shape(x.shape))[..., indices], padding)


def _set_diag(x: Array, diagonal: Array, k: Array, *, align: str = "LEFT_LEFT") -> Array:
    indices, used = _band_of(x.shape, k).cells(align)
    result = x.copy()
    result.reshape(_flat_shape(x.shape))[..., indices[used]] = diagonal[..., used]
    return result


def _full_shape(packed: Any, k: Array, num_rows: Array, num_cols: Array) -> tuple[int, ...]:
    low, high = int(k.flat[0]), int(k.flat[-1])
    extents = _matrix_extents(packed[-1], low, high, int(num_rows), int(num_cols))
    return (*packed[: -1 if low == high else -2], *extents)


def _diag(
    diagonal: Array, k: Array, rows: Array, cols: Array, padding: Array, *, align: str = "LEFT_LEFT"
) -> Array:
    background = np.broadcast_to(padding, _full_shape(diagonal.shape, k, rows, cols))
    return _set_diag(background, diagonal, k, align=align)


def _picked(x: Tensor, axes: int, indices: Array, used: Array, otherwise: Tensor) -> Any:
    """Elements of the last `axes` axes by flat index, and `otherwise` where `used` is false."""
    flat = _flat_shape(dims(x), axes)
    if not flat[-1]:
        return NotImplemented
    values = ops.GatherV2(ops.Reshape(x, flat), indices, len(flat) - 1)
    return values if used.all() else ops.SelectV2(used, values, otherwise)


def _expand_diag_part(x: Tensor, k: Tensor, padding: Tensor, *, align: str = "LEFT_LEFT") -> Any:
    return _picked(x, 2, *_band_of(dims(x), static_value(k)).cells(align), padding)


def _expand_set_diag(x: Tensor, diagonal: Tensor, k: Tensor, *, align: str = "LEFT_LEFT") -> Any:
    band = _band_of(dims(x), static_value(k))
    indices, used = band.cells(align)
    slots = np.full((band.rows, band.columns), -1, np.int32)
    slots.flat[indices[used]] = np.flatnonzero(used)
    return _picked(diagonal, used.ndim, np.maximum(slots, 0), slots >= 0, x)


def _expand_diag(diagonal: Tensor, *others: Tensor, align: str = "LEFT_LEFT") -> Any:
    *layout, padding = others
    background = ops.Fill(_full_shape(dims(diagonal), *map(static_value, layout)), padding)
    return _expand_set_diag(background, diagonal, layout[0], align=align)


def _packed_gradient(call: Call, grad: Tensor, k: Tensor) -> Tensor:
    return ops.MatrixDiagPartV3(grad, k, 0, align=call.attrs.get("align", "LEFT_LEFT"))


def _with_diagonals(call: Call, x: Tensor, diagonal: Tensor, k: Tensor) -> Tensor:
    return ops.MatrixSetDiagV3(x, diagonal, k, align=call.attrs.get("align", "LEFT_LEFT"))


def _set_diag_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    _, diagonal, k = call.inputs
    return [
        _with_diagonals(call, grad, ops.ZerosLike(diagonal), k) if call.needs[0] else None,
        _packed_gradient(call, grad, k) if call.needs[1] else None,
        None,
    ]


_ALIGN = "align: 'LEFT_RIGHT' | 'RIGHT_LEFT' | 'LEFT_LEFT' | 'RIGHT_RIGHT' = 'RIGHT_LEFT'"

for _version, _attributes in [("V2", "T: type"), ("V3", f"T: type; {_ALIGN}")]:
    define(
        f"MatrixDiag{_version}",
        "diagonal: T, k: int32, num_rows: int32, num_cols: int32, padding_value: T -> output: T",
        _attributes,
        shape=_diag_shape,
        constants=["k", "num_rows", "num_cols"],
        kernel=_diag,
        expand=_expand_diag,
        gradient=lambda call, grad: [_packed_gradient(call, grad, call.inputs[1]), *[None] * 4],
    )
    define(
        f"MatrixDiagPart{_version}",
        "input: T, k: int32, padding_value: T -> diagonal: T",
        _attributes,
        shape=_diag_part_shape,
        constants=["k"],
        kernel=_diag_part,
        expand=_expand_diag_part,
        gradient=lambda call, grad: [
            _with_diagonals(call, ops.ZerosLike(call.inputs[0]), grad, call.inputs[1]),
            None,
            None,
        ],
    )
    define(
        f"MatrixSetDiag{_version}",
        "input: T, diagonal: T, k: int32 -> output: T",
        _attributes,
        shape=_set_diag_shape,
        constants=["k"],
        kernel=_set_diag,
        expand=_expand_set_diag,
        gradient=_set_diag_gradient,
    )

_MAIN = Fact((), value=np.array(0))
_INFERRED = Fact((), value=np.array(-1))

define(
    "MatrixDiag",
    "diagonal: T -> output: T",
    "T: type",
    shape=lambda diagonal: _diag_shape(diagonal, _MAIN, _INFERRED, _INFERRED, Fact(())),
    expand=lambda diagonal: ops.MatrixDiagV3(diagonal, 0, -1, -1, zeros((), diagonal.dtype.numpy)),
)

define(
    "MatrixDiagPart",
    "input: T -> diagonal: T",
    "T: type",
    shape=lambda x: _diag_part_shape(x, _MAIN),
    expand=lambda x: ops.MatrixDiagPartV3(x, 0, zeros((), x.dtype.numpy)),
)

define(
    "MatrixSetDiag",
    "input: T, diagonal: T -> output: T",
    "T: type",
    shape=lambda x, diagonal: _set_diag_shape(x, diagonal, _MAIN),
    expand=lambda x, diagonal: ops.MatrixSetDiagV3(x, diagonal, 0),
)


def _tensor_diag_shape(diagonal: Fact) -> Shape:
    rules.require_min_rank(diagonal, 1, "diagonal")
    return None if diagonal.shape is None else diagonal.shape * 2


def _tensor_diag(diagonal: Tensor) -> Tensor:
    shape = building.shape_of(diagonal)
    matrix = matrices.diagonal_matrix(ops.Reshape(diagonal, [-1]))
    return ops.Reshape(matrix, ops.ConcatV2([shape, shape], 0))


def _tensor_diag_part_shape(x: Fact) -> Shape:
    if x.shape is None:
        return None
    half, odd = divmod(len(x.shape), 2)
    if odd or not half:
        raise ValueError(f"The rank must be even and positive, but the shape is {x.shape}")
    return shapes.merge(x.shape[:half], x.shape[half:])


def _tensor_diag_part(x: Tensor) -> Tensor:
    half = building.rank(x) // 2
    size = building.extent_product(x, None, half)
    diagonal = matrices.main_diagonal(ops.Reshape(x, [size, size]))
    return ops.Reshape(diagonal, building.extents(x, None, half))


define(
    "Diag",
    "diagonal: T -> output: T",
    "T: floats | int32 | int64 | complexes",
    shape=_tensor_diag_shape,
    expand=_tensor_diag,
    gradient=lambda call, grad: ops.DiagPart(grad),
)

define(
    "DiagPart",
    "input: T -> diagonal: T",
    "T: floats | int32 | int64 | complexes",
    shape=_tensor_diag_part_shape,
    expand=_tensor_diag_part,
    gradient=lambda call, grad: ops.Diag(grad),
)
