"""tf.distribute.ParameterServerStrategy."""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
import threading
from collections.abc import Iterator
from typing import Any

from tensorbrook._src.core import context, dtypes, shapes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.core.tensor import CPU_DEVICE
from tensorbrook._src.devices import placement
from tensorbrook._src.devices.base import RemoteDevice, place_of
from tensorbrook._src.distribute.cluster import connection, per_worker
from tensorbrook._src.distribute.cluster.resolvers import ClusterResolver
from tensorbrook._src.distribute.cluster.sharded import ShardedVariable
from tensorbrook._src.distribute.cluster.spec import ClusterSpec
from tensorbrook._src.distribute.one_device import OneDeviceExtended
from tensorbrook._src.distribute.options import InputContext
from tensorbrook._src.distribute.strategy import AnyFunction, Scope, Strategy
from tensorbrook._src.graph.replay import evaluate_now


def _require_usable(cluster: ClusterSpec) -> None:
    if unknown := set(cluster.jobs) - {"chief", "worker", "ps", "evaluator"}:
        raise ValueError(f"A cluster's jobs are chief, worker and ps, not {sorted(unknown)}.")
    for job in ("ps", "worker"):
        if job not in cluster.jobs or not cluster.num_tasks(job):
            raise ValueError(f"There must be at least one {job} task, unlike in {cluster!r}.")
    if "chief" in cluster.jobs and cluster.num_tasks("chief") > 1:
        raise ValueError(f"There must be at most one chief, unlike in {cluster!r}.")


def _makes_parts(initial_value: Any) -> bool:
    """Whether this is an initializer that can make one shard without making the rest."""
    with contextlib.suppress(TypeError, ValueError):
        return {"partition_shape", "partition_offset"} <= {
            *inspect.signature(initial_value).parameters
        }
    return False


class _Colocation(threading.local):
    device: str | None = None


class ParameterServerExtended(OneDeviceExtended):
    """Each step has one replica, which runs wherever the step does."""

    def __init__(self, strategy: Strategy, partitioner: Any) -> None:
        super().__init__(strategy, CPU_DEVICE)
        self._partitioner = partitioner
        self._turns = itertools.count()
        self._colocation = _Colocation()

    @property
    def parameter_devices(self) -> tuple[str, ...]:
        return tuple(device.name for device in connection.devices_of("ps").values())

    def _input_context(self) -> InputContext:
        workers, index = list(connection.devices_of("worker")), per_worker.building.index
        return InputContext(len(workers), workers.index(index) if index in workers else 0, 1)

    def colocate_vars_with(self, colocate_with_variable: Any) -> Scope:
        return self._colocated(colocate_with_variable.device)

    @contextlib.contextmanager
    def _colocated(self, device: str) -> Iterator[None]:
        before, self._colocation.device = self._colocation.device, device
        try:
            with self._scope():
                yield
        finally:
            self._colocation.device = before

    def _create_placed(self, next_creator: AnyFunction, **arguments: Any) -> Any:
        variable = next_creator(**arguments)
        variable._distribute_strategy = self._strategy
        if not isinstance(place_of(variable.handle), RemoteDevice):  # Else `tf.device` has chosen.
            servers = self.parameter_devices
            device = self._colocation.device or servers[next(self._turns) % len(servers)]
            with context.scoped(handler=None, recorders=()):
                value = variable.read_value()
                with placement.device(device):
                    variable._allocate(value)
        return variable

    def _create_variable(self, next_creator: AnyFunction, **arguments: Any) -> Any:
        initial, shape, dtype = (arguments[key] for key in ("initial_value", "shape", "dtype"))
        create = functools.partial(self._create_placed, next_creator, **arguments)
        is_resizable = shape is not None and not shapes.is_static(shapes.as_dims(shape))
        if self._partitioner is None or self._colocation.device or initial is None or is_resizable:
            return create()
        if shape is None or dtype is None or not _makes_parts(initial):
            with context.scoped(recorders=()):
                whole = initial() if callable(initial) else initial
                initial = evaluate_now(convert(whole, dtype and dtypes.as_dtype(dtype)))
            shape, dtype = initial.shape.merge_with(shape), initial.dtype
        rows, *others = TensorShape(shape).as_list() or [1]
        count = min(self._shard_count(TensorShape(shape), dtypes.as_dtype(dtype)), rows or 0)
        if count <= 1:
            return create(initial_value=initial)
        name, shards, start = arguments["name"] or "Variable", [], 0
        for position in range(count):
            size = (rows - position + count - 1) // count  # type: ignore[operator]
            if callable(initial):
                offset, own = [start, *[0] * len(others)], TensorShape([size, *others])
                part = functools.partial(initial, partition_shape=own, partition_offset=offset)
            else:
                part = initial[start : start + size]
            shards.append(create(initial_value=part, shape=None, name=f"{name}/part_{position}"))
            start += size
        return ShardedVariable(shards, name)

    def _shard_count(self, shape: TensorShape, dtype: Any) -> int:
        if not shape.rank:
            return 1
        counts = self._partitioner(shape=shape, dtype=dtype)
        is_list = isinstance(counts, list | tuple) and len(counts) == shape.rank
        if not is_list or counts[0] < 0 or any(count != 1 for count in counts[1:]):
            raise ValueError(
                "`variable_partitioner` must give the number of parts along each axis, and may "
                f"divide only the first. For shape {shape} it gave {counts!r}."
            )
        return int(counts[0])

    def variable_created_in_scope(self, v: Any) -> bool:
        first = v.variables[0] if isinstance(v, ShardedVariable) else v
        return super().variable_created_in_scope(first)


class ParameterServerStrategy(Strategy):
    """Puts variables on the `ps` tasks in turn. A `ClusterCoordinator` runs steps on the workers.

    It waits for the parameter servers to start. Workers may start at any time.
    """

    def __init__(self, cluster_resolver: Any, variable_partitioner: Any = None) -> None:
        if not isinstance(cluster_resolver, ClusterResolver):
            raise TypeError(f"Expected a ClusterResolver, but got {cluster_resolver!r}.")
        self._resolver, self._cluster = cluster_resolver, cluster_resolver.cluster_spec()
        self._coordinator: Any = None
        _require_usable(self._cluster)
        connection.wait_for({m: a for m, a in self._cluster._addresses().items() if m[0] == "ps"})
        connection.adopt(self._cluster, ("chief", 0))
        super().__init__(ParameterServerExtended(self, variable_partitioner))

    @property
    def cluster_resolver(self) -> Any:
        return self._resolver

    def _follow_resolver(self) -> None:
        """A worker that is lost may come back at another address."""
        if (cluster := self._resolver.cluster_spec()) and cluster != self._cluster:
            self._cluster = cluster
            connection.adopt(cluster, ("chief", 0))
