"""Distributed datasets. Each is a plain dataset whose elements hold a part for each replica."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook._src.core import context, dtypes, nest
from tensorbrook._src.core.composite import CompositeTensor, TensorSpec, TypeSpec
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.sparse_tensor import SparseTensor, SparseTensorSpec
from tensorbrook._src.data import elements
from tensorbrook._src.data.blocks import Element
from tensorbrook._src.data.cursors import ElementCursor, Feed
from tensorbrook._src.data.dataset import DatasetV2, VariantDataset, make_dataset
from tensorbrook._src.data.iterators import IteratorSpec, OwnedIterator, StreamCursor
from tensorbrook._src.data.plans import INFINITE, UNKNOWN, Plan
from tensorbrook._src.data.specs import DatasetSpec
from tensorbrook._src.distribute import collective_ops, sharding
from tensorbrook._src.distribute.group import Group
from tensorbrook._src.distribute.options import InputContext, InputReplicationMode
from tensorbrook._src.distribute.values import (
    DistributedDataset,
    DistributedIterator,
    PerReplica,
    PerReplicaSpec,
)
from tensorbrook._src.library.arrays.joining import concat
from tensorbrook._src.library.arrays.shaping import shape
from tensorbrook._src.library.creation import zeros, zeros_like
from tensorbrook._src.library.math.elementwise import minimum
from tensorbrook._src.library.ragged.tensor import RaggedTensor, RaggedTensorSpec
from tensorbrook._src.library.sparse import layout as sparse
from tensorbrook._src.tracing.autograph.cursors import cursor_for


class _Iterator(OwnedIterator, DistributedIterator):
    pass


class _IteratorSpec(IteratorSpec):
    @property
    def value_type(self) -> type:
        return _Iterator

    def _from_components(self, components: Any) -> OwnedIterator:
        return _Iterator(components, self)


class _Dataset(DistributedDataset, CompositeTensor):
    def __init__(self, steps: DatasetV2) -> None:
        self._steps = steps
        self._iterator_spec = _IteratorSpec(steps.element_spec)

    @property
    def element_spec(self) -> Any:
        return self._steps.element_spec

    @property
    def cardinality(self) -> Any:
        """The number of steps, or one of tf.data's two numbers for an unknown or endless one."""
        return self._steps.cardinality()

    @property
    def _type_spec(self) -> TypeSpec:
        return _DatasetSpec(self.element_spec)

    def __iter__(self) -> Any:
        return _Iterator.over(self._steps._variant_tensor, self._iterator_spec)

    def _traced_builtin(self, name: str, *arguments: Any) -> Any:
        return self._steps._traced_builtin(name, *arguments)


class _DatasetSpec(DatasetSpec):
    @property
    def value_type(self) -> type:
        return _Dataset

    def _to_components(self, value: Any) -> Any:
        return value._steps._variant_tensor

    def _from_components(self, components: Any) -> Any:
        return _Dataset(VariantDataset(components, self.element_spec))


cursor_for.register(_Dataset, StreamCursor)


class Steps(ElementCursor):
    """Makes one element of `count` from its inputs, for as long as any replica has one.

    Those that have none get `empty`. `widths` has the number of components in each leaf.
    """

    saved = ("_feeds",)

    @classmethod
    def plan(cls, *arguments: Any) -> Plan:
        sources, count, _, _, asks_workers = arguments
        totals = {source.cardinality for source in sources}
        if INFINITE in totals or UNKNOWN in totals or asks_workers:
            return Plan(cls, arguments, INFINITE if INFINITE in totals else UNKNOWN)
        return Plan(cls, arguments, -(-max(totals) * len(sources) // count))

    def __init__(
        self, sources: list[Plan], count: int, widths: list[int], empty: Element, asks_workers: bool
    ) -> None:
        self._feeds = list(map(Feed, sources))
        self._rounds, self._empty, self._asks_workers = count // len(sources), empty, asks_workers
        self._leaves = list(itertools.pairwise([0, *itertools.accumulate(widths)]))

    def element(self) -> Element | None:
        parts = [feed.element() for feed in self._feeds * self._rounds]
        has_any = any(part is not None for part in parts)
        if self._asks_workers:
            has_any = any(collective_ops.workers.all_gather(has_any, "take the next batch"))
        if not has_any:
            return None
        return [v for a, b in self._leaves for part in parts for v in (part or self._empty)[a:b]]


def _of_any_size(spec: Any) -> Any:
    """The spec of a leaf whose batch may be empty."""
    if isinstance(spec, PerReplicaSpec):
        return PerReplicaSpec(*map(_of_any_size, spec._value_specs))
    if (
        not isinstance(spec, TensorSpec | SparseTensorSpec | RaggedTensorSpec)
        or not spec.shape.rank
    ):
        return spec
    return type(spec)([None, *spec.shape[1:]], *spec._serialize()[1:])


def _empty(spec: Any) -> Any:
    """A batch without rows. A scalar cannot be one, and is zero."""
    if isinstance(spec, PerReplicaSpec):
        return PerReplica(map(_empty, spec._value_specs))
    if not isinstance(spec, TensorSpec | SparseTensorSpec | RaggedTensorSpec):
        if elements.component_specs(spec):
            raise TypeError(f"A distributed dataset cannot hold {spec!r}.")
        return None
    dims = [0] if spec.shape.rank is None else [extent or 0 for extent in spec.shape]
    dense = zeros(dims, spec.dtype)
    if isinstance(spec, SparseTensorSpec):
        return SparseTensor(zeros([0, len(dims)], dtypes.int64), zeros([0], spec.dtype), dims)
    if isinstance(spec, RaggedTensorSpec) and spec.ragged_rank:
        splits = [zeros([1], spec.row_splits_dtype)] * spec.ragged_rank
        values = zeros([0, *dims[spec.ragged_rank + 1 :]], spec.dtype)
        return RaggedTensor.from_nested_row_splits(values, splits)
    return dense


def _in_steps(sources: Sequence[DatasetV2], count: int, group: Group) -> _Dataset:
    """A step takes `count` elements: all from the one source, or one from each."""
    if count == group.size == 1:
        return _Dataset(sources[0])
    spec, empty = sources[0].element_spec, []
    may_end = not all(sharding.is_endless(source) for source in sources)
    if may_end:
        spec = nest.map_structure(_of_any_size, spec)
        with context.scoped(handler=None):
            empty = elements.tensors_of(nest.map_structure(_empty, spec))
    widths = [len(elements.component_specs(leaf)) for leaf in nest.flatten(spec)]
    if count > 1:
        spec = nest.map_structure(
            lambda leaf: (
                PerReplicaSpec(*[leaf] * count) if elements.component_specs(leaf) else leaf
            ),
            spec,
        )
    asks_workers = may_end and group.size > 1
    return _Dataset(make_dataset(spec, Steps, list(sources), count, widths, empty, asks_workers))


def _rows(batch: Any, replica: int, replicas: int) -> Any:
    """A replica's rows. All get the same number, rounded up, until the rows run out."""
    is_sparse = isinstance(batch, SparseTensor)
    total = batch.shape[0] if batch.shape.rank else None
    if total is None:
        is_ragged = isinstance(batch, RaggedTensor)
        total = batch.nrows() if is_ragged else shape(batch, dtypes.int64)[0]
    share = (total + replicas - 1) // replicas
    least: Any = min if isinstance(total, int) else minimum
    start, stop = (least(share * end, total) for end in (replica, replica + 1))
    if not is_sparse:
        return batch[start:stop]
    rest = batch.dense_shape[1:]
    first, size = (convert([number], dtypes.int64) for number in (start, stop - start))
    return sparse.slice(batch, concat([first, zeros_like(rest)], 0), concat([size, rest], 0))


def _split(dataset: DatasetV2, places: range, replicas: int) -> DatasetV2:
    spec = dataset.element_spec

    def parts(batch: Any) -> Any:
        if batch is None:
            return None
        own = [_rows(batch, place, replicas) for place in places]
        return PerReplica(own) if len(own) > 1 else own[0]

    return dataset.map(lambda *given: nest.fill(spec, map(parts, nest.flatten(given))))


def _require_dataset(dataset: Any, what: str) -> DatasetV2:
    if not isinstance(dataset, DatasetV2):
        raise TypeError(f"{what} must be a tf.data.Dataset, not {dataset!r}.")
    return dataset


def _is_per_replica(options: Any) -> bool:
    mode = options and options.experimental_replication_mode
    return mode is InputReplicationMode.PER_REPLICA


def divided(dataset: Any, count: int, group: Group, options: Any) -> DistributedDataset:
    """Divides batches among `count` local replicas, and those of the other workers."""
    dataset, replicas = _require_dataset(dataset, "`dataset`"), count * group.size
    if _is_per_replica(options):
        raise NotImplementedError("PER_REPLICA input needs `distribute_datasets_from_function`.")
    if replicas == 1:
        return _Dataset(dataset)
    for leaf in nest.flatten(dataset.element_spec):
        if hasattr(leaf, "shape") and leaf.shape.rank == 0:
            raise ValueError(
                f"The elements of the dataset hold a scalar, {leaf!r}, which cannot be divided "
                "among replicas. Call `batch` on the dataset first."
            )
    if (own := sharding.own_batches(dataset, count, group)) is not None:
        return _in_steps([own], count, group)
    places = range(group.rank * count, (group.rank + 1) * count)
    return _in_steps([_split(dataset, places, replicas)], 1, group)


def from_function(
    function: Callable[[InputContext], Any],
    worker: InputContext,
    count: int,
    group: Group,
    options: Any,
) -> DistributedDataset:
    """Each element of the function's dataset goes to the next of `count` local replicas."""
    contexts = [worker]
    if _is_per_replica(options):
        pipelines, first = worker.num_input_pipelines * count, worker.input_pipeline_id * count
        total = worker.num_replicas_in_sync
        contexts = [InputContext(pipelines, first + index, total) for index in range(count)]
    made = [_require_dataset(function(each), "What `dataset_fn` returns") for each in contexts]
    return _in_steps(made, count, group)
