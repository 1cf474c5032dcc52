"""tf.distribute.MirroredStrategy, whose workings also serve several workers."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Sequence
from typing import Any

from tensorbrook._src.core import context
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.indexed_slices import IndexedSlices
from tensorbrook._src.core.tensor import static_value
from tensorbrook._src.devices import catalog, placement
from tensorbrook._src.devices.all_reduce import all_reduce, can_all_reduce
from tensorbrook._src.devices.base import Device, HostDevice
from tensorbrook._src.distribute import collective_ops, modes, reductions, replicas
from tensorbrook._src.distribute.group import ALONE, Group
from tensorbrook._src.distribute.local import LocalExtended, computing_on, device_called
from tensorbrook._src.distribute.options import CommunicationOptions, ReduceOp
from tensorbrook._src.distribute.reductions import ReductionToOneDevice
from tensorbrook._src.distribute.scopes import strategy_scope
from tensorbrook._src.distribute.strategy import AnyFunction, Keywords, Scope, Strategy
from tensorbrook._src.distribute.values import DistributedValues, Mirrored, regroup, select
from tensorbrook._src.distribute.variables import (
    DistributedVariable,
    MirroredVariable,
    SyncOnReadVariable,
)
from tensorbrook._src.graph.graph import current_graph
from tensorbrook._src.library.arrays.joining import concat
from tensorbrook._src.library.arrays.shaping import identity
from tensorbrook._src.state.creation import VariableAggregation, VariableSynchronization
from tensorbrook._src.state.name_scope import name_scope
from tensorbrook._src.tracing.function import Function, functions_run_eagerly
from tensorbrook._src.tracing.types import PolymorphicFunction


def gpus_or(cpus: Sequence[Device]) -> list[str]:
    return [device.name for device in catalog.logical_devices("GPU") or cpus]


class MirroredExtended(LocalExtended):
    def __init__(
        self,
        strategy: Strategy,
        devices: Sequence[Any],
        reduction: ReductionToOneDevice | None = None,
        group: Group = ALONE,
        options: CommunicationOptions | None = None,
    ) -> None:
        super().__init__(strategy, devices, group)
        if not devices or len(set(self._devices)) < len(devices):
            raise ValueError(f"`devices` must name one or more different devices: {devices!r}.")
        self._reduction = reduction or reductions.NcclAllReduce()
        self._options = options or CommunicationOptions()
        self._lifted: weakref.WeakKeyDictionary[Any, Function] = weakref.WeakKeyDictionary()

    def _scope(self) -> Scope:
        return strategy_scope(self._strategy, self._create_variable)

    def _create_variable(self, next_creator: AnyFunction, **arguments: Any) -> Any:
        distribution = context.local.state.distribution
        if distribution is None or distribution.strategy is not self._strategy:
            return next_creator(**arguments)
        return self._create_distributed(next_creator, arguments)

    def _create_distributed(self, next_creator: AnyFunction, given: Keywords) -> Any:
        arguments = dict(given)
        synchronization = VariableSynchronization(arguments["synchronization"] or 0)
        if synchronization is VariableSynchronization.NONE:
            raise ValueError("A distributed variable must be synchronized on write or on read.")
        if synchronization is VariableSynchronization.AUTO:
            arguments["synchronization"] = VariableSynchronization.ON_WRITE
        first = self._create_copy(self._devices[0], next_creator, arguments)
        with context.scoped(handler=None, recorders=()), name_scope(""):
            if self._group.size > 1:
                first.assign(collective_ops.broadcast([first.read_value()], self._options)[0])
            arguments["initial_value"] = first.read_value()
            others = [
                self._create_copy(
                    device, next_creator, arguments | {"name": f"{first.name[:-2]}/replica_{index}"}
                )
                for index, device in enumerate(self._devices[1:], 1)
            ]
        is_local = synchronization is VariableSynchronization.ON_READ
        kind = SyncOnReadVariable if is_local else MirroredVariable
        return kind(self._strategy, [first, *others])

    @staticmethod
    def _create_copy(device_name: str, create: AnyFunction, arguments: Keywords) -> Any:
        device = device_called(device_name)
        if not isinstance(device, HostDevice):
            with placement.device(device.name):
                return create(**arguments)
        with context.scoped(placer=None):
            copy = create(**arguments)
        copy._nominal_device = device.name
        return copy

    def _call_for_each_replica(self, fn: AnyFunction, args: Sequence[Any], kwargs: Keywords) -> Any:
        if len(self._devices) == 1:
            return super()._call_for_each_replica(fn, args, kwargs)
        if isinstance(fn, PolymorphicFunction) and not functions_run_eagerly():
            function = getattr(fn, "_method", fn)
            if isinstance(function, Function):
                return self._lift(function)(args, kwargs)
        return replicas.run_replicas(self._replicas, fn, args, kwargs)

    def _lift(self, function: Function) -> Function:
        """Replicas cannot meet inside a tf.function of their own, so all are traced into one."""
        if function not in self._lifted:
            original = weakref.proxy(function)

            def run(args: Sequence[Any], kwargs: Keywords) -> Any:
                return self._strategy.run(original.python_function, args, kwargs)

            run.__name__ = function.name
            self._lifted[function] = Function(run, None, *function._options[1:])
        return self._lifted[function]

    def _merge_call(self, fn: AnyFunction, args: Sequence[Any], kwargs: Keywords) -> Any:
        if len(self._devices) == 1:
            return super()._merge_call(fn, args, kwargs)
        return replicas.merge_call(fn, args, kwargs)

    def _parts(self, value: Any) -> tuple[Any, ...]:
        """What each local replica has of a value."""
        is_spread = isinstance(value, DistributedValues)
        return value.values if is_spread else (value,) * len(self._devices)

    def _reduce_to(self, reduce_op: ReduceOp, value: Any, destinations: Any, options: Any) -> Any:
        return self._reduce_all(reduce_op, [(value, destinations)], options)[0]

    def _reduce_all(
        self, reduce_op: ReduceOp, pairs: Sequence[tuple[Any, Any]], options: Any
    ) -> list[Any]:
        is_sum, device = reduce_op is ReduceOp.SUM, self._reduction.reduce_to_device
        for value, _ in pairs if is_sum and len(self._devices) > 1 else ():
            if not isinstance(value, DistributedValues):
                raise ValueError(
                    f"{value!r} is one value for all replicas, so it has no sum over them. "
                    "Reduce what `Strategy.run` returned."
                )
        rows = [self._parts(value) for value, _ in pairs]
        stays = self._group.size == 1 and self._reduction.uses_nccl
        if stays and pairs and can_all_reduce(self._devices, [t for row in rows for t in row]):
            totals = all_reduce(self._devices, rows)
            return [
                self._settled(is_sum, row, to) for row, (_, to) in zip(totals, pairs, strict=True)
            ]
        accumulate = self._reduction.accumulation_fn
        with contextlib.nullcontext() if device is None else computing_on(device):
            sums = [reductions.local_sum(row, accumulate) for row in rows]
        if self._group.size > 1:
            sums = reductions.sums_over_workers(sums, self._options.merge(options))
        if not is_sum and self._num_replicas_in_sync > 1:
            sums = [total / self._num_replicas_in_sync for total in sums]
        return [self._sent(total, to) for total, (_, to) in zip(sums, pairs, strict=True)]

    def _settled(self, is_sum: bool, totals: Sequence[Any], destinations: Any) -> Any:
        """As `_sent`, for a sum that each device already has."""
        results = list(totals)
        for index, device in () if is_sum else enumerate(self._devices):
            with computing_on(device):
                results[index] /= len(results)
        if isinstance(destinations, DistributedValues):
            return regroup(results, Mirrored)
        return self._sent(results[0], destinations)

    def _sent(self, value: Any, destinations: Any) -> Any:
        if destinations is None:
            return value
        if isinstance(destinations, DistributedValues):
            return regroup([self._copied(value, device) for device in self._devices], Mirrored)
        name = (
            destinations if isinstance(destinations, str) else getattr(destinations, "device", "")
        )
        return self._copied(value, name) if name else value

    @staticmethod
    def _copied(value: Any, device: str) -> Any:
        with computing_on(device):
            return identity(value)

    def _aggregate(self, aggregation: VariableAggregation, values: Any) -> Any:
        """The one value that a variable makes of those of all replicas."""
        if aggregation is not VariableAggregation.ONLY_FIRST_REPLICA:
            return self._reduce_to(ReduceOp(aggregation.name), values, None, None)
        first = self._parts(values)[0]
        if self._group.size == 1:
            return first
        if isinstance(first, IndexedSlices):
            parts = collective_ops.broadcast([first.values, first.indices], self._options)
            return IndexedSlices(parts[0], parts[1], first.dense_shape)
        # A constant of the program, like the step of a counter, is the same on every worker.
        if current_graph() is not None and static_value(first) is not None:
            return first
        return collective_ops.broadcast([first], self._options)[0]

    def _gather(self, value: Any, axis: Any, options: Any) -> Any:
        parts = self._parts(value) if isinstance(value, DistributedValues) else (value,)
        if any(isinstance(part, IndexedSlices) for part in parts):
            raise NotImplementedError("IndexedSlices cannot be gathered. Make tensors of them.")
        joined = concat(list(map(convert, parts)), axis)
        if self._group.size == 1:
            return joined
        return collective_ops.all_gather([joined], axis, self._options.merge(options))[0]

    def _update(self, var: Any, fn: AnyFunction, args: Sequence[Any], kwargs: Keywords) -> Any:
        if not isinstance(var, DistributedVariable) or not self.variable_created_in_scope(var):
            raise ValueError(
                f"`update` needs a variable from the scope of {self._strategy!r}, but "
                f"{getattr(var, 'name', var)!r} is not one."
            )
        if (graph := current_graph()) is not None:
            graph.variable_accessed(var)
        results = []
        for index, (copy, device) in enumerate(zip(var.values, self._devices, strict=True)):
            with modes.entered(self._strategy, None, index), computing_on(device):
                results.append(fn(copy, *select(index, args), **select(index, kwargs)))
        return regroup(results, Mirrored)


class MirroredStrategy(Strategy):
    """Keeps a copy of each variable on each of `devices`, and runs a replica on each.

    By default they are all GPUs, or else all logical CPUs.
    """

    def __init__(self, devices: Any = None, cross_device_ops: Any = None) -> None:
        if not isinstance(cross_device_ops, ReductionToOneDevice | None):
            raise TypeError(
                "`cross_device_ops` must be a ReductionToOneDevice, a NcclAllReduce or a "
                f"HierarchicalCopyAllReduce, not {cross_device_ops!r}."
            )
        chosen = list(devices) if devices else gpus_or(catalog.logical_devices("CPU"))
        super().__init__(MirroredExtended(self, chosen, cross_device_ops))
