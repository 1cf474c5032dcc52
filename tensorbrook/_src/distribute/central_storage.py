"""tf.distribute.experimental.CentralStorageStrategy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tensorbrook._src.core import context
from tensorbrook._src.devices.base import FIRST_CPU
from tensorbrook._src.distribute import modes
from tensorbrook._src.distribute.local import canonical_name, computing_on
from tensorbrook._src.distribute.mirrored import MirroredExtended, gpus_or
from tensorbrook._src.distribute.reductions import ReductionToOneDevice
from tensorbrook._src.distribute.strategy import AnyFunction, Keywords, Strategy
from tensorbrook._src.distribute.values import select
from tensorbrook._src.distribute.variables import AggregatingVariable, SyncOnReadVariable
from tensorbrook._src.state.creation import VariableSynchronization


class CentralStorageExtended(MirroredExtended):
    """Its replicas run as mirrored ones do, but share one copy of each variable."""

    def __init__(self, strategy: Strategy, devices: Sequence[Any], storage: Any) -> None:
        self._storage = canonical_name(storage)
        super().__init__(strategy, devices, ReductionToOneDevice(self._storage))

    @property
    def parameter_devices(self) -> tuple[str, ...]:
        return (self._storage,)

    def _create_distributed(self, next_creator: AnyFunction, given: Keywords) -> Any:
        # Keras's metrics do `v.assign(v + x)`, whose sum would count a shared v for each replica.
        if given["synchronization"] is VariableSynchronization.ON_READ and len(self._devices) > 1:
            return super()._create_distributed(next_creator, given)
        stored = self._create_copy(self._storage, next_creator, given)
        if len(self._devices) > 1:
            return AggregatingVariable(self._strategy, [stored] * len(self._devices))
        stored._distribute_strategy = self._strategy
        return stored

    def _update(self, var: Any, fn: AnyFunction, args: Sequence[Any], kwargs: Keywords) -> Any:
        if isinstance(var, SyncOnReadVariable):
            return super()._update(var, fn, args, kwargs)
        context.variable_accessed(var)
        stored = var.values[0] if isinstance(var, AggregatingVariable) else var
        with modes.entered(self._strategy, None, 0), computing_on(self._storage):
            return fn(stored, *select(0, args), **select(0, kwargs))


class CentralStorageStrategy(Strategy):
    """Runs a replica on each of `compute_devices`, and keeps variables on `parameter_device`.

    By default it computes on all GPUs, or else on the CPU. Variables go with a single replica, and
    to the CPU if there are several.
    """

    def __init__(self, compute_devices: Any = None, parameter_device: Any = None) -> None:
        devices = list(compute_devices) if compute_devices else gpus_or([FIRST_CPU])
        storage = parameter_device or (devices[0] if len(devices) == 1 else FIRST_CPU.name)
        super().__init__(CentralStorageExtended(self, devices, storage))
