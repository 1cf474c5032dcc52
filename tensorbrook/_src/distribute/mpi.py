"""Workers that a launcher has started, and that reach one another through MPI."""

from __future__ import annotations

import math
import os
import pickle
import sys
import time
from typing import Any

import numpy as np

from tensorbrook._src.core import extras, settings
from tensorbrook._src.core.facts import Array
from tensorbrook._src.distribute.group import FINISHED
from tensorbrook._src.runtime.thread_pool import thread_count

# MPICH's launchers, Open MPI's, and srun.
_SIZE_VARIABLES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")
# A wait spins for this long. After that it sleeps, each time for a small share of its length.
_SPINNING_SECONDS = 0.002
_LONGEST_SLEEP = 0.02
# A launcher drops the output that it has not passed on when the job is aborted.
_SECONDS_TO_REPORT = 0.5
_let_others_run = getattr(os, "sched_yield", lambda: time.sleep(0))  # Windows lacks it.


def launched_size() -> int:
    """How many processes a launcher has started with this one; 1 without a launcher."""
    sizes = (os.environ.get(name, "") for name in _SIZE_VARIABLES)
    return next((int(size) for size in sizes if size.isdecimal()), 1)


def _wait(request: Any, timeout: float, spinning: float = _SPINNING_SECONDS) -> None:
    """MPI's own waits have no time limit, and keep a core busy."""
    start = time.monotonic()
    while not request.Test():
        waited = time.monotonic() - start
        if waited > timeout:
            raise TimeoutError
        if waited < spinning:
            _let_others_run()
        else:
            time.sleep(min(waited / 100, _LONGEST_SLEEP))


class MpiTransport:
    """`position` is this worker's place in its cluster, if that is not its MPI rank."""

    def __init__(self, position: int | None) -> None:
        self._mpi = extras.require("mpi4py.MPI", extra="mpi")
        world = self._mpi.COMM_WORLD
        if world.size != launched_size():
            raise RuntimeError(
                f"The launcher started {launched_size()} processes, but MPI sees {world.size}. Use "
                "the `mpiexec` of the MPI library that mpi4py loads, or `srun --mpi=pmi2`."
            )
        self._comm = world.Split(0, world.rank if position is None else position)
        self.rank, self.size = self._comm.rank, self._comm.size
        self._share_cores()

    def _share_cores(self) -> None:
        """Workers that may run on the same cores divide them, unless the program has chosen."""
        allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
        place = self._mpi.Get_processor_name(), allowed
        rivals = self._comm.allgather(place).count(place)
        settings.thread_count = settings.thread_count or max(thread_count() // rivals, 1)

    def announce(self, word: int, timeout: float) -> list[int]:
        own, words = np.array([word], np.int64), np.empty(self.size, np.int64)
        _wait(self._comm.Iallgather(own, words), timeout)
        return words.tolist()  # type: ignore[no-any-return]

    def _move(self, request: Any, timeout: float) -> None:
        """All workers are here by now, and data moves only while they keep asking."""
        _wait(request, timeout, spinning=1.0)

    def add_up(self, vector: Array, timeout: float) -> None:
        self._move(self._comm.Iallreduce(self._mpi.IN_PLACE, vector), timeout)

    def all_gather(self, item: Any, timeout: float) -> list[Any]:
        own = pickle.dumps(item, pickle.HIGHEST_PROTOCOL)
        sizes = self.announce(len(own), timeout)
        joined = np.empty(sum(sizes), np.uint8)
        self._move(self._comm.Iallgatherv(np.frombuffer(own, np.uint8), (joined, sizes)), timeout)
        parts = np.split(joined, np.cumsum(sizes[:-1]))
        return [item if r == self.rank else pickle.loads(part.data) for r, part in enumerate(parts)]

    def close(self, is_in_order: bool) -> None:
        """MPI ends only when all workers do. Until then this one tells them that it is done."""
        if self._mpi.Is_finalized():
            return
        if not is_in_order or hasattr(sys, "last_value"):  # Set by an uncaught exception.
            sys.stdout.flush()
            sys.stderr.flush()
            time.sleep(_SECONDS_TO_REPORT)
            self._mpi.COMM_WORLD.Abort(1)
            os._exit(1)  # Some launchers let the call return.
        while set(self.announce(FINISHED, math.inf)) != {FINISHED}:
            pass
