"""Pieces that the shape rules of many ops share."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.shapes import Dims, Shape, format_shape

# Integer tensors up to this size may be shapes or paddings, so their elements are followed.
_PARTIAL_LIMIT = 64


def same_shape(x: Fact, *others: object) -> Shape:
    """The output has the shape of the first input."""
    return x.shape


def scalar_shape(*inputs: object) -> Shape:
    return ()


def no_outputs(*inputs: object) -> list[Shape]:
    return []


def broadcast_shape(*inputs: Fact) -> Shape:
    shape = inputs[0].shape
    for fact in inputs[1:]:
        shape = shapes.broadcast(shape, fact.shape)
    return shape


def merged_shape(*inputs: Fact) -> Shape:
    """All inputs and the output have one shape."""
    shape = None
    for fact in inputs:
        shape = shapes.merge(shape, fact.shape)
    return shape


def with_rank(fact: Fact, rank: int, name: str) -> Dims:
    """The dimensions of an input that must have this rank."""
    if fact.shape is None:
        return (None,) * rank
    if len(fact.shape) != rank:
        raise ValueError(f"`{name}` must be rank {rank}, but has shape {format_shape(fact.shape)}")
    return fact.shape


def require_min_rank(fact: Fact, rank: int, name: str) -> None:
    if fact.shape is not None and len(fact.shape) < rank:
        raise ValueError(
            f"`{name}` must be at least rank {rank}, but has shape {format_shape(fact.shape)}"
        )


def normalize_axis(axis: int, rank: int, name: str = "axis") -> int:
    if not -rank <= axis < rank:
        raise ValueError(f"`{name}` is {axis}, which is not in [{-rank}, {rank})")
    return axis % rank


def shape_from_tensor(fact: Fact, name: str = "shape") -> Shape:
    """The shape that an integer vector holds, as far as it is known."""
    if fact.rank not in (None, 0, 1):
        raise ValueError(f"`{name}` must be a vector, but has shape {format_shape(fact.shape)}")
    extents = fact.integers()
    if extents is not None and any(extent is not None and extent < 0 for extent in extents):
        raise ValueError(f"`{name}` is {format_shape(extents)}, but dimensions must be >= 0")
    return extents


def known_scalar(fact: Fact, name: str) -> int | None:
    """The integer in an input that must be a scalar, or None if it is unknown."""
    with_rank(fact, 0, name)
    return None if fact.value is None else int(fact.value)


def known_axis(fact: Fact, rank: int | None, name: str = "axis") -> int | None:
    """The axis that a one-element input names, counted from the front; None if it is unknown."""
    if shapes.element_count(fact.shape) not in (1, None):
        raise ValueError(f"`{name}` must be a scalar, but has shape {format_shape(fact.shape)}")
    axis = fact.scalar()
    return None if axis is None or rank is None else normalize_axis(axis, rank, name)


def known_vector(fact: Fact, name: str, length: int | None = None) -> Dims | None:
    """What is known of an integer vector, which must have `length` elements if that is given."""
    (found,) = with_rank(fact, 1, name)
    if length is None:
        return None if found is None else fact.integers()
    if found not in (None, length):
        raise ValueError(f"`{name}` must have {length} elements, but has {found}")
    return fact.integers() or (None,) * length


def unknown_dims(rank: int | None) -> Shape:
    return None if rank is None else (None,) * rank


def replace_extent(shape: Dims, axis: int, *extents: int | None) -> Dims:
    """`shape` with any number of extents in place of the one at `axis`."""
    return (*shape[:axis], *extents, *shape[axis + 1 :])


def moved_integers(shape: Shape, move: Callable[..., Array], sources: Sequence[Fact]) -> Fact:
    """The result of an op that only moves elements, with the integers that are known of it.

    `move` is run on arrays of Python integers, which hold None for each unknown element.
    """
    counts = [shapes.element_count(s) for s in (shape, *(source.shape for source in sources))]
    if (
        not sources[0].dtype.is_integer
        or any(count is None or count > _PARTIAL_LIMIT for count in counts)
        or all(source.value is None and source.partial is None for source in sources)
    ):
        return Fact(shape)
    arrays = [
        np.array(source.integers() or (None,) * (count or 0), object).reshape(source.shape)  # type: ignore[arg-type]
        for source, count in zip(sources, counts[1:], strict=True)
    ]
    return Fact(shape, partial=tuple(np.asarray(move(*arrays), object).ravel().tolist()))
