"""Values that differ from worker to worker."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import numpy as np

from tensorbrook._src.core import context, dtypes, nest
from tensorbrook._src.core.facts import HandleData, Opaque
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import EagerTensor, Tensor
from tensorbrook._src.data.dataset import DatasetV2
from tensorbrook._src.data.iterators import IteratorSpec, OwnedIterator
from tensorbrook._src.data.plans import Plan
from tensorbrook._src.data.running import Pass
from tensorbrook._src.distribute.cluster.store import Handle
from tensorbrook._src.distribute.cluster.tasks import Task
from tensorbrook._src.distribute.values import DistributedDataset
from tensorbrook._src.ops.variable_cell import VariableCell


class _Building(threading.local):
    # The worker whose dataset this thread is making.
    index: int | None = None


building = _Building()


class PerWorkerValues:
    """An argument of a scheduled function, of which each worker gets the value at its index."""

    def __init__(self, values: Iterable[Any]) -> None:
        self._values = tuple(values)


class PerWorkerResource(Opaque):
    """Stands for a resource that each worker gets when it first needs it, and after a restart."""

    def __init__(
        self,
        source: Callable[[int], Any],
        make: Callable[[Any], Opaque] | None = None,
        contents: HandleData | None = None,
    ) -> None:
        self._source, self._make, self._contents = source, make, contents

    @property
    def handle_data(self) -> HandleData | None:
        return self._contents

    def on(self, task: Task, index: int) -> Handle:
        return task.place(self, lambda: self._source(index), self._make)


def _index_cell(index: int) -> VariableCell:
    return VariableCell(np.array(index, np.int64), (), dtypes.int64)


_INDEX = PerWorkerResource(_index_cell, contents=HandleData((), dtypes.int64))
_INDEX_HANDLE = EagerTensor(_INDEX, dtypes.resource)


def experimental_get_current_worker_index() -> Tensor:
    """The index of the worker that runs a scheduled function, or for which a dataset is made."""
    if building.index is not None:
        return EagerTensor(np.array(building.index, np.int64), dtypes.int64)
    if context.local.state.handler is None:
        raise RuntimeError("Only a scheduled function or a per-worker dataset has a worker index.")
    return ops.ReadVariableOp(_INDEX_HANDLE, dtype=dtypes.int64)


def _started(plan: Plan) -> Pass:
    iterator = Pass()
    iterator.start(plan)
    return iterator


class _PerWorkerIterator(OwnedIterator, PerWorkerValues):
    def _refuse(self) -> NoReturn:
        raise NotImplementedError(
            "Only workers can take elements from a per-worker iterator. Pass it to a function "
            "that `ClusterCoordinator.schedule` runs."
        )

    def get_next(self) -> Any:
        return super().get_next() if context.local.state.handler else self._refuse()

    def get_next_as_optional(self) -> Any:
        return super().get_next_as_optional() if context.local.state.handler else self._refuse()

    __next__ = next = get_next

    def _eager_pass(self) -> Pass:
        self._refuse()


class PerWorkerDataset:
    """`make` is called here, once for each worker, and that worker runs what it gives."""

    def __init__(self, make: Callable[[], Any], indices: Iterable[int]) -> None:
        self._make = make
        self._datasets: dict[int, Any] = {}
        self._lock = threading.Lock()
        first, *_ = map(self._dataset, indices)
        self.element_spec = first.element_spec

    def _dataset(self, index: int) -> Any:
        with self._lock:
            if index not in self._datasets:
                building.index = index
                try:
                    dataset = self._make()
                finally:
                    building.index = None
                if not isinstance(dataset, DatasetV2 | DistributedDataset):
                    raise TypeError(f"`dataset_fn` must give a dataset, not {dataset!r}.")
                self._datasets[index] = dataset
            return self._datasets[index]

    def _plan(self, index: int) -> Any:
        return nest.flatten(self._dataset(index), expand_composites=True)[0]._value

    def __iter__(self) -> OwnedIterator:
        if context.local.state.handler is not None:
            raise RuntimeError("A per-worker dataset can be iterated over only in eager mode.")
        handle = EagerTensor(PerWorkerResource(self._plan, _started), dtypes.resource)
        return _PerWorkerIterator(handle, IteratorSpec(self.element_spec))
