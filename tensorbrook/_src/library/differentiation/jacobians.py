"""Whole Jacobians, from one backward pass for each element of the target."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook._src.autodiff.backprop import Record, backpropagate, zeros_for
from tensorbrook._src.core.context import local
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, rank_of
from tensorbrook._src.library.flow.mapping import map_fn
from tensorbrook._src.library.flow.vectorize import vectorized_map
from tensorbrook._src.ops import building

Rows = Callable[[Tensor], list[Tensor]]


def _stacked(rows: Rows, count: Any, vectorized: bool, chunk: int | None) -> list[Tensor]:
    """The results of `rows` for each position below `count`, stacked along a new first axis."""
    if chunk is not None and chunk < 1:
        raise ValueError(f"`parallel_iterations` must be None or positive, not {chunk}.")
    if not vectorized and local.state.handler is None and count:
        columns = zip(*(rows(convert(position)) for position in range(count)), strict=True)
        return [ops.Pack(column) for column in columns]
    positions = ops.Range(0, count, 1)
    if not vectorized:
        dtypes = [row.dtype for row in rows(convert(0))]
        return list(map_fn(rows, positions, fn_output_signature=dtypes)) if dtypes else []
    if chunk is None or isinstance(count, Tensor) or count <= chunk:
        return list(vectorized_map(rows, positions))
    parts = [vectorized_map(rows, positions[i : i + chunk]) for i in range(0, count, chunk)]
    return [ops.ConcatV2(column, 0) for column in zip(*parts, strict=True)]


def jacobians(
    records: Sequence[Record],
    target: Tensor,
    sources: Sequence[Tensor],
    *,
    batch_rank: int = 0,
    zeros: bool = False,
    vectorized: bool = True,
    chunk: int | None = None,
) -> list[Tensor | None]:
    """For each source, the derivatives of all of `target`, or None if it does not depend on it.

    With a `batch_rank` of 1, the entries along the first axis are taken to be independent.
    """
    count = building.extent_product(target, batch_rank)
    one, zero = (ops.Cast(convert(number), DstT=target.dtype) for number in (1, 0))
    connected = [False] * len(sources)

    def rows(position: Tensor) -> list[Tensor]:
        seed = ops.OneHot(position, count, one, zero)
        seed = ops.Reshape(seed, building.joined(building.extents(target, batch_rank)))
        if batch_rank:
            seed = ops.BroadcastTo(seed, building.shape_of(target))
        seed.set_shape(target.shape)
        grads = backpropagate(list(records), [target], [seed], sources)
        connected[:] = [grad is not None for grad in grads]
        return [convert(grad) for grad in grads if grad is not None]

    stacks = iter(_stacked(rows, count, vectorized, chunk))
    results: list[Tensor | None] = []
    for source, is_connected in zip(sources, connected, strict=True):
        if not is_connected and not zeros:
            results.append(None)
            continue
        like = zeros_for(source) if source.dtype.is_opaque else source
        shape = building.joined(building.extents(target), building.extents(like, batch_rank))
        if is_connected:
            result = ops.Reshape(_batch_first(next(stacks)) if batch_rank else next(stacks), shape)
        else:
            result = ops.Fill(shape, ops.Cast(zero, DstT=like.dtype))
        result.set_shape(target.shape + like.shape[batch_rank:])
        results.append(result)
    return results


def _batch_first(stack: Tensor) -> Tensor:
    if rank_of(stack) != 3:
        folded = building.joined(building.extents(stack, 0, 2), [building.extent_product(stack, 2)])
        stack = ops.Reshape(stack, folded)
    return ops.Transpose(stack, [1, 0, 2])
