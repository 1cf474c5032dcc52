"""TensorFlow 1's spellings of the functions on dense tensors."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook._src.compat.v1.respelling import either, respelled
from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert, convert_together
from tensorbrook._src.core.indexed_slices import IndexedSlices
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.sparse_tensor import SparseTensor
from tensorbrook._src.core.tensor import Tensor, rank_of
from tensorbrook._src.library import creation
from tensorbrook._src.library.arrays import blocks, indexing, joining, ordering, shaping
from tensorbrook._src.library.linalg import norms
from tensorbrook._src.library.math import casting, counting, elementwise, ranking, reductions
from tensorbrook._src.library.nn import activations, blocks as depth_blocks
from tensorbrook._src.library.random import stateful, stateless
from tensorbrook._src.library.raw_ops import raw_op

_OLD_AXES = {"reduction_indices": "axis", "keep_dims": "keepdims"}


def _reduction(target: Callable[..., Any]) -> Callable[..., Any]:
    usual = "input_tensor, axis=None, keepdims=None, name=None"
    return respelled(target, f"{usual}, reduction_indices=None, keep_dims=None", **_OLD_AXES)


reduce_all = _reduction(reductions.reduce_all)
reduce_any = _reduction(reductions.reduce_any)
reduce_logsumexp = _reduction(reductions.reduce_logsumexp)
reduce_max = _reduction(reductions.reduce_max)
reduce_mean = _reduction(reductions.reduce_mean)
reduce_min = _reduction(reductions.reduce_min)
reduce_prod = _reduction(reductions.reduce_prod)
reduce_sum = _reduction(reductions.reduce_sum)
count_nonzero = respelled(
    reductions.count_nonzero,
    "input_tensor=None, axis=None, keepdims=None, dtype=int64, name=None, "
    "reduction_indices=None, keep_dims=None, input=None",
    input_tensor="input",
    **_OLD_AXES,
)
norm = respelled(
    norms.norm,
    "tensor, ord='euclidean', axis=None, keepdims=None, name=None, keep_dims=None",
    keep_dims="keepdims",
)

_POSITION = "input, axis=None, name=None, dimension=None, output_type=int64"
argmax = respelled(reductions.argmax, _POSITION, dimension="axis")
argmin = respelled(reductions.argmin, _POSITION, dimension="axis")
_OLDEST_POSITION = "input, dimension, output_type=int64, name=None"
arg_max = respelled(reductions.argmax, _OLDEST_POSITION, dimension="axis")
arg_min = respelled(reductions.argmin, _OLDEST_POSITION, dimension="axis")
in_top_k = respelled(ranking.in_top_k, "predictions, targets, k, name=None")
bincount = respelled(
    counting.bincount, "arr, weights=None, minlength=None, maxlength=None, dtype=int32"
)
confusion_matrix = respelled(
    counting.confusion_matrix,
    "labels, predictions, num_classes=None, dtype=int32, name=None, weights=None",
)
softmax = respelled(activations.softmax, "logits, axis=None, name=None, dim=None", dim="axis")
log_softmax = respelled(
    activations.log_softmax, "logits, axis=None, name=None, dim=None", dim="axis"
)
floor_div = respelled(elementwise.floordiv, "x, y, name=None")

shape = respelled(shaping.shape, "input, name=None, out_type=None")
size = respelled(shaping.size, "input, name=None, out_type=None")
squeeze = respelled(
    shaping.squeeze, "input, axis=None, name=None, squeeze_dims=None", squeeze_dims="axis"
)
transpose = respelled(shaping.transpose, "a, perm=None, name='transpose', conjugate=False")
pad = respelled(joining.pad, "tensor, paddings, mode='CONSTANT', name=None, constant_values=0")
gather = respelled(
    indexing.gather, "params, indices, validate_indices=None, name=None, axis=None, batch_dims=0"
)
gather_nd = respelled(
    indexing.gather_nd, "params, indices, name=None, batch_dims=0, bad_indices_policy=''"
)
boolean_mask = respelled(indexing.boolean_mask, "tensor, mask, name='boolean_mask', axis=None")
reverse_sequence = respelled(
    ordering.reverse_sequence,
    "input, seq_lengths, seq_axis=None, batch_axis=None, name=None, seq_dim=None, batch_dim=None",
    seq_dim="seq_axis",
    batch_dim="batch_axis",
)
batch_to_space_nd = respelled(blocks.batch_to_space, "input, block_shape, crops, name=None")
_DEPTH = "input, block_size, name=None, data_format='NHWC'"
depth_to_space = respelled(depth_blocks.depth_to_space, _DEPTH)
space_to_depth = respelled(depth_blocks.space_to_depth, _DEPTH)

_LIKE = "tensor, dtype=None, name=None, optimize=True"
ones_like = respelled(creation.ones_like, _LIKE, tensor="input", optimize=None)
zeros_like = respelled(creation.zeros_like, _LIKE, tensor="input", optimize=None)
convert_to_tensor = respelled(
    creation.convert_to_tensor,
    "value, dtype=None, name=None, preferred_dtype=None, dtype_hint=None",
    preferred_dtype="dtype_hint",
)

multinomial = respelled(
    stateful.categorical,
    "logits, num_samples, seed=None, name=None, output_dtype=None",
    output_dtype="dtype",
)
stateless_multinomial = respelled(
    stateless.stateless_categorical,
    "logits, num_samples, seed, output_dtype=int64, name=None",
    output_dtype="dtype",
)
random_poisson = respelled(stateful.poisson, "lam, shape, dtype=float32, seed=None, name=None")


def _cast_to(dtype: dtypes.DType, default_name: str) -> Callable[..., Any]:
    def cast(x: Any, name: str = default_name) -> Any:
        return casting.cast(x, dtype, name)

    cast.__doc__ = f"`x` as {dtype.name}."
    return cast


to_bfloat16 = _cast_to(dtypes.bfloat16, "ToBFloat16")
to_complex64 = _cast_to(dtypes.complex64, "ToComplex64")
to_complex128 = _cast_to(dtypes.complex128, "ToComplex128")
to_double = _cast_to(dtypes.float64, "ToDouble")
to_float = _cast_to(dtypes.float32, "ToFloat")
to_int32 = _cast_to(dtypes.int32, "ToInt32")
to_int64 = _cast_to(dtypes.int64, "ToInt64")


def constant(
    value: Any,
    dtype: Any = None,
    shape: Any = None,
    name: str = "Const",
    verify_shape: bool = False,
) -> Tensor:
    """A constant tensor. The last of too few values is repeated to fill `shape`."""
    dims = shapes.as_dims(shape)
    if shapes.is_static(dims) and not isinstance(value, Tensor):
        if verify_shape and np.shape(value) != dims:
            raise TypeError(f"Expected a value of shape {dims}, but got {np.shape(value)}.")
        if isinstance(value, list | tuple) and 1 < np.size(value) < math.prod(dims):
            flat = np.array(value, object).ravel().tolist()
            value = flat + flat[-1:] * (math.prod(dims) - len(flat))
    return creation.constant(value, dtype, shape, name)


def _convert_unless(kind: type, value: Any, dtype: Any, name: str | None) -> Any:
    if not isinstance(value, kind):
        return creation.convert_to_tensor(value, dtype, name=name)
    kept: Any = value
    if dtype is not None and kept.dtype is not dtypes.as_dtype(dtype):
        raise ValueError(f"Expected {dtypes.as_dtype(dtype).name}, but got {kept.dtype.name}.")
    return kept


def convert_to_tensor_or_indexed_slices(
    value: Any, dtype: Any = None, name: str | None = None
) -> Any:
    """`convert_to_tensor` that leaves an IndexedSlices as it is."""
    return _convert_unless(IndexedSlices, value, dtype, name)


def convert_to_tensor_or_sparse_tensor(
    value: Any, dtype: Any = None, name: str | None = None
) -> Any:
    """`convert_to_tensor` that leaves a SparseTensor as it is."""
    if hasattr(value, "_fields") and hasattr(value, "dense_shape"):
        value = SparseTensor.from_value(value)
    return _convert_unless(SparseTensor, value, dtype, name)


def expand_dims(input: Any, axis: Any = None, name: str | None = None, dim: Any = None) -> Any:
    """Inserts an axis of extent 1."""
    axis = either("dim", dim, "axis", axis)
    if axis is None:
        raise ValueError("expand_dims needs an `axis`.")
    return shaping.expand_dims(input, axis, name)


@api
def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Tensor:
    """Picks from `x` or `y` without broadcasting, a vector picking rows; or lists true places."""
    if (x is None) != (y is None):
        raise ValueError("`x` and `y` must both be None or both be given.")
    return indexing.where(condition) if x is None else ops.Select(condition, x, y)


@api
def div(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Python 2's division, which rounds down for integers."""
    x, y = convert_together(x, y)
    return ops.FloorDiv(x, y) if x.dtype.is_integer else ops.RealDiv(x, y)


@api
def batch_gather(params: Any, indices: Any, name: str | None = None) -> Tensor:
    """Gathers along the last axis of `indices`, for each entry of the axes before it."""
    indices = convert(indices)
    if (rank := rank_of(indices)) is None:
        raise ValueError("batch_gather needs indices whose rank is known.")
    return indexing.gather(params, indices, batch_dims=rank - 1)


@api
def batch_to_space(
    input: Any, crops: Any, block_size: Any, name: str | None = None, block_shape: Any = None
) -> Tensor:
    """Moves batch entries into square blocks of an image."""
    side = either("block_size", block_size, "block_shape", block_shape)
    return blocks.batch_to_space(input, [side, side], crops)


@api
def space_to_batch(
    input: Any,
    paddings: Any,
    block_size: Any = None,
    name: str | None = None,
    block_shape: Any = None,
) -> Tensor:
    """Moves square blocks of an image into the batch."""
    side = either("block_size", block_size, "block_shape", block_shape)
    return blocks.space_to_batch(input, [side, side], paddings)


@api
def setdiff1d(x: Any, y: Any, index_dtype: Any = dtypes.int32, name: str | None = None) -> Any:
    """The elements of `x` that `y` lacks, and their positions."""
    return raw_op("ListDiff")(x=x, y=y, out_idx=index_dtype)


@api
def clip_by_average_norm(t: Any, clip_norm: Any, name: str | None = None) -> Tensor:
    """Scales `t` down until its norm, divided by its size, is at most `clip_norm`."""
    t = convert(t)
    limit = convert(clip_norm, t.dtype)
    count = casting.cast(ops.Size(t), t.dtype)
    scale = ops.Minimum(ops.Rsqrt(reductions.reduce_sum(t * t)) * count, 1 / limit)
    return ops.Mul(t * limit, scale)


@api
def sparse_matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """The float32 product of two dense matrices, with hints that they are mostly zeros."""
    hints = {"a_is_sparse": a_is_sparse, "b_is_sparse": b_is_sparse}
    return ops.SparseMatMul(a, b, transpose_a=transpose_a, transpose_b=transpose_b, **hints)


@api
def sparse_to_dense(
    sparse_indices: Any,
    output_shape: Any,
    sparse_values: Any,
    default_value: Any = 0,
    validate_indices: bool = True,
    name: str | None = None,
) -> Tensor:
    """A tensor with `sparse_values` at `sparse_indices`, and the default elsewhere."""
    values = convert(sparse_values)
    default = convert(default_value, values.dtype)
    return ops.SparseToDense(
        sparse_indices, output_shape, values, default, validate_indices=validate_indices
    )
