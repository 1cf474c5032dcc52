"""Times the transformer's training step under distribution strategies.

Each replica gets a batch of the workload's size, and each worker one thread. TensorFlow's workers
listen on every interface, so they are left out unless loopback is the only one, as it is in

  unshare -rn sh -c 'ip link set lo up && python -m benchmarks strategies'
"""

import concurrent.futures
import contextlib
import functools
import itertools
import json
import socket
import statistics
from typing import NamedTuple

from benchmarks import arguments, processes, report

_ON_TENSORBROOK = ("-m", "tensorbrook", "run")
_ENVIRONMENT = {"TENSORBROOK_JIT": "always", "OPENBLAS_NUM_THREADS": "1"}


class _Setup(NamedTuple):
    title: str
    launcher: tuple[str, ...]
    replicas: int = 2
    # The processes that find one another by TF_CONFIG.
    tasks: int = 1
    kind: str = "workers"
    # Jobs that run at once and share nothing, to show what the machine's cores can give.
    jobs: int = 1


_SETUPS = {
    "one": _Setup("one worker", _ON_TENSORBROOK, replicas=1),
    "apart": _Setup("two unconnected workers", _ON_TENSORBROOK, jobs=2),
    "mpi": _Setup("two workers, MPI", (*_ON_TENSORBROOK, "--workers", "2")),
    "dask": _Setup("two workers, `TF_CONFIG`", _ON_TENSORBROOK, tasks=2),
    "tensorflow": _Setup("TensorFlow, two workers", (), tasks=2),
    "mirrored": _Setup("two logical CPUs", _ON_TENSORBROOK, kind="2"),
    "tensorflow-mirrored": _Setup("TensorFlow, two logical CPUs", (), kind="2"),
}
# The least ratio of the first one's throughput to the second's.
_BARS = {
    ("mpi", "one"): 1.6,
    ("dask", "one"): 1.6,
    ("mpi", "tensorflow"): 1.0,
    ("dask", "tensorflow"): 1.0,
    ("mirrored", "tensorflow-mirrored"): 1.0,
}


def _tf_configs(count):
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in held]}
    tasks = ({"type": "worker", "index": index} for index in range(count))
    return [json.dumps({"cluster": cluster, "task": task} if count > 1 else {}) for task in tasks]


def _start(stack, setup, sizes):
    """The chief is started last, so that it is the first to be told to end."""
    command = *setup.launcher, "-m", "benchmarks.strategy_worker", setup.kind, json.dumps(sizes)
    for config in reversed(_tf_configs(setup.tasks)):
        process = stack.enter_context(processes.python(*command, TF_CONFIG=config, **_ENVIRONMENT))
    return processes.Worker(process)


def _slowest(chiefs, steps):
    with concurrent.futures.ThreadPoolExecutor(len(chiefs)) as pool:
        return max(pool.map(lambda chief: chief.ask(steps=steps)["seconds"], chiefs))


def _step_seconds(names, sizes, options):
    """For each setup, the seconds that a step took in each round."""
    with contextlib.ExitStack() as stack:
        chiefs = {
            name: [_start(stack, _SETUPS[name], sizes) for _ in range(_SETUPS[name].jobs)]
            for name in names
        }
        for chief in itertools.chain(*chiefs.values()):
            chief.reply()
        turns = {name: functools.partial(_slowest, chiefs[name], options.steps) for name in names}
        return processes.take_turns(turns, options.rounds)


def main(argv=None):
    is_confined = [name for _, name in socket.if_nameindex()] == ["lo"]
    usual = [name for name in _SETUPS if is_confined or name != "tensorflow"]
    parser = arguments.new_parser("strategies", __doc__, rounds=5)
    parser.add_argument("--setups", nargs="+", choices=_SETUPS, default=usual)
    parser.add_argument("--steps", type=arguments.count, default=3, help="steps in a turn")
    options = arguments.parse_with_workloads(parser, argv, ["transformer"], ["transformer"])
    sizes = options.sizes["transformer"]
    seconds = _step_seconds(options.setups, sizes, options)
    speeds = {n: [_SETUPS[n].replicas * sizes["batch"] / s for s in seconds[n]] for n in seconds}
    rows = [
        [
            _SETUPS[name].title,
            report.format_seconds(statistics.median(seconds[name])),
            f"{statistics.median(speeds[name]):.1f}",
        ]
        for name in seconds
    ]
    print(report.table(["Setup", "Step", "Sequences a second"], rows), end="\n\n")
    rows = []
    for pair, bar in _BARS.items():
        if set(pair) <= set(speeds):
            ratio = statistics.median(a / b for a, b in zip(*map(speeds.get, pair), strict=True))
            titles = (_SETUPS[name].title for name in pair)
            rows.append([*titles, f"{ratio:.2f}x", f"{bar}x", report.verdict(ratio >= bar)])
    print(report.table(["Throughput of", "Against", "Ratio", "Bar", "Verdict"], rows))
