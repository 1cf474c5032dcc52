"""What all strategies share.

The classes here check arguments and modes, and leave the rest to the abstract methods of
`StrategyExtended`. A new strategy subclasses that, and gives an instance to `Strategy.__init__`.
"""

from __future__ import annotations

import abc
import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tensorbrook._src.autodiff.custom_gradient import custom_gradient
from tensorbrook._src.core import context, nest
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.indexed_slices import IndexedSlices
from tensorbrook._src.distribute import modes
from tensorbrook._src.distribute.options import InputContext, ReduceOp, ValueContext, as_reduce_op
from tensorbrook._src.distribute.values import DistributedValues
from tensorbrook._src.graph.graph import current_graph
from tensorbrook._src.library.arrays.joining import split
from tensorbrook._src.library.arrays.shaping import identity, shape
from tensorbrook._src.library.math.casting import cast
from tensorbrook._src.library.math.reductions import reduce_sum
from tensorbrook._src.ops import building

AnyFunction = Callable[..., Any]
Keywords = Mapping[str, Any]
Scope = contextlib.AbstractContextManager[Any]


def _as_traced(function: AnyFunction) -> AnyFunction:
    """`function` after AutoGraph, if its caller is under AutoGraph."""
    graph = current_graph()
    return function if graph is None else graph.convert_callable(function)


class StrategyExtended(abc.ABC):
    """A strategy's workings, and the part of its interface that optimizers and libraries use."""

    _is_default = False

    def __init__(self, container_strategy: Strategy) -> None:
        self._strategy = container_strategy

    @property
    @abc.abstractmethod
    def _num_replicas_in_sync(self) -> int: ...

    @property
    @abc.abstractmethod
    def worker_devices(self) -> tuple[str, ...]:
        """The devices that this process's replicas compute on."""

    @property
    @abc.abstractmethod
    def parameter_devices(self) -> tuple[str, ...]:
        """The devices that hold variables."""

    @abc.abstractmethod
    def _scope(self) -> Scope:
        """Enters cross-replica mode, and has new variables made as this strategy needs them."""

    @abc.abstractmethod
    def _call_for_each_replica(self, fn: AnyFunction, args: Sequence[Any], kwargs: Keywords) -> Any:
        """Calls `fn` in each replica's context with its part of the arguments, and regroups."""

    @abc.abstractmethod
    def _merge_call(self, fn: AnyFunction, args: Sequence[Any], kwargs: Keywords) -> Any:
        """Waits for every replica to get here, and calls `fn` once, in cross-replica mode."""

    @abc.abstractmethod
    def _reduce_to(self, reduce_op: ReduceOp, value: Any, destinations: Any, options: Any) -> Any:
        """The replicas' values combined, on the devices of `destinations`, or here for None."""

    @abc.abstractmethod
    def _gather(self, value: Any, axis: Any, options: Any) -> Any:
        """The replicas' values joined along `axis`."""

    @abc.abstractmethod
    def _update(self, var: Any, fn: AnyFunction, args: Sequence[Any], kwargs: Keywords) -> Any:
        """Calls `fn` on each copy of a variable, and regroups."""

    @abc.abstractmethod
    def _distribute_dataset(self, dataset: Any, options: Any) -> Any: ...

    @abc.abstractmethod
    def _datasets_from_function(self, fn: Callable[[InputContext], Any], options: Any) -> Any: ...

    @abc.abstractmethod
    def _values_from_function(self, fn: Callable[[ValueContext], Any]) -> Any: ...

    @abc.abstractmethod
    def colocate_vars_with(self, colocate_with_variable: Any) -> Scope:
        """Variables made in the `with` block go on the devices of this one."""

    @abc.abstractmethod
    def variable_created_in_scope(self, v: Any) -> bool:
        """Whether the variable was made under this strategy."""

    def _reduce_all(
        self, reduce_op: ReduceOp, pairs: Sequence[tuple[Any, Any]], options: Any
    ) -> list[Any]:
        """`_reduce_to` for each pair of a value and its destinations."""
        return [self._reduce_to(reduce_op, value, to, options) for value, to in pairs]

    def _in_multi_worker_mode(self) -> bool:
        return False

    def _use_merge_call(self) -> bool:
        """Whether replicas must meet in a `merge_call` to update variables."""
        return True

    @property
    def experimental_require_static_shapes(self) -> bool:
        return False

    def value_container(self, value: Any) -> Any:
        """The distributed variable that `value` is a copy of, or else `value`."""
        container = getattr(value, "_distributed_container", None)
        return value if container is None else container()

    def reduce_to(self, reduce_op: Any, value: Any, destinations: Any, options: Any = None) -> Any:
        """The sum or mean of the replicas' values, on the devices of `destinations`."""
        modes.require_cross_replica(self._strategy, "reduce_to")
        return self._reduce_to(as_reduce_op(reduce_op), value, destinations, options)

    def batch_reduce_to(
        self, reduce_op: Any, value_destination_pairs: Any, options: Any = None
    ) -> list[Any]:
        """`reduce_to` for each pair."""
        modes.require_cross_replica(self._strategy, "batch_reduce_to")
        return self._reduce_all(as_reduce_op(reduce_op), list(value_destination_pairs), options)

    def call_for_each_replica(
        self, fn: AnyFunction, args: Sequence[Any] = (), kwargs: Keywords | None = None
    ) -> Any:
        """An older spelling of `Strategy.run`."""
        return self._strategy.run(fn, args, kwargs)

    def update(
        self,
        var: Any,
        fn: AnyFunction,
        args: Sequence[Any] = (),
        kwargs: Keywords | None = None,
        group: bool = True,
    ) -> Any:
        """Calls `fn(copy, *args, **kwargs)` for each copy of a variable.

        Without `group`, each leaf of the result is a tuple with an item for each copy.
        """
        result = self._update(var, _as_traced(fn), args, kwargs or {})
        if group:
            return result
        return nest.map_structure(self._strategy.experimental_local_results, result)


class Strategy:
    """Says where variables live, and how a step is shared among replicas."""

    def __init__(self, extended: StrategyExtended) -> None:
        self._extended = extended

    @property
    def extended(self) -> StrategyExtended:
        return self._extended

    @property
    def num_replicas_in_sync(self) -> int:
        return self._extended._num_replicas_in_sync

    @property
    def cluster_resolver(self) -> Any:
        """What describes the cluster; None for a strategy within one process."""
        return None

    def __deepcopy__(self, memo: Any) -> Strategy:
        """A copy of what refers to a strategy, such as an optimizer, shares it."""
        return self

    def scope(self) -> Scope:
        """Makes this the current strategy, for a `with` block that creates variables."""
        return self._extended._scope()

    def run(
        self,
        fn: AnyFunction,
        args: Sequence[Any] = (),
        kwargs: Keywords | None = None,
        options: Any = None,
    ) -> Any:
        """Calls `fn` once for each replica, with that replica's part of the arguments."""
        if not isinstance(args, list | tuple):
            raise ValueError(f"`args` must be a list or a tuple, not {type(args).__name__}.")
        modes.require_cross_replica(self, "run")
        with self.scope():
            return self._extended._call_for_each_replica(_as_traced(fn), args, kwargs or {})

    def reduce(self, reduce_op: Any, value: Any, axis: Any) -> Any:
        """The sum or mean over replicas and, unless it is None, along `axis` of their values."""
        modes.require_cross_replica(self, "reduce")
        reduce_op = as_reduce_op(reduce_op)
        if axis is None:
            pairs = [(leaf, None) for leaf in nest.flatten(value)]
            return nest.fill(value, iter(self._extended._reduce_all(reduce_op, pairs, None)))

        # Replicas may hold batches of different sizes, so a mean of their means would be wrong.
        def sum_and_count(part: Any) -> tuple[Any, Any]:
            part, count = convert(part), building.int_vector(1)
            # Keras reduces each worker's scalar metrics along axis 0.
            if part.shape.rank == 0 and self._extended._in_multi_worker_mode():
                return part, count
            extents = shape(part)
            for each in nest.flatten(axis):
                count *= extents[each]
            return reduce_sum(part, axis), count

        total, count = self.run(sum_and_count, (value,))
        if reduce_op is ReduceOp.SUM:
            return self.reduce(ReduceOp.SUM, total, None)
        total, count = self.reduce(ReduceOp.SUM, (total, count), None)
        return total / cast(count, total.dtype)

    def gather(self, value: Any, axis: Any) -> Any:
        """The replicas' values joined along `axis`."""
        modes.require_cross_replica(self, "gather")
        return nest.map_structure(lambda leaf: self._extended._gather(leaf, axis, None), value)

    def experimental_local_results(self, value: Any) -> tuple[Any, ...]:
        """`value` as each replica in this process sees it."""
        leaves = nest.flatten(value)
        spread = [leaf for leaf in leaves if isinstance(leaf, DistributedValues)]
        if not spread:
            return (value,)
        return tuple(
            nest.fill(
                value,
                (x._values[replica] if isinstance(x, DistributedValues) else x for x in leaves),
            )
            for replica in range(len(spread[0]._values))
        )

    def experimental_distribute_dataset(self, dataset: Any, options: Any = None) -> Any:
        """A dataset whose batches are divided among the replicas."""
        return self._extended._distribute_dataset(dataset, options)

    def distribute_datasets_from_function(self, dataset_fn: Any, options: Any = None) -> Any:
        """A dataset from those that `dataset_fn` makes, given an `InputContext` for each worker."""
        return self._extended._datasets_from_function(dataset_fn, options)

    experimental_distribute_datasets_from_function = distribute_datasets_from_function

    def experimental_distribute_values_from_function(self, value_fn: Any) -> Any:
        """A value from those that `value_fn` makes, given a `ValueContext` for each replica."""
        return self._extended._values_from_function(value_fn)


class ReplicaContext:
    """What a function under `Strategy.run` knows of its replica, and how it reaches the others."""

    def __init__(self, strategy: Strategy, replica_id_in_sync_group: Any) -> None:
        self._strategy = strategy
        self._replica_id = replica_id_in_sync_group

    @property
    def strategy(self) -> Strategy:
        return self._strategy

    @property
    def num_replicas_in_sync(self) -> int:
        return self._strategy.num_replicas_in_sync

    @property
    def replica_id_in_sync_group(self) -> Any:
        return convert(self._replica_id)

    @property
    def devices(self) -> tuple[str, ...]:
        """This replica's device."""
        return (self._strategy.extended.worker_devices[modes.current_copy() or 0],)

    def merge_call(
        self, merge_fn: AnyFunction, args: Sequence[Any] = (), kwargs: Keywords | None = None
    ) -> Any:
        """Calls `merge_fn(strategy, ...)` once, on the arguments of all replicas together."""
        mode = modes.local.mode
        if mode is not None and mode.replica is not self:
            raise RuntimeError("A replica's context can be used only while that replica runs.")
        return self._strategy.extended._merge_call(_as_traced(merge_fn), args, kwargs or {})

    def all_reduce(self, reduce_op: Any, value: Any, options: Any = None) -> Any:
        """The sum or mean of `value` over all replicas, for each of them."""

        def reduce_all(strategy: Strategy, *leaves: Any) -> list[Any]:
            return strategy.extended.batch_reduce_to(reduce_op, [(x, x) for x in leaves], options)

        def backward(leaves: list[Any], grads: list[Any]) -> Any:
            return self.all_reduce(reduce_op, grads, options)

        return self._over_leaves(reduce_all, value, backward)

    def all_gather(self, value: Any, axis: Any, options: Any = None) -> Any:
        """The values of all replicas joined along `axis`, for each of them."""

        def gather_all(strategy: Strategy, *leaves: Any) -> list[Any]:
            return [strategy.extended._gather(leaf, axis, options) for leaf in leaves]

        def backward(leaves: list[Any], grads: list[Any]) -> list[Any]:
            totals = self.all_reduce(ReduceOp.SUM, list(map(convert, grads)), options)
            sizes = self.all_gather([shape(leaf)[axis][None] for leaf in leaves], 0, options)
            count = self.num_replicas_in_sync
            pairs = zip(totals, sizes, strict=True)
            return [split(total, size, axis, count)[self._replica_id] for total, size in pairs]

        return self._over_leaves(gather_all, value, backward)

    def _over_leaves(self, merge_fn: AnyFunction, value: Any, backward: AnyFunction) -> Any:
        """Tapes do not see into a `merge_call`, so `backward(leaves, grads)` stands in for it."""
        leaves = [x if isinstance(x, IndexedSlices) else convert(x) for x in nest.flatten(value)]
        if self.num_replicas_in_sync == 1:
            return nest.fill(value, iter(self.merge_call(merge_fn, leaves)))

        def forward(*inputs: Any) -> Any:
            # Replicas may hold the very same tensor, or be given one; each needs one of its own.
            merged = self.merge_call(merge_fn, list(map(identity, inputs)))
            return list(map(identity, merged)), lambda *grads: backward(leaves, list(grads))

        if any(isinstance(leaf, IndexedSlices) for leaf in leaves) or not _may_be_differentiated():
            return nest.fill(value, iter(forward(*leaves)[0]))
        return nest.fill(value, iter(custom_gradient(forward)(*leaves)))


def _may_be_differentiated() -> bool:
    """Whether a tape is recording, now or around the function that a replica is tracing."""
    return bool(context.local.state.recorders) or current_graph() is not None
