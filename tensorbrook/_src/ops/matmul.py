"""Products of matrices, of batches of them, and of vectors in space."""

from __future__ import annotations

import math

import numpy as np

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Call, define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor, dims
from tensorbrook._src.ops import building, matrices, rules
from tensorbrook._src.ops.matrices import adjoint_array
from tensorbrook._src.ops.precision import widen

_BLAS_TYPES = frozenset("fdFD")
# float64 holds every integer below this.
_EXACT_IN_FLOAT64 = 2**53


def multiply_matrices(x: Array, y: Array) -> Array:
    """`x @ y` for operands of one dtype, through BLAS wherever that gives the right answer."""
    if x.dtype.char in _BLAS_TYPES:
        return _blas_product(x, y)
    if x.dtype.kind not in "iu":
        return _blas_product(widen(x), widen(y)).astype(x.dtype)
    wide_x, wide_y = x.astype(np.float64), y.astype(np.float64)
    bound = np.abs(wide_x).max(initial=0) * np.abs(wide_y).max(initial=0) * x.shape[-1]
    if bound >= _EXACT_IN_FLOAT64:
        return np.matmul(x, y)  # type: ignore[no-any-return]
    return _blas_product(wide_x, wide_y).astype(np.int64).astype(x.dtype, copy=False)


def _blas_product(x: Array, y: Array) -> Array:
    if y.ndim == 2:
        if x.ndim > 2:
            rows = x.reshape(math.prod(x.shape[:-1]), x.shape[-1])
            return _blas_product(rows, y).reshape(*x.shape[:-1], y.shape[1])
        # `dot` is the cheaper call, but with a one-element operand it makes 0 * NaN zero.
        return x.dot(y) if x.size > 1 and y.size > 1 else x @ y
    if x.ndim == 2:
        return _blas_product(y.mT, x.T).mT
    return np.matmul(_with_unit_stride(x), _with_unit_stride(y))  # type: ignore[no-any-return]


def _with_unit_stride(x: Array) -> Array:
    """`x`, copied if BLAS cannot read its matrices where they lie."""
    small, large = sorted(x.strides[-2:])
    return x if small == x.itemsize and large > 0 else np.ascontiguousarray(x)


def _product_shape(x: Fact, y: Fact, flip_x: bool, flip_y: bool) -> tuple[int | None, int | None]:
    """The rows and columns of a product."""
    rows, inner_x = matrices.split_shape(x, "a")[1:][:: -1 if flip_x else 1]
    inner_y, columns = matrices.split_shape(y, "b")[1:][:: -1 if flip_y else 1]
    matrices.same_extent(
        inner_x,
        inner_y,
        f"Matrix size-incompatible: In[0]: {format_shape(x.shape)}, In[1]: "
        f"{format_shape(y.shape)}. Dimensions must be equal, but are {inner_x} and {inner_y}",
    )
    return rows, columns


def _matmul_shape(a: Fact, b: Fact, *, transpose_a: bool, transpose_b: bool) -> Shape:
    rules.with_rank(a, 2, "a")
    rules.with_rank(b, 2, "b")
    return _product_shape(a, b, transpose_a, transpose_b)


def _matmul(a: Array, b: Array, *, transpose_a: bool, transpose_b: bool) -> Array:
    product = _blas_product if a.dtype.char in _BLAS_TYPES else multiply_matrices
    return product(a.T if transpose_a else a, b.T if transpose_b else b)


def _matmul_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    a, b = call.inputs
    if a.dtype.is_complex:
        a, b = ops.Conj(a), ops.Conj(b)
    flip_a, flip_b = call.attrs["transpose_a"], call.attrs["transpose_b"]
    for_a = for_b = None
    if call.needs[0]:
        if flip_a:
            for_a = ops.MatMul(b, grad, transpose_a=flip_b, transpose_b=True)
        else:
            for_a = ops.MatMul(grad, b, transpose_b=not flip_b)
    if call.needs[1]:
        if flip_b:
            for_b = ops.MatMul(grad, a, transpose_a=True, transpose_b=flip_a)
        else:
            for_b = ops.MatMul(a, grad, transpose_a=not flip_a)
    return [for_a, for_b]


_TRANSPOSES = "transpose_a: bool = False; transpose_b: bool = False"

define(
    "MatMul",
    "a: T, b: T -> product: T",
    f"{_TRANSPOSES}; T: floats | int32 | int64 | unsigned | complexes; "
    "grad_a: bool = False; grad_b: bool = False",
    shape=_matmul_shape,
    kernel=_matmul,
    gradient=_matmul_gradient,
)

# The sparsity flags are hints about speed, and do not change the result.
define(
    "SparseMatMul",
    "a: Ta, b: Tb -> product: float32",
    f"{_TRANSPOSES}; a_is_sparse: bool = False; b_is_sparse: bool = False; "
    "Ta: float32 | bfloat16 = float32; Tb: float32 | bfloat16 = float32",
    shape=_matmul_shape,
    expand=lambda a, b, *, transpose_a, transpose_b: ops.MatMul(
        building.cast(a, dtypes.float32),
        building.cast(b, dtypes.float32),
        transpose_a=transpose_a,
        transpose_b=transpose_b,
    ),
)


def _broadcasting_shape(x: Fact, y: Fact, *, adj_x: bool, adj_y: bool) -> Shape:
    inner = _product_shape(x, y, adj_x, adj_y)
    batch = shapes.broadcast(matrices.split_shape(x)[0], matrices.split_shape(y)[0])
    return matrices.batched(batch, *inner)


def _same_batch_shape(x: Fact, y: Fact, *, adj_x: bool, adj_y: bool) -> Shape:
    inner = _product_shape(x, y, adj_x, adj_y)
    batch = shapes.merge(matrices.split_shape(x)[0], matrices.split_shape(y)[0])
    return matrices.batched(batch, *inner)


def _batch_matmul(x: Array, y: Array, *, adj_x: bool, adj_y: bool) -> Array:
    return multiply_matrices(adjoint_array(x) if adj_x else x, adjoint_array(y) if adj_y else y)


def _mixed_batch_matmul(x: Array, y: Array, *, adj_x: bool, adj_y: bool, Tout: DType) -> Array:
    x, y = x.astype(Tout.numpy, copy=False), y.astype(Tout.numpy, copy=False)
    return _batch_matmul(x, y, adj_x=adj_x, adj_y=adj_y)


def _stacked_rows(x: Tensor, flip: bool, columns: int) -> Tensor:
    """All rows of a batch of matrices, or of their transposes, as one matrix."""
    return ops.Reshape(matrices.transpose(x) if flip else x, building.int_vector([-1, columns]))


def _product_like(like: Tensor, x: Tensor, adj_x: bool, y: Tensor, adj_y: bool) -> Tensor:
    """A batched product, summed over the batch axes along which `like` was broadcast."""
    match dims(like):
        case (int(rows), int(columns)) if rows and columns:
            # Summing over the batch is contracting over it, so one product does both.
            left = _stacked_rows(building.conj(x) if adj_x else x, not adj_x, rows)
            right = _stacked_rows(building.conj(y) if adj_y else y, adj_y, columns)
            return ops.MatMul(left, right, transpose_a=True)
    result = matrices.product(x, y, adj_x, adj_y)
    batch, wanted = (matrices.split_shape(Fact(dims(t)))[0] for t in (result, like))
    same_batch = shapes.is_static(batch) and batch == wanted
    return result if same_batch else building.unbroadcast(result, like)


def _batch_matmul_gradient(call: Call, grad: Tensor) -> list[Tensor | None]:
    x, y = (building.cast(operand, grad.dtype) for operand in call.inputs)
    adj_x, adj_y = call.attrs["adj_x"], call.attrs["adj_y"]
    factors = [
        (y, adj_y, grad, True) if adj_x else (grad, False, y, not adj_y),
        (grad, True, x, adj_x) if adj_y else (x, not adj_x, grad, False),
    ]
    return [
        building.cast(_product_like(operand, *pair), operand.dtype) if needed else None
        for operand, pair, needed in zip(call.inputs, factors, call.needs, strict=True)
    ]


_ADJOINTS = "adj_x: bool = False; adj_y: bool = False; grad_x: bool = False; grad_y: bool = False"

for _name, _types, _shape in [
    ("BatchMatMul", "floats | int32 | int64 | complexes", _same_batch_shape),
    ("BatchMatMulV2", "floats | int16 | int32 | int64 | unsigned | complexes", _broadcasting_shape),
]:
    define(
        _name,
        "x: T, y: T -> output: T",
        f"T: {_types}; {_ADJOINTS}",
        shape=_shape,
        kernel=_batch_matmul,
        gradient=_batch_matmul_gradient,
    )

define(
    "BatchMatMulV3",
    "x: Ta, y: Tb -> output: Tout",
    "Ta: floats | uint8 | signed | complexes; Tb: floats | uint8 | signed | complexes; "
    f"Tout: floats | int16 | int32 | int64 | complexes; {_ADJOINTS}",
    shape=_broadcasting_shape,
    kernel=_mixed_batch_matmul,
    gradient=_batch_matmul_gradient,
)


def _cross_shape(a: Fact, b: Fact) -> Shape:
    shape = rules.merged_shape(a, b)
    if shape is not None and shape[-1:] not in ((3,), (None,)):
        raise ValueError(f"The last dimension must be 3, but the shape is {format_shape(shape)}")
    return shape


def _cross(a: Tensor, b: Tensor) -> Tensor:
    def rolled(x: Tensor, places: int) -> Tensor:
        return ops.ConcatV2([x[..., places:], x[..., :places]], -1)

    return rolled(a, 1) * rolled(b, 2) - rolled(a, 2) * rolled(b, 1)


define(
    "Cross",
    "a: T, b: T -> product: T",
    "T: reals",
    shape=_cross_shape,
    expand=_cross,
    gradient=lambda call, grad: [ops.Cross(call.inputs[1], grad), ops.Cross(grad, call.inputs[0])],
)
