"""Starts programs on loopback only: in a network namespace of their own, where that is allowed."""

import contextlib
import functools
import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

_ROOT = Path(__file__).parents[2]
_WITH_LOOPBACK = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


@functools.cache
def confinement():
    """The words to put before a command. There are none where namespaces are not allowed."""
    for flags in ("-n", "-rn") if shutil.which("unshare") else ():
        prefix = ["unshare", flags, *_WITH_LOOPBACK]
        if not subprocess.run([*prefix, "true"], capture_output=True).returncode:
            return prefix
    return []


def free_addresses(count):
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [f"127.0.0.1:{server.getsockname()[1]}" for server in servers]


def run_confined(command, timeout=300, **environment):
    """The exit status and the output of a command, none of whose processes outlives this call."""
    process = subprocess.Popen(
        [*confinement(), *map(str, command)],
        cwd=_ROOT,
        env=os.environ | environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )
    with process:
        try:
            output = process.communicate(timeout=timeout)[0]
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    return process.returncode, output
