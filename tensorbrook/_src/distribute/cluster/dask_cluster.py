"""The workers of a running Dask cluster, as tasks."""

from __future__ import annotations

import itertools
import threading
from typing import Any

from tensorbrook._src.core import errors
from tensorbrook._src.distribute.cluster import network, security, store
from tensorbrook._src.distribute.cluster.resolvers import ClusterResolver
from tensorbrook._src.distribute.cluster.spec import ClusterSpec


def _serve_requests(dask_worker: Any) -> None:
    if store.OPERATION not in dask_worker.handlers:
        dask_worker.handlers[store.OPERATION] = store.Store().handle


class DaskClusterResolver(ClusterResolver):
    """A scheduler's first `num_ps` workers make the job "ps", and the rest the job "worker".

    A worker keeps its task for as long as it lives, and a new one takes the first that is free.
    """

    def __init__(self, address: str, num_ps: int = 0, timeout: float | None = None) -> None:
        if num_ps < 0:
            raise ValueError(f"`num_ps` must not be negative, but is {num_ps}.")
        seconds = network.connect_timeout() if timeout is None else timeout
        self._num_ps, self._lock = num_ps, threading.Lock()
        self._places: dict[str, int] = {}
        try:
            self._client = network.dask("client").Client(
                security.endpoint(address).url,
                timeout=seconds,
                security=security.credentials(),
                set_as_default=False,
            )
            self._client.wait_for_workers(num_ps + 1, timeout=seconds)
        except OSError as error:
            message = f"Found no Dask cluster of {num_ps + 1} or more workers at {address}: {error}"
            raise errors.UnavailableError(None, None, message) from None

    def cluster_spec(self) -> ClusterSpec:
        with self._lock:
            answers = self._client.run(_serve_requests, on_error="return")
            alive = sorted(address for address, failure in answers.items() if failure is None)
            if answers and not alive:
                message = f"The Dask workers cannot run tensorbrook: {answers}"
                raise errors.FailedPreconditionError(None, None, message)
            places = {address: self._places[address] for address in self._places.keys() & alive}
            taken = set(places.values())
            free = (place for place in itertools.count() if place not in taken)
            self._places = places | {a: next(free) for a in alive if a not in places}
            jobs: dict[str, dict[int, str]] = {}
            for address, place in self._places.items():
                job, first = ("ps", 0) if place < self._num_ps else ("worker", self._num_ps)
                jobs.setdefault(job, {})[place - first] = address.rpartition("://")[2]
        return ClusterSpec(jobs)

    def master(
        self, task_type: str | None = None, task_id: int | None = None, rpc_layer: str | None = None
    ) -> str:
        if task_type is None or task_id is None:
            return ""
        return self.cluster_spec().task_address(task_type, task_id)
