"""Variables that have a copy for each replica.

Under `Strategy.run` and `StrategyExtended.update` such a variable stands for one of its copies.
Anywhere else it stands for all of them.
"""

from __future__ import annotations

import copy as copying
import functools
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tensorbrook._src.core import context
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.indexed_slices import IndexedSlices
from tensorbrook._src.core.op import Op
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.distribute import modes
from tensorbrook._src.distribute.values import DistributedValues, PerReplica, select
from tensorbrook._src.graph.graph import current_graph
from tensorbrook._src.library.arrays.indexing import gather, gather_nd
from tensorbrook._src.library.arrays.shaping import identity
from tensorbrook._src.library.math.casting import cast
from tensorbrook._src.state.creation import VariableAggregation
from tensorbrook._src.state.variable import VALUE_KEY, Variable

# Changes one copy by a value.
Write = Callable[[Variable, Any], Any]


def _assign(copy: Variable, value: Any) -> Any:
    return copy.assign(value)


class DistributedVariable(DistributedValues, Variable):
    _values: tuple[Variable, ...]

    def __init__(self, strategy: Any, copies: Sequence[Variable]) -> None:
        vars(self).update({k: v for k, v in vars(copies[0]).items() if k != "_handle"})
        self._distribute_strategy, self._values = strategy, tuple(copies)
        self._identify()
        for each in copies:
            vars(each)["_distributed_container"] = weakref.ref(self)

    def __tf_tensor__(self, dtype: DType | None = None, name: str | None = None) -> Tensor:
        context.variable_accessed(self)
        return super().__tf_tensor__()

    def _own_copy(self) -> int | None:
        distribution = context.local.state.distribution
        if distribution is context.EXPORTING:
            return None if current_graph() is None else 0
        if distribution is None or distribution.strategy is not self._distribute_strategy:
            return None
        return distribution.copy

    @property
    def _handle(self) -> Tensor:  # type: ignore[override]
        return self._values[self._own_copy() or 0].handle

    @property
    def device(self) -> str:
        return self._values[self._own_copy() or 0].device

    @property
    def distribute_strategy(self) -> Any:
        return self._distribute_strategy

    def _copies_in_use(self) -> tuple[Variable, ...]:
        index = self._own_copy()
        return self._values if index is None else self._values[index : index + 1]

    def _write(self, write: Write, value: Any, read_value: bool = True) -> Any:
        if (graph := current_graph()) is not None:
            graph.variable_accessed(self)
        index, mode = self._own_copy(), modes.local.mode
        if index is None:
            if isinstance(value, PerReplica):
                raise ValueError(
                    f"Variable {self.name!r} cannot take a PerReplica value. Reduce that first."
                )
            self._write_all(write, value)
        elif mode and mode.replica and context.local.state.distribution is not context.EXPORTING:
            self._write_in_replica(write, select(index, value), index)
        else:
            self._write_copy(write, select(index, value), index)
        return self if read_value else None

    def _write_copy(self, write: Write, value: Any, index: int) -> None:
        write(self._values[index], value)

    _write_in_replica = _write_copy

    def _write_all(self, write: Write, value: Any) -> None:
        if not isinstance(value, DistributedValues | IndexedSlices) or isinstance(value, Variable):
            value = convert(value, self._dtype)
        for index in range(len(self._values)):
            self._write_copy(write, select(index, value), index)

    def assign(
        self, value: Any, use_locking: Any = False, name: str | None = None, read_value: bool = True
    ) -> Any:
        return self._write(_assign, value, read_value)

    def _combine(self, function: Any, kind: str, delta: Any, read_value: bool) -> Any:
        return self._write(lambda v, x: v._combine(function, kind, x, False), delta, read_value)

    def _update(self, op: Op, *arguments: Any, read_value: bool = True, **attrs: Any) -> Any:
        *indices, values = arguments
        if op.name in ("ResourceScatterAdd", "ResourceScatterSub"):
            slices = IndexedSlices(convert(values, self._dtype), indices[0])
            return self._write(lambda v, x: v._update(op, x.indices, x.values), slices, read_value)
        self._require_no_aggregation(op)
        return self._write(lambda v, x: v._update(op, *indices, x, **attrs), values, read_value)

    def _require_no_aggregation(self, op: Op) -> None:
        """Refuses an update whose indices would have to be combined across replicas."""

    def count_up_to(self, limit: int) -> Tensor:
        first, *_ = (each.count_up_to(limit) for each in self._copies_in_use())
        return first

    def _restore_from_tensors(self, restored_tensors: Mapping[str, Any]) -> Any:
        """A variable that a replica creates is restored at once, for all of them."""
        if current_graph() is not None:
            return self.assign(restored_tensors[VALUE_KEY])
        return self._write_all(_assign, restored_tensors[VALUE_KEY])

    def __deepcopy__(self, memo: dict[int, Any]) -> DistributedVariable:
        containers = {id(vars(each)["_distributed_container"]): None for each in self._values}
        copies = copying.deepcopy(self._values, containers)
        return type(self)(self._distribute_strategy, copies)

    def __reduce__(self) -> tuple[Any, ...]:
        """It is unpickled as a plain variable."""
        with context.scoped(handler=None, recorders=(), distribution=None):
            value = self.read_value()
        make = functools.partial(
            Variable,
            name=self._shared_name,
            synchronization=self._synchronization,
            aggregation=self._aggregation,
            shape=self.shape,
        )
        return make, (value, self._trainable)


class MirroredVariable(DistributedVariable):
    """Its copies stay equal: what replicas write is aggregated, and all copies take that."""

    def _is_aggregating(self) -> bool:
        return self._aggregation is not VariableAggregation.NONE

    def _require_no_aggregation(self, op: Op) -> None:
        mode, first_only = modes.local.mode, VariableAggregation.ONLY_FIRST_REPLICA
        is_replica = mode is not None and mode.replica is not None
        if is_replica and self._is_aggregating() and self._aggregation is not first_only:
            raise NotImplementedError(
                f"Replicas cannot apply {op.name} to {self.name!r}, whose aggregation is "
                f"{self._aggregation.name}. It must be NONE or ONLY_FIRST_REPLICA."
            )

    def _write_in_replica(self, write: Write, value: Any, index: int) -> None:
        strategy, aggregation = self._distribute_strategy, self._aggregation
        if not self._is_aggregating() or strategy.num_replicas_in_sync == 1:
            self._write_copy(write, value, index)
            return
        if aggregation is VariableAggregation.MEAN and self._dtype.is_integer:
            raise ValueError(
                f"Replicas cannot update {self.name!r}: it holds integers, so their MEAN may not "
                "fit it. Use the aggregation SUM or ONLY_FIRST_REPLICA."
            )

        def merge(strategy: Any, values: Any) -> None:
            self._write_all(write, strategy.extended._aggregate(aggregation, values))

        own = value if isinstance(value, IndexedSlices) else convert(value, self._dtype)
        strategy.extended._merge_call(merge, (identity(own),), {})


class AggregatingVariable(MirroredVariable):
    """All its copies are one variable, so what replicas write must be aggregated."""

    def _write_in_replica(self, write: Write, value: Any, index: int) -> None:
        if not self._is_aggregating():
            raise ValueError(
                f"Replicas share {self.name!r}, so they can update it only if it has an "
                "`aggregation`, such as tf.VariableAggregation.SUM."
            )
        super()._write_in_replica(write, value, index)

    def _write_all(self, write: Write, value: Any) -> None:
        self._write_copy(write, select(0, value), 0)

    def _copies_in_use(self) -> tuple[Variable, ...]:
        return self._values[:1]


class SyncOnReadVariable(DistributedVariable):
    """Each replica writes its own copy, and a read from outside aggregates them."""

    def __tf_tensor__(self, dtype: DType | None = None, name: str | None = None) -> Tensor:
        if self._own_copy() is not None:
            return super().__tf_tensor__()
        if self._aggregation is VariableAggregation.NONE:
            raise ValueError(
                f"Variable {self.name!r} is synchronized on read and has no aggregation, so only "
                "a replica can read it."
            )
        context.variable_accessed(self)
        values = PerReplica(each.read_value() for each in self._values)
        result = self._distribute_strategy.extended._aggregate(self._aggregation, values)
        return convert(cast(result, self._dtype))

    def sparse_read(self, indices: Any, name: str | None = None) -> Tensor:
        if self._own_copy() is None:
            return gather(self.read_value(), indices)
        return super().sparse_read(indices)

    def gather_nd(self, indices: Any, name: str | None = None) -> Tensor:
        if self._own_copy() is None:
            return gather_nd(self.read_value(), indices)
        return super().gather_nd(indices)

    def _write_all(self, write: Write, value: Any) -> None:
        extended = self._distribute_strategy.extended
        count = extended._num_replicas_in_sync
        if self._aggregation is not VariableAggregation.SUM or count == 1:
            super()._write_all(write, value)
            return
        if write is not _assign:
            raise ValueError(
                f"Variable {self.name!r} is the sum of its copies, so outside `Strategy.run` it "
                "can only be assigned a whole new value."
            )
        total = convert(value, self._dtype)
        for index, replica in enumerate(extended._replicas):
            # The shares of an integer must still add up to it.
            is_whole = self._dtype.is_integer
            share = (total + replica._replica_id) // count if is_whole else total / count
            self._write_copy(write, share, index)
