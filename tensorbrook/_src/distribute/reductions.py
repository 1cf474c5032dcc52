"""Combining the values of replicas: first those of this process, then those of all workers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.indexed_slices import IndexedSlices
from tensorbrook._src.distribute import collective_ops
from tensorbrook._src.distribute.options import CommunicationOptions
from tensorbrook._src.library.arrays.joining import concat
from tensorbrook._src.library.math.elementwise import add_n


class ReductionToOneDevice:
    """Sums the values of local replicas on one device: `reduce_to_device`, or the current one."""

    uses_nccl = False

    def __init__(
        self, reduce_to_device: Any = None, accumulation_fn: Callable[..., Any] | None = None
    ) -> None:
        self.reduce_to_device = reduce_to_device
        self.accumulation_fn = accumulation_fn or add_n


class _GpuAllReduce(ReductionToOneDevice):
    """Sums through NCCL where each replica has a GPU of its own, and otherwise on one device."""

    uses_nccl = True

    def __init__(self, num_packs: int = 1) -> None:
        if num_packs < 0:
            raise ValueError(f"`num_packs` must not be negative, but is {num_packs}.")
        super().__init__()


class NcclAllReduce(_GpuAllReduce):
    pass


class HierarchicalCopyAllReduce(_GpuAllReduce):
    pass


def local_sum(parts: Sequence[Any], accumulate: Callable[..., Any]) -> Any:
    """Slices stay slices, unless some replica has a whole tensor."""
    if not all(isinstance(part, IndexedSlices) for part in parts):
        return convert(parts[0]) if len(parts) == 1 else accumulate(list(map(convert, parts)))
    values, indices = (concat([getattr(x, name) for x in parts], 0) for name in _SLICE_PARTS)
    return IndexedSlices(values, indices, parts[0].dense_shape)


_SLICE_PARTS = ("values", "indices")


def sums_over_workers(values: Sequence[Any], options: CommunicationOptions) -> list[Any]:
    """All tensors travel in one collective, and all slices in another."""
    tensors = [value for value in values if not isinstance(value, IndexedSlices)]
    parts = [getattr(x, n) for x in values if isinstance(x, IndexedSlices) for n in _SLICE_PARTS]
    sums = iter(collective_ops.all_reduce(tensors, options) if tensors else ())
    joined = iter(collective_ops.all_gather(parts, 0, options) if parts else ())
    return [
        IndexedSlices(next(joined), next(joined), value.dense_shape)
        if isinstance(value, IndexedSlices)
        else next(sums)
        for value in values
    ]
