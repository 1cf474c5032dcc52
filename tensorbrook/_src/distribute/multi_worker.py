"""tf.distribute.MultiWorkerMirroredStrategy."""

from __future__ import annotations

import atexit
import importlib.util
import os
from collections.abc import Callable
from typing import Any

from tensorbrook._src.core import errors
from tensorbrook._src.devices.base import FIRST_CPU
from tensorbrook._src.distribute import collective_ops, mpi
from tensorbrook._src.distribute.cluster.resolvers import (
    SimpleClusterResolver,
    TFConfigClusterResolver,
)
from tensorbrook._src.distribute.cluster.spec import ClusterSpec, Member
from tensorbrook._src.distribute.group import ALONE, Group, Transport
from tensorbrook._src.distribute.mirrored import MirroredExtended, gpus_or
from tensorbrook._src.distribute.options import CommunicationOptions
from tensorbrook._src.distribute.strategy import Strategy
from tensorbrook._src.formats import filesystems
from tensorbrook._src.formats.checkpoints.bundle import index_path
from tensorbrook._src.saving.checkpoints import checkpoint

_TRAINING_JOBS = ("chief", "worker")


def _index_of(prefix: str) -> bytes:
    """It has a checksum of each tensor, and so tells one checkpoint from another."""
    try:
        return filesystems.read_bytes(index_path(prefix))
    except errors.NotFoundError:
        return b""


def _write_on_chief(prefix: str, write: Callable[[], None]) -> bool:
    return collective_ops.workers.write_once(write, lambda: _index_of(prefix))


def _members(cluster: ClusterSpec) -> list[Member]:
    """The tasks that train, chief first."""
    jobs = [job for job in _TRAINING_JOBS if job in cluster.jobs]
    if "chief" in jobs and cluster.num_tasks("chief") > 1:
        raise ValueError(f"A cluster may have only one chief, unlike {cluster!r}.")
    return [(job, index) for job in jobs for index in cluster.task_indices(job)]


def _transport(resolver: Any) -> Transport | None:
    """MPI where a launcher started the workers, and else Dask. None for a worker on its own."""
    cluster, launched = ClusterSpec(resolver.cluster_spec()), mpi.launched_size()
    if not cluster:
        return mpi.MpiTransport(None) if launched > 1 else None
    members, own = _members(cluster), (resolver.task_type, resolver.task_id)
    if own[0] == "evaluator":
        return None
    if own not in members:
        raise ValueError(
            f"This process is task {own[1]!r} of job {own[0]!r}, which is neither the chief nor a "
            f"worker of {cluster!r}."
        )
    if len(members) == 1:
        return None
    if launched == len(members) and importlib.util.find_spec("mpi4py"):
        return mpi.MpiTransport(members.index(own))
    from tensorbrook._src.distribute.task_transport import TaskTransport  # It loads Dask.

    return TaskTransport(cluster, own, members)


def _leave(worker_process: int) -> None:
    if os.getpid() == worker_process:  # A process that it has forked is no worker.
        collective_ops.workers.close()


def _join(resolver: Any, timeout: float | None) -> Group:
    """The workers of this process. Its first strategy that finds any others joins them for good."""
    if collective_ops.workers is ALONE and (transport := _transport(resolver)):
        collective_ops.workers = Group(transport, timeout)
        checkpoint.share_writes = _write_on_chief
        atexit.register(_leave, os.getpid())
    return collective_ops.workers


def _described(resolver: Any, group: Group) -> Any:
    """The resolver or, if only a launcher knows of the workers, one that tells their ranks."""
    if group.size == 1 or resolver.cluster_spec():
        return resolver
    cluster = ClusterSpec({"worker": [f"rank-{rank}" for rank in range(group.size)]})
    return SimpleClusterResolver(cluster, task_type="worker", task_id=group.rank)


class MultiWorkerMirroredStrategy(Strategy):
    """Mirrors variables across processes: those of an MPI launcher, or the workers of a cluster.

    With neither, this process is the only worker.
    """

    def __init__(self, cluster_resolver: Any = None, communication_options: Any = None) -> None:
        options = communication_options or CommunicationOptions()
        if not isinstance(options, CommunicationOptions):
            raise ValueError(
                "`communication_options` must be a tf.distribute.experimental."
                f"CommunicationOptions, not {options!r}."
            )
        resolver = cluster_resolver or TFConfigClusterResolver()
        group = _join(resolver, options.timeout_seconds)
        self._resolver = _described(resolver, group)
        super().__init__(MirroredExtended(self, gpus_or([FIRST_CPU]), None, group, options))

    @property
    def cluster_resolver(self) -> Any:
        return self._resolver
