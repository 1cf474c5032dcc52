"""The kinds of batch."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, nest, shapes
from tensorbrook._src.core.composite import TensorSpec
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.core.sparse_tensor import SparseTensorSpec
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.data import elements, layouts
from tensorbrook._src.data.plans import flag, integer
from tensorbrook._src.data.recipes import Recipe
from tensorbrook._src.data.stages.batching import Batch, Rebatch, ShapedBatch, Unbatch
from tensorbrook._src.library.ragged.tensor import RaggedTensor, RaggedTensorSpec
from tensorbrook._src.ops.building import cast


def _sizing(batch_size: Any, drop_remainder: Any) -> tuple[Any, ...]:
    """The size of every batch, or None; and then the two arguments."""
    size, drops = integer(batch_size, "batch_size"), flag(drop_remainder, "drop_remainder")
    known = static_value(size.tensor)
    is_fixed = known is not None and static_value(drops.tensor) and size.item(known) > 0
    return size.item(known) if is_fixed else None, size, drops


def batch(dataset: Any, spec: Any, batch_size: Any, drop_remainder: Any) -> Recipe:
    fixed, *sizing = _sizing(batch_size, drop_remainder)
    return layouts.batched_spec(spec, fixed), Batch, dataset, *sizing, layouts.layouts_of(spec)


def _ragged_rank(spec: Any) -> int | None:
    """For a dense leaf whose shape varies: the last axis that does."""
    dims = shapes.as_dims(spec.shape) if type(spec) is TensorSpec else None
    return max((axis for axis, n in enumerate(dims or ()) if n is None), default=None)


def ragged_batch(dataset: Any, batch_size: Any, drop_remainder: Any, splits_dtype: Any) -> Recipe:
    spec = dataset.element_spec

    def as_ragged(leaf: Any, tensor: Any) -> Any:
        if not (rank := _ragged_rank(leaf)):
            return tensor
        return RaggedTensor.from_tensor(tensor, ragged_rank=rank, row_splits_dtype=splits_dtype)

    def ragged_spec(leaf: Any) -> Any:
        rank = _ragged_rank(leaf)
        return (
            leaf if rank is None else RaggedTensorSpec(leaf.shape, leaf.dtype, rank, splits_dtype)
        )

    if any(map(_ragged_rank, nest.flatten(spec))):
        dataset = dataset.map(
            lambda *parts: nest.fill(spec, map(as_ragged, nest.flatten(spec), nest.flatten(parts)))
        )
    return batch(dataset, nest.map_structure(ragged_spec, spec), batch_size, drop_remainder)


def _extents(shape: Any) -> tuple[Tensor, TensorShape]:
    """A shape as a vector with -1 for each open extent, and what is known of it."""
    try:
        known = TensorShape([None if n is None or n == -1 else n for n in shape])
        return convert([-1 if n is None else n for n in known], dtypes.int64), known
    except (TypeError, ValueError):
        pass
    if isinstance(shape, list | tuple):
        shape = [cast(convert(-1 if n is None else n), dtypes.int64) for n in shape]
    vector = cast(convert(shape), dtypes.int64)
    if vector.shape.rank == 0:
        vector = vector[None]
    if vector.shape.rank != 1:
        raise ValueError(f"A padded shape must be a vector, but has shape {vector.shape}.")
    found = vector._fact.integers()
    return vector, TensorShape(found and [None if n == -1 else n for n in found])


def _padded_leaf(leaf: Any, shape: Any, padding: Any) -> tuple[TensorSpec, list[Any]]:
    if type(leaf) is not TensorSpec or leaf.dtype.is_opaque:
        raise TypeError(f"`padded_batch` takes only dense tensors, but an element holds {leaf!r}.")
    if shape is None and leaf.shape.rank is None:
        raise ValueError("Give `padded_shapes`, since the rank of a component is unknown.")
    extents, known = _extents(leaf.shape if shape is None else shape)
    if None not in (known.rank, leaf.shape.rank) and (
        known.rank != leaf.shape.rank
        or any(a is not None and (b or 0) > a for a, b in zip(known, leaf.shape, strict=True))
    ):
        raise ValueError(
            f"The padded shape {known} does not fit a component of shape {leaf.shape}."
        )
    if padding is None:
        padding = b"" if leaf.dtype is dtypes.string else np.zeros((), leaf.dtype.numpy)
    value = convert(padding) if isinstance(padding, Tensor) else convert(padding, hint=leaf.dtype)
    if not value.shape.is_compatible_with(()):
        raise ValueError(f"A padding value must be a scalar, but has shape {value.shape}.")
    if value.dtype is not leaf.dtype:
        raise TypeError(f"A padding value is {value.dtype.name}, but pads {leaf.dtype.name}.")
    return TensorSpec(known, leaf.dtype), [layouts.Padded, leaf, extents, value]


def _for_each_leaf(spec: Any, given: Any, *, is_shared: bool) -> list[Any]:
    return [given] * len(nest.flatten(spec)) if is_shared else elements.leaves_up_to(spec, given)


def padded_batch(
    dataset: Any, batch_size: Any, padded_shapes: Any, padding_values: Any, drop_remainder: Any
) -> Recipe:
    spec = nest.map_structure(elements.dense_if_flat, dataset.element_spec)
    padded = _for_each_leaf(spec, padded_shapes, is_shared=padded_shapes is None)
    values = _for_each_leaf(spec, padding_values, is_shared=not nest.is_nested(padding_values))
    specs, leaves = zip(*map(_padded_leaf, nest.flatten(spec), padded, values), strict=True)
    fixed, *sizing = _sizing(batch_size, drop_remainder)
    batched = layouts.batched_spec(nest.fill(spec, iter(specs)), fixed)
    return batched, ShapedBatch, dataset, *sizing, leaves


def sparse_batch(dataset: Any, batch_size: Any, row_shape: Any) -> Recipe:
    spec = elements.dense_if_flat(dataset.element_spec)
    if not isinstance(spec, TensorSpec):
        raise TypeError(f"`sparse_batch` needs elements that are one dense tensor, not {spec!r}.")
    extents, known = _extents(row_shape)
    batched = SparseTensorSpec(TensorShape([None]).concatenate(known), spec.dtype)
    leaves = [[layouts.Sparsified, spec, extents]]
    return batched, ShapedBatch, dataset, integer(batch_size, "batch_size"), False, leaves


def fixed_batch_size(spec: Any) -> int | None:
    sizes = {leaf.shape[0] for leaf in nest.flatten(spec) if hasattr(leaf, "shape")} - {None}
    if len(sizes) > 1:
        raise ValueError(f"The components have different batch sizes: {sorted(sizes)}.")
    return sizes.pop() if sizes else None


def unbatch(dataset: Any) -> Recipe:
    spec = dataset.element_spec
    rows = layouts.unbatched_spec(spec)
    return rows, Unbatch, dataset, layouts.layouts_of(spec), fixed_batch_size(spec)


def rebatch(dataset: Any, batch_size: Any, drop_remainder: Any) -> Recipe:
    rows, sizes = dataset.unbatch(), convert(batch_size, dtypes.int64)
    drops, known = flag(drop_remainder, "drop_remainder"), static_value(sizes)
    fixed = None
    if known is not None and len(distinct := set(known.ravel().tolist())) == 1:
        size, before = distinct.pop(), fixed_batch_size(dataset.element_spec)
        if size > 0 and (static_value(drops.tensor) or (before and not before % size)):
            fixed = size
    spec = rows.element_spec
    return layouts.batched_spec(spec, fixed), Rebatch, rows, sizes, drops, layouts.layouts_of(spec)
