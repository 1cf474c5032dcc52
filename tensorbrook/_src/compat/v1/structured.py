"""TensorFlow 1's spellings of the functions on strings, and on sparse and ragged tensors."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from tensorbrook._src.compat.graph_mode import placeholder
from tensorbrook._src.compat.session_values import RaggedTensorValue
from tensorbrook._src.compat.v1.respelling import either, respelled
from tensorbrook._src.core import context, dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.core.sparse_tensor import SparseTensor
from tensorbrook._src.core.tensor import rank_of
from tensorbrook._src.library.ragged import creation
from tensorbrook._src.library.ragged.tensor import RaggedTensor
from tensorbrook._src.library.sparse import arithmetic, layout
from tensorbrook._src.library.strings import elementwise, sequences

length = respelled(elementwise.length, "input, name=None, unit='BYTE'")
substr = respelled(elementwise.substr, "input, pos, len, name=None, unit='BYTE'")
reduce_join = respelled(
    elementwise.reduce_join,
    "inputs, axis=None, keep_dims=None, separator='', name=None, reduction_indices=None, "
    "keepdims=None",
    keep_dims="keepdims",
    reduction_indices="axis",
)
to_hash_bucket = respelled(
    elementwise.to_hash_bucket,
    "string_tensor=None, num_buckets=None, name=None, input=None",
    string_tensor="input",
)
to_number = respelled(
    elementwise.to_number,
    "string_tensor=None, out_type=float32, name=None, input=None",
    string_tensor="input",
)


def _wants_sparse(result_type: str) -> bool:
    if result_type not in ("SparseTensor", "RaggedTensor"):
        raise ValueError(f"`result_type` is 'SparseTensor' or 'RaggedTensor', not {result_type!r}.")
    return result_type == "SparseTensor"


@api
def split(
    input: Any = None,
    sep: Any = None,
    maxsplit: int = -1,
    result_type: str = "SparseTensor",
    source: Any = None,
    name: str | None = None,
) -> Any:
    """The pieces of each string between occurrences of `sep`."""
    text = either("source", source, "input", input)
    if not isinstance(text, RaggedTensor) and rank_of(text := convert(text)) == 0:
        text = ops.ExpandDims(text, 0)
    pieces = sequences.split(text, sep, maxsplit)
    return pieces.to_sparse() if _wants_sparse(result_type) else pieces


@api
def string_split(
    source: Any,
    sep: Any = None,
    skip_empty: bool = True,
    delimiter: Any = None,
    result_type: str = "SparseTensor",
    name: str | None = None,
) -> Any:
    """The pieces of each string of a vector, between any of the characters of `sep`."""
    characters = either("delimiter", delimiter, "sep", sep)
    characters = " " if characters is None else characters
    pieces = SparseTensor(*ops.StringSplit.many(source, characters, skip_empty=skip_empty))
    return pieces if _wants_sparse(result_type) else RaggedTensor.from_sparse(pieces)


sparse_add = respelled(arithmetic.add, "a, b, threshold=None, thresh=None", thresh="threshold")


def sparse_concat(
    axis: Any,
    sp_inputs: Any,
    name: str | None = None,
    expand_nonconcat_dim: bool = False,
    concat_dim: Any = None,
    expand_nonconcat_dims: bool | None = None,
) -> Any:
    """Joins sparse tensors along an axis."""
    expands = expand_nonconcat_dim if expand_nonconcat_dims is None else expand_nonconcat_dims
    return layout.concat(either("concat_dim", concat_dim, "axis", axis), sp_inputs, expands, name)


class KeywordRequired:
    def __repr__(self) -> str:
        return "KeywordRequired()"


_NOT_POSITIONAL = KeywordRequired()


def sparse_split(
    keyword_required: Any = _NOT_POSITIONAL,
    sp_input: Any = None,
    num_split: Any = None,
    axis: Any = None,
    name: str | None = None,
    split_dim: Any = None,
) -> Any:
    """Cuts a sparse tensor into parts along an axis. It takes keywords only."""
    if keyword_required is not _NOT_POSITIONAL:
        raise ValueError("sparse_split takes its arguments by keyword.")
    return layout.split(sp_input, num_split, either("split_dim", split_dim, "axis", axis), name)


def _reduction(target: Callable[..., Any], output_is_sparse: bool) -> Callable[..., Any]:
    chosen = functools.update_wrapper(
        functools.partial(target, output_is_sparse=output_is_sparse), target
    )
    parameters = "sp_input, axis=None, keepdims=None, reduction_axes=None, keep_dims=None"
    return respelled(chosen, parameters, reduction_axes="axis", keep_dims="keepdims")


sparse_reduce_max = _reduction(arithmetic.reduce_max, False)
sparse_reduce_max_sparse = _reduction(arithmetic.reduce_max, True)
sparse_reduce_sum = _reduction(arithmetic.reduce_sum, False)
sparse_reduce_sum_sparse = _reduction(arithmetic.reduce_sum, True)

_SEGMENTS = "data, indices, segment_ids, name=None, num_segments=None, sparse_gradient=False"
sparse_segment_mean = respelled(arithmetic.segment_mean, _SEGMENTS)
sparse_segment_sqrt_n = respelled(arithmetic.segment_sqrt_n, _SEGMENTS)
sparse_segment_sum = respelled(arithmetic.segment_sum, _SEGMENTS)


@api
def sparse_merge(
    sp_ids: Any,
    sp_values: Any,
    vocab_size: Any,
    name: str | None = None,
    already_sorted: bool = False,
) -> Any:
    """Puts each value at its id along the last axis; with lists of ids, along as many axes."""
    ids = [sp_ids] if isinstance(sp_ids, SparseTensor) else list(sp_ids)
    return layout.merge(ids, sp_values, vocab_size, already_sorted)


def ragged_constant_value(
    pylist: Any,
    dtype: Any = None,
    ragged_rank: int | None = None,
    inner_shape: Any = None,
    row_splits_dtype: Any = "int64",
) -> Any:
    """The arrays of `tf.ragged.constant`, to feed to a session."""
    with context.scoped(handler=None):
        if dtype is None:  # As wide as NumPy would make it.
            found = creation.constant(pylist).dtype
            dtype = {dtypes.int32: dtypes.int64, dtypes.float32: dtypes.float64}.get(found, found)
        tensor = creation.constant(pylist, dtype, ragged_rank, inner_shape, None, row_splits_dtype)
        if not isinstance(tensor, RaggedTensor):
            return tensor.numpy()
        splits = [each.numpy() for each in reversed(tensor.nested_row_splits)]
        return functools.reduce(RaggedTensorValue, splits, tensor.flat_values.numpy())


@api
def ragged_placeholder(
    dtype: Any, ragged_rank: int, value_shape: Any = None, name: str | None = None
) -> Any:
    """A ragged tensor that each run must feed."""
    if ragged_rank == 0:
        return placeholder(dtype, value_shape)
    result: Any = placeholder(dtype, TensorShape([None]).concatenate(value_shape), "flat_values")
    for level in reversed(range(ragged_rank)):
        splits = placeholder(dtypes.int64, [None], f"row_splits_{level}")
        result = RaggedTensor.from_row_splits(result, splits, validate=False)
    return result
