"""The ops by which the workers of this process's group combine tensors.

Each takes a list, so that a whole step's gradients are one interpreted op between two compiled
segments. Their gradients belong to `ReplicaContext`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Effect, Op, no_gradient
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.distribute.group import ALONE, Group
from tensorbrook._src.distribute.options import CommunicationOptions

# The workers that this process has joined, which it does at most once.
workers: Group = ALONE


def _timeout(seconds: float) -> float | None:
    return None if seconds < 0 else seconds


def _sum_shapes(inputs: list[Fact]) -> list[Shape]:
    for fact in inputs:
        if not fact.dtype.is_numeric:
            raise ValueError(f"Only numbers can be summed, not {fact.dtype.name} values")
    return [fact.shape for fact in inputs]


def _sum(inputs: list[Array], *, bytes_per_pack: int, timeout_seconds: float) -> list[Array]:
    return workers.all_reduce(inputs, bytes_per_pack, _timeout(timeout_seconds))


def _open_along(shape: Shape, axis: int) -> Shape:
    if shape is None:
        return None
    if not -len(shape) <= axis < len(shape):
        raise ValueError(f"A tensor of shape {shapes.format_shape(shape)} has no axis {axis}")
    return tuple(None if i == axis % len(shape) else n for i, n in enumerate(shape))


def _described(inputs: list[Array], described_shapes: Sequence[Any]) -> str:
    pairs = zip(inputs, described_shapes, strict=True)
    return " ".join(f"{array.dtype.name}{shapes.format_shape(shape)}" for array, shape in pairs)


def _gather_shapes(inputs: list[Fact], *, axis: int) -> list[Shape]:
    return [_open_along(fact.shape, axis) for fact in inputs]


def _gather(inputs: list[Array], *, axis: int, timeout_seconds: float) -> list[Array]:
    details = _described(inputs, [_open_along(array.shape, axis) for array in inputs])
    given = workers.all_gather(inputs, "gather", details, _timeout(timeout_seconds))
    return [np.concatenate(parts, axis) for parts in zip(*given, strict=True)]


def _broadcast(inputs: list[Array], *, timeout_seconds: float) -> list[Array]:
    details = _described(inputs, [array.shape for array in inputs])
    what = "take the chief's value, as for a new variable"
    return workers.broadcast(inputs, what, details, _timeout(timeout_seconds))  # type: ignore[no-any-return]


def _define(name: str, attributes: str, **parts: Any) -> Op:
    """It stays out of the registry, so that no stored graph can name it."""
    common = "T: list(type) >= 1; timeout_seconds: float"
    arguments = "inputs: T -> outputs: T"
    return Op(
        name, arguments, common + attributes, effect=Effect.EXTERNAL, gradient=no_gradient, **parts
    )


_SUM = _define("_WorkersSum", "; bytes_per_pack: int", shape=_sum_shapes, kernel=_sum)
_GATHER = _define("_WorkersGather", "; axis: int", shape=_gather_shapes, kernel=_gather)
_BROADCAST = _define(
    "_WorkersBroadcast", "", shape=lambda inputs: [x.shape for x in inputs], kernel=_broadcast
)


def _apply(op: Op, tensors: Sequence[Tensor], options: Any, **attrs: Any) -> list[Tensor]:
    seconds = -1.0 if options.timeout_seconds is None else float(options.timeout_seconds)
    return op.many(tensors, timeout_seconds=seconds, **attrs)


def all_reduce(tensors: Sequence[Tensor], options: CommunicationOptions) -> list[Tensor]:
    """The sum of each tensor over all workers."""
    return _apply(_SUM, tensors, options, bytes_per_pack=options.bytes_per_pack)


def all_gather(tensors: Sequence[Tensor], axis: Any, options: CommunicationOptions) -> list[Tensor]:
    """Each tensor of all workers, joined along `axis`, where their extents may differ."""
    return _apply(_GATHER, tensors, options, axis=int(axis))


def broadcast(tensors: Sequence[Tensor], options: CommunicationOptions) -> list[Tensor]:
    """The chief's tensors."""
    return _apply(_BROADCAST, tensors, options)
