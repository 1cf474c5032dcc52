"""Saves and restores a large checkpoint beside TensorFlow, each in a process of its own.

TensorFlow does not sync what it writes, so the time spent waiting for the disk is shown apart.
Memory is the peak above that of the process before it had any weights.
"""

import argparse
import importlib
import json
import os
import resource
import statistics
import sys
import tempfile
import time

from benchmarks import processes
from benchmarks.report import format_seconds
from benchmarks.workloads import SUBJECT

_ENGINES = (SUBJECT, "tensorflow")
_COLUMNS = {"save": "Save", "rewrite": "Save again", "sync": "Sync", "restore": "Restore"}


def _peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * processes.BYTES_PER_MAXRSS / 1e6


def _timed(action):
    """The seconds that an action takes apart from syncing, and those that it spends syncing."""
    fsync, waits = os.fsync, []

    def timed_fsync(descriptor):
        start = time.perf_counter()
        fsync(descriptor)
        waits.append(time.perf_counter() - start)

    os.fsync = timed_fsync
    start = time.perf_counter()
    action()
    seconds = time.perf_counter() - start
    os.fsync = fsync
    return seconds - sum(waits), sum(waits)


def measure(engine, megabytes, count, folder):
    tf = importlib.import_module(engine)
    prefix = os.path.join(folder, "weights")

    def new_checkpoint(size):
        weights = [tf.Variable(tf.fill([size], 0.5)) for _ in range(count)]
        for weight in weights:  # A filled tensor takes no memory until it is written to.
            weight.scatter_nd_update([[size - 1]], [1.0])
        return tf.train.Checkpoint(weights=weights)

    small = new_checkpoint(2)
    small.read(small.write(prefix + "-small")).assert_consumed()
    baseline, size = _peak_megabytes(), megabytes * 10**6 // 4 // count
    checkpoint = new_checkpoint(size)
    seconds = {}
    seconds["save"], seconds["sync"] = _timed(lambda: checkpoint.write(prefix))
    os.sync()
    seconds["rewrite"], _ = _timed(lambda: checkpoint.write(prefix))
    os.sync()
    for weight in checkpoint.weights:
        weight.scatter_nd_update([[size - 1]], [-1.0])
    seconds["restore"], _ = _timed(lambda: checkpoint.read(prefix).assert_consumed())
    peak = (_peak_megabytes() - baseline) / megabytes
    if any(float(weight.sparse_read(size - 1)) != 1 for weight in checkpoint.weights):
        sys.exit(f"{engine} restored other values than it saved")
    return seconds | {"peak": peak}


def _row(engine, runs):
    medians = {key: statistics.median(run[key] for run in runs) for key in runs[0]}
    cells = [format_seconds(medians[key] or None) for key in _COLUMNS]
    return f"| {engine} | {' | '.join(cells)} | {medians['peak']:.2f}x |"


def main(argv=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.checkpoint", description=__doc__)
    parser.add_argument("--megabytes", type=int, default=400)
    parser.add_argument("--variables", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", help="where to write; by default, the temporary folder")
    parser.add_argument("--worker", choices=_ENGINES, help=argparse.SUPPRESS)
    options = parser.parse_args(argv)
    if options.worker:
        print(
            json.dumps(
                measure(options.worker, options.megabytes, options.variables, options.folder)
            )
        )
        return
    runs = {engine: [] for engine in _ENGINES}
    sizes = [f"--megabytes={options.megabytes}", f"--variables={options.variables}"]
    for index in range(options.rounds):
        for engine in reversed(_ENGINES) if index % 2 else _ENGINES:
            with tempfile.TemporaryDirectory(dir=options.folder) as folder:
                arguments = [*sizes, f"--worker={engine}", f"--folder={folder}"]
                output, _, _ = processes.run_python("-m", "benchmarks.checkpoint", *arguments)
            runs[engine].append(json.loads(output.splitlines()[-1]))
    title = f"{options.megabytes} MB in {options.variables} variables"
    print(f"| {title} | {' | '.join(_COLUMNS.values())} | Peak memory / weights |")
    print("| --- |" + " ---: |" * (len(_COLUMNS) + 1))
    print(*(_row(engine, runs[engine]) for engine in _ENGINES), sep="\n")


if __name__ == "__main__":
    main()
