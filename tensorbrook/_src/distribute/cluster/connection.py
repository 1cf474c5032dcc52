"""The cluster that this process is connected to."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

from tensorbrook._src.core import context, errors
from tensorbrook._src.core.device_names import DeviceSpec
from tensorbrook._src.devices import catalog, placement
from tensorbrook._src.devices.base import FIRST_CPU
from tensorbrook._src.devices.scopes import Lasting
from tensorbrook._src.distribute.cluster import network, security, store
from tensorbrook._src.distribute.cluster.dask_cluster import DaskClusterResolver
from tensorbrook._src.distribute.cluster.devices import TaskDevice
from tensorbrook._src.distribute.cluster.resolvers import ClusterResolver
from tensorbrook._src.distribute.cluster.server import require_known_protocol
from tensorbrook._src.distribute.cluster.spec import ClusterSpec, Member
from tensorbrook._src.distribute.cluster.tasks import Unreachable, this_client

# A task stays the same device for as long as it keeps its address.
_device = functools.cache(TaskDevice)


_default = Lasting()


def _spec(job: str, index: int) -> DeviceSpec:
    return DeviceSpec(job, 0, index, "CPU", 0)


def _plain(address: str) -> str:
    return security.join_address(*security.split_address(address))


def wait_for(addresses: dict[Member, str], timeout: float | None = None) -> None:
    """Returns once these tasks have answered."""
    seconds = network.connect_timeout() if timeout is None else timeout
    if not seconds >= 0:
        raise ValueError(f"`timeout` must be a number of seconds, not {timeout!r}.")
    waits = {
        member: this_client.task(_plain(address)).submit(store.ping, timeout=seconds)
        for member, address in addresses.items()
    }
    missing = []
    for (job, index), wait in waits.items():
        try:
            wait()
        except Unreachable as error:
            missing.append(f"/job:{job}/task:{index}. {error.message}")
    if missing:
        message = f"Waited {seconds:g} s in vain for {'; and for '.join(missing)}"
        raise errors.UnavailableError(None, None, message)


def adopt(cluster: ClusterSpec, own: Member | None) -> None:
    """Makes the cluster's tasks the remote devices. That of this process is its first CPU."""
    catalog.cluster = {
        _spec(*member): FIRST_CPU if member == own else _device(_spec(*member), _plain(address))
        for member, address in cluster._addresses().items()
    }


def devices_of(job: str) -> dict[int, TaskDevice]:
    """The job's tasks in other processes, by index."""
    return {
        spec.task or 0: device
        for spec, device in catalog.cluster.items()
        if spec.job == job and isinstance(device, TaskDevice)
    }


def _make_default(members: Iterable[Member]) -> None:
    """Places this thread's ops on the first of `members`, if there is one."""
    _default.leave()
    if member := next(iter(members), None):
        _default.enter(placement.device(DeviceSpec(member[0], 0, member[1])))


def experimental_connect_to_cluster(
    cluster_spec_or_resolver: Any,
    job_name: str = "localhost",
    task_index: int = 0,
    protocol: str | None = None,
    make_master_device_default: bool = True,
    cluster_device_filters: Any = None,
    *,
    timeout: float | None = None,
) -> None:
    """Makes a cluster's tasks devices, once all have started or else `timeout` seconds are up.

    A later call replaces the cluster; tasks that keep their address keep their variables. A string
    is the address of a Dask scheduler. `job_name` and `task_index` name this process.
    """
    if context.local.state.handler is not None:
        raise ValueError("A cluster can be connected to only in eager mode.")
    if cluster_device_filters is not None:
        raise NotImplementedError("`cluster_device_filters` is not supported.")
    require_known_protocol(protocol)
    given, master = cluster_spec_or_resolver, ""
    if isinstance(given, str):
        given = DaskClusterResolver(given, timeout=timeout)
    if isinstance(given, ClusterResolver):
        master = given.master().rpartition("://")[2]
        given = given.cluster_spec()
    if not isinstance(given, ClusterSpec):
        raise ValueError(
            "`cluster_spec_or_resolver` must be a ClusterSpec, a ClusterResolver or the address "
            f"of a Dask scheduler, not {given!r}."
        )
    own = job_name, task_index
    others = {member: address for member, address in given._addresses().items() if member != own}
    wait_for(others, timeout)
    adopt(given, own)
    _make_default(m for m, a in others.items() if make_master_device_default and a == master)


def experimental_connect_to_host(remote_host: Any = None, job_name: str = "worker") -> None:
    """Connects to a cluster of one job, given the address of its task or a list of them."""
    if not remote_host:
        raise ValueError("Must provide at least one `remote_host`.")
    hosts = [remote_host] if isinstance(remote_host, str | bytes) else list(remote_host)
    experimental_connect_to_cluster(ClusterSpec({job_name: hosts}))
