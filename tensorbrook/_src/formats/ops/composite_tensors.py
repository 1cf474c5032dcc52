"""Ops on sparse and ragged tensors that only files hold.

Where TensorFlow writes one of these nodes, our library composes dense ops. So each expands to the
library's function, and gets its kernel and gradient from that.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.op import define, no_gradient
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.core.sparse_tensor import SparseTensor
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.ragged import crosses, gathering
from tensorbrook._src.library.ragged.conversion import sparse_parts
from tensorbrook._src.library.ragged.tensor import RaggedTensor
from tensorbrook._src.library.sparse import arithmetic, counting, layout
from tensorbrook._src.library.sparse.conversion import parts_of
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.building import cast
from tensorbrook._src.ops.sparse_indices import entries_and_rank

_OUTPUTS = "output_indices: int64, output_values: T, output_shape: int64"
_PAIR = (
    "a_indices: int64, a_values: T, a_shape: int64, b_indices: int64, b_values: T, b_shape: int64"
)
_REDUCED = "input_indices: int64, input_values: T, input_shape: int64, reduction_axes: int32"


def _sparse_shapes(rank: int | None) -> list[Shape]:
    return [(None, rank), (None,), (rank,)]


def _same_rank(*inputs: Fact) -> list[Shape]:
    return _sparse_shapes(entries_and_rank(*inputs[:3])[1])


def _on_pair(function: Callable[..., Any], count: int) -> Callable[..., Sequence[Tensor]]:
    def expand(*inputs: Tensor) -> Sequence[Tensor]:
        result = function(SparseTensor(*inputs[:3]), SparseTensor(*inputs[3:6]), *inputs[6:])
        return parts_of(result)[:count]

    return expand


define(
    "SparseAdd",
    f"{_PAIR}, thresh: Treal -> sum_indices: int64, sum_values: T, sum_shape: int64",
    "T: numbers; Treal: reals",
    shape=_same_rank,
    expand=_on_pair(arithmetic.add, 3),
)

for _name, _types, _function in [
    ("SparseSparseMaximum", "reals", arithmetic.maximum),
    ("SparseSparseMinimum", "numbers", arithmetic.minimum),
]:
    define(
        _name,
        f"{_PAIR} -> output_indices: int64, output_values: T",
        f"T: {_types}",
        shape=lambda *inputs: _same_rank(*inputs)[:2],
        expand=_on_pair(_function, 2),
    )

define(
    "SparseTensorDenseAdd",
    "a_indices: Tindices, a_values: T, a_shape: Tindices, b: T -> output: T",
    "T: numbers; Tindices: int32 | int64",
    shape=lambda indices, values, dense_shape, b: b.shape,
    expand=lambda indices, values, dense_shape, b: arithmetic.add(
        SparseTensor(cast(indices, dtypes.int64), values, cast(dense_shape, dtypes.int64)), b
    ),
)

define(
    "SparseSoftmax",
    "sp_indices: int64, sp_values: T, sp_shape: int64 -> output: T",
    "T: float16 | float32 | float64",
    shape=lambda *parts: entries_and_rank(*parts)[:1],
    expand=lambda *parts: arithmetic.softmax(SparseTensor(*parts)).values,
)


def _reducing(function: Callable[..., Any], is_sparse: bool) -> Callable[..., Any]:
    def expand(*inputs: Tensor, keep_dims: bool) -> Any:
        result = function(SparseTensor(*inputs[:3]), inputs[3], keep_dims, is_sparse)
        return parts_of(result) if is_sparse else result

    return expand


for _name, _types, _reduce in [
    ("SparseReduceSum", "numbers", arithmetic.reduce_sum),
    ("SparseReduceMax", "reals", arithmetic.reduce_max),
]:
    define(
        _name,
        f"{_REDUCED} -> output: T",
        f"keep_dims: bool = False; T: {_types}",
        shape=lambda *inputs: None,
        expand=_reducing(_reduce, is_sparse=False),
    )
    define(
        f"{_name}Sparse",
        f"{_REDUCED} -> {_OUTPUTS}",
        f"keep_dims: bool = False; T: {_types}",
        shape=lambda *inputs: _sparse_shapes(None),
        expand=_reducing(_reduce, is_sparse=True),
    )


def _concat_shape(*lists: list[Fact]) -> list[Shape]:
    counts, ranks = zip(*map(entries_and_rank, *lists), strict=True)
    count = None if None in counts else sum(counts)
    return [(count, ranks[0]), (count,), (ranks[0],)]


define(
    "SparseConcat",
    f"indices: N * int64, values: N * T, shapes: N * int64 -> {_OUTPUTS}",
    "concat_dim: int; N: int >= 2; T: type",
    shape=_concat_shape,
    expand=lambda *lists, concat_dim: parts_of(
        layout.concat(concat_dim, list(map(SparseTensor, *lists)))
    ),
)

define(
    "SparseSlice",
    f"indices: int64, values: T, shape: int64, start: int64, size: int64 -> {_OUTPUTS}",
    "T: type",
    shape=_same_rank,
    expand=lambda *inputs: parts_of(layout.slice(SparseTensor(*inputs[:3]), *inputs[3:])),
)


def _split(axis: Tensor, *parts: Tensor, num_split: int) -> list[Tensor]:
    pieces = map(parts_of, layout.split(SparseTensor(*parts), num_split, axis))
    return [part for same_parts in zip(*pieces, strict=True) for part in same_parts]


define(
    "SparseSplit",
    "split_dim: int64, indices: int64, values: T, shape: int64 -> output_indices: num_split * "
    "int64, output_values: num_split * T, output_shape: num_split * int64",
    "num_split: int >= 1; T: type",
    shape=lambda axis, *parts, num_split: [s for s in _same_rank(*parts) for _ in range(num_split)],
    expand=_split,
)


def _ragged(splits: Sequence[Tensor], values: Tensor) -> Any:
    return RaggedTensor.from_nested_row_splits(values, splits, validate=False)


def _to_sparse_shape(splits: list[Fact], values: Fact) -> list[Shape]:
    rules.require_min_rank(values, 1, "rt_dense_values")
    rank = None if values.rank is None else values.rank + len(splits)
    count = shapes.element_count(values.shape)
    return [(count, rank), (count,), (rank,)]


define(
    "RaggedTensorToSparse",
    "rt_nested_splits: RAGGED_RANK * Tsplits, rt_dense_values: T -> sparse_indices: int64, "
    "sparse_values: T, sparse_dense_shape: int64",
    "RAGGED_RANK: int >= 1; T: type; Tsplits: int32 | int64 = int64",
    shape=_to_sparse_shape,
    expand=lambda splits, values: parts_of(_ragged(splits, values).to_sparse()),
)


def _gather_shape(
    splits: list[Fact], values: Fact, indices: Fact, *, OUTPUT_RAGGED_RANK: int
) -> list[Shape]:
    rules.require_min_rank(values, 1, "params_dense_values")
    if indices.rank not in (None, OUTPUT_RAGGED_RANK - len(splits) + 1):
        raise ValueError(f"OUTPUT_RAGGED_RANK is {OUTPUT_RAGGED_RANK}, which fits no such indices")
    return [*[(None,)] * OUTPUT_RAGGED_RANK, values.shape and (None, *values.shape[1:])]


def _gather(
    splits: list[Tensor], values: Tensor, indices: Tensor, *, OUTPUT_RAGGED_RANK: int
) -> list[Tensor]:
    indices = ops.EnsureShape(indices, shape=(None,) * (OUTPUT_RAGGED_RANK - len(splits) + 1))
    result = gathering.gather_rows(_ragged(splits, values), indices)
    return [*result.nested_row_splits, result.flat_values] if OUTPUT_RAGGED_RANK else [result]


define(
    "RaggedGather",
    "params_nested_splits: PARAMS_RAGGED_RANK * Tsplits, params_dense_values: Tvalues, "
    "indices: Tindices -> output_nested_splits: OUTPUT_RAGGED_RANK * Tsplits, "
    "output_dense_values: Tvalues",
    "Tvalues: type; Tindices: int32 | int64; Tsplits: int32 | int64 = int64; "
    "PARAMS_RAGGED_RANK: int >= 1; OUTPUT_RAGGED_RANK: int >= 0",
    shape=_gather_shape,
    expand=_gather,
)


def _bincount(items: Any, size: Tensor, weights: Tensor, binary_output: bool) -> Tensor:
    # These ops run with the shapes known, since they have no gradient.
    own = None if binary_output or weights.shape[0] == 0 else items.with_values(weights)
    return counting.dense_bincount(items, own, size, size, weights.dtype, -1, binary_output)


def _sparse_bincount_shape(indices: Fact, values: Fact, shape: Fact, size: Fact, _: Fact) -> Shape:
    extents = shape.integers()
    if extents is not None and len(extents) not in (1, 2):
        raise ValueError(f"Only a vector or a matrix can be counted, not rank {len(extents)}")
    return extents and (*extents[:-1], rules.known_scalar(size, "size"))


_COUNTED = "size: Tidx, weights: T -> output: T"
_COUNTING = "Tidx: int32 | int64; T: int32 | int64 | float32 | float64; binary_output: bool = False"

define(
    "SparseBincount",
    f"indices: int64, values: Tidx, dense_shape: int64, {_COUNTED}",
    _COUNTING,
    shape=_sparse_bincount_shape,
    constants=["dense_shape", "size"],
    expand=lambda *inputs, binary_output: _bincount(
        SparseTensor(*inputs[:3]), inputs[3], inputs[4], binary_output
    ),
    gradient=no_gradient,
)

define(
    "RaggedBincount",
    f"splits: int64, values: Tidx, {_COUNTED}",
    _COUNTING,
    shape=lambda splits, values, size, weights: (None, rules.known_scalar(size, "size")),
    constants=["size"],
    expand=lambda splits, values, size, weights, *, binary_output: _bincount(
        _ragged([splits], values), size, weights, binary_output
    ),
    gradient=no_gradient,
)


def _crossed(inputs: list[Any], is_hashed: bool, num_buckets: int, hash_key: int) -> Any:
    return (
        crosses.cross_hashed(inputs, num_buckets, hash_key) if is_hashed else crosses.cross(inputs)
    )


def _matrices(*lists: list[Tensor]) -> list[Any]:
    return [*map(SparseTensor, *lists[:3]), *lists[3]]


_CROSS_INPUTS = (
    "indices: N * int64, values: sparse_types, shapes: N * int64, dense_inputs: dense_types"
)
_CROSS_TYPES = "sparse_types: list(int64 | string); dense_types: list(int64 | string)"

define(
    "SparseCross",
    f"{_CROSS_INPUTS} -> output_indices: int64, output_values: out_type, output_shape: int64",
    f"N: int >= 0; hashed_output: bool; num_buckets: int >= 0; hash_key: int; {_CROSS_TYPES}; "
    "out_type: int64 | string; internal_type: int64 | string",
    shape=lambda *inputs: _sparse_shapes(2),
    expand=lambda *lists, hashed_output, num_buckets, hash_key: sparse_parts(
        _crossed(_matrices(*lists), hashed_output, num_buckets, hash_key)
    ),
    gradient=no_gradient,
)

define(
    "SparseCrossV2",
    f"{_CROSS_INPUTS}, sep: string -> output_indices: int64, output_values: string, "
    "output_shape: int64",
    f"N: int >= 0; {_CROSS_TYPES}",
    shape=lambda *inputs: _sparse_shapes(2),
    expand=lambda *inputs: sparse_parts(crosses.joined(_matrices(*inputs[:4]), inputs[4])),
    gradient=no_gradient,
)


def _ragged_cross_shape(*lists: list[Fact]) -> list[Shape]:
    rows = rules.with_rank(lists[-1][0], 2, "dense_inputs")[0] if lists[-1] else None
    return [(None,), (None if rows is None else rows + 1,)]


def _ragged_cross(
    values: list[Tensor],
    splits: list[Tensor],
    *others: list[Tensor],
    input_order: str,
    hashed_output: bool,
    num_buckets: int,
    hash_key: int,
    out_row_splits_type: dtypes.DType,
) -> list[Tensor]:
    by_letter: dict[str, list[Any]] = {
        "R": [_ragged([own], items) for own, items in zip(splits, values, strict=True)],
        "S": list(map(SparseTensor, *others[:3])),
        "D": list(others[3]),
    }
    if sorted(input_order) != sorted(letter for letter, found in by_letter.items() for _ in found):
        raise ValueError(f"`input_order` is {input_order!r}, but needs R, S or D for each input")
    inputs = [by_letter[letter].pop(0) for letter in input_order]
    result = _crossed(inputs, hashed_output, num_buckets, hash_key)
    return [result.values, cast(result.row_splits, out_row_splits_type)]


define(
    "RaggedCross",
    "ragged_values: ragged_values_types, ragged_row_splits: ragged_splits_types, "
    "sparse_indices: Nsparse * int64, sparse_values: sparse_values_types, "
    "sparse_shape: Nsparse * int64, dense_inputs: dense_types -> output_values: out_values_type, "
    "output_row_splits: out_row_splits_type",
    "Nsparse: int >= 0; input_order: string; hashed_output: bool; num_buckets: int >= 0; "
    "hash_key: int; ragged_values_types: list(int64 | string); "
    "ragged_splits_types: list(int32 | int64); sparse_values_types: list(int64 | string); "
    "dense_types: list(int64 | string); out_values_type: int64 | string; "
    "out_row_splits_type: int32 | int64",
    shape=_ragged_cross_shape,
    expand=_ragged_cross,
    gradient=no_gradient,
)
