"""What the functions of dense tensors do when given a RaggedTensor."""

from __future__ import annotations

import functools
from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.composite import TensorSpec
from tensorbrook._src.core.registry import ops
from tensorbrook._src.library import creation
from tensorbrook._src.library.arrays import indexing, joining as dense_joining, ordering, shaping
from tensorbrook._src.library.debugging import structure
from tensorbrook._src.library.elementwise_functions import BINARY, COMPARING_ASSERTIONS, UNARY
from tensorbrook._src.library.flow.mapping import map_fn
from tensorbrook._src.library.image import geometry
from tensorbrook._src.library.linalg import products as dense_products
from tensorbrook._src.library.math import (
    counting,
    elementwise,
    reductions as dense_reductions,
    segments,
)
from tensorbrook._src.library.nn import activations, dropout, embeddings, normalization
from tensorbrook._src.library.overriding import Function, override_on_values, override_with
from tensorbrook._src.library.ragged import (
    broadcasting,
    gathering,
    joining,
    products,
    reductions,
    shape as ragged_shape,
)
from tensorbrook._src.library.ragged.creation import map_flat_values
from tensorbrook._src.library.ragged.shape import DynamicRaggedShape
from tensorbrook._src.library.ragged.tensor import RaggedTensor, is_ragged, partitioned
from tensorbrook._src.library.sparse.counting import dense_bincount
from tensorbrook._src.library.strings import elementwise as strings, joining as string_joining
from tensorbrook._src.library.vectors import known_integer, positive_axis


def _check(assertion: Function, *operands: Any) -> None:
    assertion(*broadcasting.broadcast(*broadcasting.convert_operands(*operands))[1])


def _size(input: RaggedTensor, out_type: Any = None) -> Any:
    return shaping.size(input.flat_values, out_type or dtypes.int32)


def _shape(input: RaggedTensor, out_type: Any = None) -> DynamicRaggedShape:
    return DynamicRaggedShape.from_tensor(input, out_type or dtypes.int32)


def _one_hot(indices: RaggedTensor, axis: Any = None, **options: Any) -> Any:
    if axis is not None and axis != -1:
        rank = indices.shape.rank
        axis = positive_axis(axis, rank and rank + 1) - indices.ragged_rank
        if axis < 1:
            raise ValueError("`axis` must come after the ragged dimensions of `indices`.")
    return indices.with_flat_values(indexing.one_hot(indices.flat_values, axis=axis, **options))


def _dynamic_partition(data: Any, partitions: Any, num_partitions: int) -> list[Any]:
    stacked = joining.stack_dynamic_partitions(data, partitions, num_partitions)
    return [stacked[part] for part in range(known_integer(num_partitions, "num_partitions"))]


def _matmul(a: Any, b: Any, **options: Any) -> Any:
    flipped = (options.get(f"transpose_{side}") or options.get(f"adjoint_{side}") for side in "ab")
    of_dense = functools.partial(dense_products.matmul, **options)
    return products.matmul(of_dense, a, b, *map(bool, flipped))


def _dropping(of_dense: Function) -> Function:
    def function(x: RaggedTensor, noise_shape: Any = None, **options: Any) -> Any:
        if noise_shape is not None:
            raise ValueError("`noise_shape` does not apply to a RaggedTensor.")
        return x.with_flat_values(of_dense(x.flat_values, **options))

    return function


def _embedding_lookup(params: Any, ids: Any, max_norm: Any = None) -> Any:
    if not is_ragged(ids):
        raise TypeError("An embedding table cannot be a RaggedTensor; only its ids can.")
    return ids.with_flat_values(embeddings.embedding_lookup(params, ids.flat_values, max_norm))


def _resize(images: RaggedTensor, **options: Any) -> Any:
    """Brings a batch of images of any sizes to one."""
    if images.shape.rank != 4:
        raise ValueError(f"Ragged `images` must be rank 4, but have shape {images.shape}.")

    def resize(image: Any) -> Any:
        return geometry.resize(image.to_tensor() if is_ragged(image) else image, **options)

    dtype = images.dtype if options.get("method") == "nearest" else dtypes.float32
    return map_fn(
        resize, images, fn_output_signature=TensorSpec([None, None, images.shape[3]], dtype)
    )


def _on_sparse(of_sparse: Function) -> Function:
    return lambda **arguments: of_sparse(
        **{name: x.to_sparse() if is_ragged(x) else x for name, x in arguments.items()}
    )


def _by_segment(combine: Function) -> Function:
    return functools.partial(reductions.by_segment, combine)


def _filling(of_dense: Function, parameter: str) -> Function:
    def function(**arguments: Any) -> Any:
        shape = arguments.pop(parameter)
        return partitioned(of_dense(shape.inner_shape, **arguments), *shape.row_partitions)

    return function


_SPECIAL: dict[Any, Function] = {
    activations.log_softmax: functools.partial(reductions.normalize, activations.log_softmax, True),
    activations.softmax: functools.partial(reductions.normalize, activations.softmax, False),
    counting.bincount: dense_bincount,
    dense_joining.concat: joining.concat,
    dense_joining.dynamic_partition: _dynamic_partition,
    dense_joining.split: joining.split,
    dense_joining.stack: joining.stack,
    dense_joining.tile: joining.tile,
    dense_products.matmul: _matmul,
    dense_reductions.cumsum: reductions.cumsum,
    dense_reductions.reduce_all: reductions.reduce_all,
    dense_reductions.reduce_any: reductions.reduce_any,
    dense_reductions.reduce_logsumexp: reductions.reduce_logsumexp,
    dense_reductions.reduce_max: reductions.reduce_max,
    dense_reductions.reduce_mean: reductions.reduce_mean,
    dense_reductions.reduce_min: reductions.reduce_min,
    dense_reductions.reduce_prod: reductions.reduce_prod,
    dense_reductions.reduce_std: reductions.reduce_std,
    dense_reductions.reduce_sum: reductions.reduce_sum,
    dense_reductions.reduce_variance: reductions.reduce_variance,
    dropout.dropout: _dropping(dropout.dropout),
    dropout.stateless_dropout: _dropping(dropout.stateless_dropout),
    elementwise.add_n: lambda inputs: map_flat_values(elementwise.add_n, inputs),
    embeddings.embedding_lookup: _embedding_lookup,
    embeddings.embedding_lookup_sparse: _on_sparse(embeddings.embedding_lookup_sparse),
    embeddings.safe_embedding_lookup_sparse: _on_sparse(embeddings.safe_embedding_lookup_sparse),
    geometry.resize: _resize,
    indexing.boolean_mask: gathering.flattening_mask,
    indexing.gather: gathering.gather,
    indexing.gather_nd: gathering.gather_nd,
    indexing.one_hot: _one_hot,
    indexing.where: gathering.where,
    normalization.moments: reductions.moments,
    ordering.reverse: joining.reverse,
    segments.unsorted_segment_max: _by_segment(segments.unsorted_segment_max),
    segments.unsorted_segment_mean: _by_segment(reductions.segment_mean),
    segments.unsorted_segment_min: _by_segment(segments.unsorted_segment_min),
    segments.unsorted_segment_prod: _by_segment(segments.unsorted_segment_prod),
    segments.unsorted_segment_sqrt_n: _by_segment(reductions.segment_sqrt_n),
    segments.unsorted_segment_sum: _by_segment(segments.unsorted_segment_sum),
    shaping.broadcast_to: ragged_shape.broadcast_to,
    shaping.expand_dims: joining.expand_dims,
    shaping.rank: lambda input: ops.Rank(input.flat_values) + input.ragged_rank,
    shaping.reshape: ragged_shape.reshape,
    shaping.shape: _shape,
    shaping.size: _size,
    shaping.squeeze: joining.squeeze,
    strings.format: string_joining.format,
    strings.join: string_joining.join,
    strings.reduce_join: string_joining.reduce_join,
}
_GIVEN_A_RAGGED_SHAPE: dict[Any, Function] = {
    shaping.broadcast_dynamic_shape: ragged_shape.broadcast_shapes,
    creation.fill: _filling(creation.fill, "dims"),
    creation.ones: _filling(creation.ones, "shape"),
    creation.zeros: _filling(creation.zeros, "shape"),
    shaping.broadcast_to: ragged_shape.broadcast_to,
    shaping.reshape: ragged_shape.reshape,
}


def _register() -> None:
    for functions, apply, count in [
        (UNARY, broadcasting.elementwise, 1),
        (BINARY, broadcasting.elementwise, 2),
        (COMPARING_ASSERTIONS, _check, 2),
    ]:
        for public in functions:
            override_on_values(public, RaggedTensor, apply, count)
    override_on_values(
        structure.assert_type, RaggedTensor, lambda assertion, x: assertion(x.flat_values)
    )
    for kind, table in [(RaggedTensor, _SPECIAL), (DynamicRaggedShape, _GIVEN_A_RAGGED_SHAPE)]:
        for public, function in table.items():
            override_with(public, kind, function)


_register()
