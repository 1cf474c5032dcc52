"""What strategies share whose replicas compute on devices of this process."""

from __future__ import annotations

import abc
import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook._src.core import nest
from tensorbrook._src.devices import catalog, placement
from tensorbrook._src.devices.base import FIRST_CPU, Device, HostDevice
from tensorbrook._src.distribute import inputs, modes
from tensorbrook._src.distribute.group import ALONE, Group
from tensorbrook._src.distribute.options import InputContext, ValueContext
from tensorbrook._src.distribute.strategy import (
    AnyFunction,
    Keywords,
    ReplicaContext,
    Scope,
    Strategy,
    StrategyExtended,
)
from tensorbrook._src.distribute.values import PerReplica, select
from tensorbrook._src.graph.graph import current_graph


def canonical_name(name: Any) -> str:
    """A device's full name, with the parts that `name` leaves open taken from the first CPU's."""
    return FIRST_CPU.spec.make_merged_spec(placement.as_spec(name)).to_string()


def device_called(name: str) -> Device:
    return catalog.resolve(placement.as_spec(name)) or FIRST_CPU


def computing_on(name: str) -> Scope:
    """Logical CPUs share their threads, so a trace gains nothing by being divided among them."""
    if current_graph() is not None and isinstance(device_called(name), HostDevice):
        return contextlib.nullcontext()
    return placement.device(name)


class LocalExtended(StrategyExtended):
    """One replica on each of `devices`, in each process of `group`."""

    def __init__(self, strategy: Strategy, devices: Sequence[Any], group: Group = ALONE) -> None:
        super().__init__(strategy)
        self._devices, self._group = tuple(map(canonical_name, devices)), group
        first = group.rank * len(devices)
        self._replicas = [ReplicaContext(strategy, first + i) for i in range(len(devices))]

    @property
    def _num_replicas_in_sync(self) -> int:
        return len(self._devices) * self._group.size

    @property
    def worker_devices(self) -> tuple[str, ...]:
        return self._devices

    @property
    def parameter_devices(self) -> tuple[str, ...]:
        return self._devices

    @property
    def should_checkpoint(self) -> bool:
        """Whether this process is the chief."""
        return self._group.rank == 0

    should_save_summary = should_checkpoint

    def _in_multi_worker_mode(self) -> bool:
        return self._group.size > 1

    @abc.abstractmethod
    def _create_variable(self, next_creator: AnyFunction, **arguments: Any) -> Any: ...

    def _call_for_each_replica(self, fn: AnyFunction, args: Sequence[Any], kwargs: Keywords) -> Any:
        """For one local replica, which needs no thread."""
        with modes.entered(self._strategy, self._replicas[0], 0), computing_on(self._devices[0]):
            return fn(*select(0, args), **select(0, kwargs))

    def _merge_call(self, fn: AnyFunction, args: Sequence[Any], kwargs: Keywords) -> Any:
        with modes.entered(self._strategy, None):
            result = fn(self._strategy, *args, **kwargs)
        return select(0, result)

    def _input_context(self) -> InputContext:
        return InputContext(self._group.size, self._group.rank, self._num_replicas_in_sync)

    def _distribute_dataset(self, dataset: Any, options: Any) -> Any:
        return inputs.divided(dataset, len(self._devices), self._group, options)

    def _datasets_from_function(self, fn: Callable[[InputContext], Any], options: Any) -> Any:
        context = self._input_context()
        return inputs.from_function(fn, context, len(self._devices), self._group, options)

    def _values_from_function(self, fn: Callable[[ValueContext], Any]) -> Any:
        count = self._num_replicas_in_sync
        values = [fn(ValueContext(replica._replica_id, count)) for replica in self._replicas]
        if count == 1:
            return values[0]
        return nest.map_structure(lambda *leaves: PerReplica(leaves), *values)

    def variable_created_in_scope(self, v: Any) -> bool:
        return getattr(v, "_distribute_strategy", None) is self._strategy

    def colocate_vars_with(self, colocate_with_variable: Any) -> Scope:
        if not self.variable_created_in_scope(colocate_with_variable):
            raise ValueError(
                f"`colocate_vars_with` needs a variable from the scope of {self._strategy!r}, but "
                f"{getattr(colocate_with_variable, 'name', colocate_with_variable)!r} is not one. "
                "Create the model and its optimizer in the same scope."
            )
        return self._scope()
