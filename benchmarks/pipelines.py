"""Times whole passes over tf.data pipelines beside TensorFlow, each in a process of its own.

Memory is the peak of a new tensorbrook process, over the same files and over ten times as many.
"""

import argparse
import math
import statistics
import sys
import tempfile

from benchmarks import processes
from benchmarks.workloads import SUBJECT

_ENGINES = (SUBJECT, "tensorflow")
_WORKER = "benchmarks.pipeline_worker"
_TITLES = {
    "records": "TFRecord, parse, shuffle, batch",
    "batches": "TFRecord, shuffle, batch, parse",
    "images": "JPEG, decode, resize, batch",
}
_MORE_DATA = 10


def _call(function, *arguments):
    """Runs a function of the worker's in a new process, and gives its peak megabytes."""
    return processes.run_python("-c", f"import {_WORKER} as w; w.{function}(*{arguments!r})")[2]


def _rates(workers, pipeline, folder, count, options):
    """Each engine's elements a second."""
    for worker in workers:
        worker.prepare(pipeline=pipeline, folder=folder, shards=1)
    measurers = {engine: worker.measure for engine, worker in zip(_ENGINES, workers, strict=True)}
    rounds = processes.take_turns(measurers, options.rounds, options.duration).values()
    if not math.isclose(*(runs[0].results[0] for runs in rounds), rel_tol=1e-6):
        sys.exit(f"The engines disagree on what the pipeline {pipeline!r} gives")
    return [count / statistics.median(run.seconds for run in runs) for runs in rounds]


def main(argv=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks pipelines", description=__doc__)
    parser.add_argument("--only", choices=_TITLES, nargs="+", default=list(_TITLES))
    parser.add_argument("--records", type=int, default=20_000, help="Example records in a pass")
    parser.add_argument("--images", type=int, default=192, help="JPEG files in a pass")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--duration", type=float, default=0.3, help="seconds for each turn")
    options = parser.parse_args(argv)
    print(f"| Pipeline, per second | {' | '.join(_ENGINES)} | Ratio | Memory | At 10x the data |")
    print("| --- |" + " ---: |" * 5)
    with tempfile.TemporaryDirectory() as folder, processes.workers(_ENGINES, _WORKER) as workers:
        images = options.images * ("images" in options.only)
        _call("write_files", folder, options.records, images, _MORE_DATA)
        for pipeline in options.only:
            count = options.images if pipeline == "images" else options.records
            ours, theirs = _rates(workers, pipeline, folder, count, options)
            peaks = [_call("prepare", SUBJECT, pipeline, folder, n) for n in (1, _MORE_DATA)]
            cells = f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.2f}x"
            memory = (f"{peak:.0f} MB" for peak in peaks)
            print(f"| {' | '.join([_TITLES[pipeline], *cells, *memory])} |", flush=True)


if __name__ == "__main__":
    main()
