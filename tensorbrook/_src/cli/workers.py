"""`tensorbrook run --workers N`: starts a program N times on this machine, as one MPI job."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import json
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

# Unlike `mpiexec`, this launcher of MPICH's opens no port.
_LAUNCHER = "mpiexec.gforker"
# Workers exchange data through shared memory, and not over a network.
_CONFINEMENT = {"MPIR_CVAR_CH4_NETMOD": "ucx", "UCX_TLS": "self,sm"}
# Tells the processes that the launcher starts that they are the workers, and where their output
# goes. The launcher would pass it on, but drops the end of it when a worker fails.
_MARK = "_TENSORBROOK_WORKER"


def _launcher() -> str:
    if importlib.util.find_spec("mpi4py") is not None:
        for package in importlib.metadata.distributions(name="mpich"):
            for file in package.files or ():
                if file.name == _LAUNCHER:
                    return os.path.normpath(file.locate())
    sys.exit(
        "tensorbrook run: --workers needs mpi4py and MPICH, which come with tensorbrook's 'mpi' "
        'extra. Install it with `pip install ".[mpi]"` in a clone of tensorbrook.'
    )


def _launch(count: int, argv: Sequence[str]) -> NoReturn:
    from tensorbrook._src.runtime.thread_pool import thread_count

    launcher = _launcher()
    threads = {"OPENBLAS_NUM_THREADS": str(max(thread_count() // count, 1))}
    outputs = [os.dup(1), os.dup(2)]
    for descriptor in outputs:
        os.set_inheritable(descriptor, True)
    environment = _CONFINEMENT | threads | os.environ | {_MARK: json.dumps(outputs)}
    command = [sys.executable, "-m", "tensorbrook", *argv]
    os.execve(launcher, [launcher, "-n", str(count), *command], environment)


def become_worker(count: int, argv: Sequence[str]) -> None:
    """Runs this command again in `count` processes, and returns in each of those."""
    if _MARK not in os.environ:
        _launch(count, argv)
    for standard, descriptor in enumerate(json.loads(os.environ.pop(_MARK)), 1):
        os.dup2(descriptor, standard)
        os.close(descriptor)
    # For programs that read their role from it. MPI has no use for addresses.
    cluster = {"worker": [f"localhost:{index + 1}" for index in range(count)]}
    task = {"type": "worker", "index": int(os.environ["PMI_RANK"])}
    os.environ["TF_CONFIG"] = json.dumps({"cluster": cluster, "task": task})
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
