"""Pieces that the shape rules of many ops share."""

from __future__ import annotations

from tensorbrook._src.core import shapes
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.shapes import Dims, Shape, format_shape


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
