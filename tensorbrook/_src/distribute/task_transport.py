"""Workers that were started separately, and that reach one another by Dask's connections."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook._src.core.context import quiet
from tensorbrook._src.core.facts import Array
from tensorbrook._src.distribute.cluster.network import connect_timeout
from tensorbrook._src.distribute.cluster.peers import Peers
from tensorbrook._src.distribute.cluster.spec import ClusterSpec, Member

# Up to this size a sum takes one round of messages, in which each worker gets every whole vector.
_LARGEST_SENT_WHOLE = 1 << 16


class TaskTransport:
    def __init__(self, cluster: ClusterSpec, own: Member, members: list[Member]) -> None:
        self._peers = Peers(cluster, own, members, connect_timeout())
        self.rank, self.size = members.index(own), len(members)
        # Each starts with its successor, so that no worker is everybody's first.
        self._others = [(self.rank + step) % self.size for step in range(1, self.size)]

    def _exchange(self, items: list[Any], timeout: float) -> list[Any]:
        """Sends each worker its item, and returns the item that each has for this one."""
        for rank in self._others:
            self._peers.send(rank, items[rank])
        received = list(items)
        for rank in reversed(self._others):
            received[rank] = self._peers.receive(rank, timeout)
        return received

    def all_gather(self, item: Any, timeout: float) -> list[Any]:
        return self._exchange([item] * self.size, timeout)

    announce = all_gather

    def add_up(self, vector: Array, timeout: float) -> None:
        if self.size == 2 or vector.nbytes <= _LARGEST_SENT_WHOLE:
            vector[:] = _sum(self.all_gather(vector, timeout))
            return
        # Each worker sums one part, so that it sends two vectors' worth however many there are.
        own = _sum(self._exchange(np.array_split(vector, self.size), timeout))
        np.concatenate(self.all_gather(own, timeout), out=vector)

    def close(self, is_in_order: bool) -> None:
        self._peers.close()


def _sum(vectors: list[Array]) -> Array:
    """In the order of the workers, so that all of them round alike."""
    return quiet().run(sum, vectors[1:], vectors[0])
