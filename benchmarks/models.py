"""Times each model in a folder against TensorFlow. It does not compare their answers.

A model is a subfolder. Either it is a SavedModel, whose default signature is then fed zeros, or it
holds these two files:

case.json  `kind` ("saved_model" or "graph_def"), `path`, and the names of the `inputs`; for a
           SavedModel, `tags` and `signature`; for a graph, the names of the `outputs`.
io.npz     The inputs, as `in_0`, `in_1` and so on. Strings are stored as their joined bytes, with
           their lengths in `in_0_lengths`.
"""

import json
from pathlib import Path

from benchmarks import arguments, processes, report
from benchmarks.workloads import SUBJECT

_ENGINES = (SUBJECT, "tensorflow")


def _is_runnable(folder):
    if (folder / "case.json").exists():
        kind = json.loads((folder / "case.json").read_bytes())["kind"]
        return kind in ("saved_model", "graph_def")
    return (folder / "saved_model.pb").exists()


def _row(folder, workers, options):
    for engine, worker in workers.items():
        worker.prepare(folder=str(folder), warm_up=options.warm_up * (engine == SUBJECT))
    measurers = {engine: worker.measure for engine, worker in workers.items()}
    rounds = processes.take_turns(measurers, options.rounds, options.duration)
    ours, theirs = (report.median(rounds[engine]) for engine in _ENGINES)
    first_calls = (rounds[engine][0].first_call for engine in _ENGINES)
    return [
        folder.name,
        *map(report.format_seconds, [*first_calls, ours, theirs]),
        f"{theirs / ours:.2f}x",
        report.verdict(ours <= theirs),
    ]


def main(argv=None):
    parser = arguments.new_parser("models", __doc__, rounds=5)
    arguments.add_timing(parser, warm_up=1.5)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="*", metavar="GLOB", help="the subfolders to time")
    options = parser.parse_args(argv)
    folders = sorted(filter(_is_runnable, options.folder.resolve().glob(options.only)))
    if not folders:
        parser.error(f"there is no model in {options.folder / options.only}")
    header = ["Model", "First call", "TensorFlow's", "Later calls", "TensorFlow's", "Speed-up", ""]
    print(report.table(header, []))
    with processes.workers(_ENGINES) as started:
        workers = dict(zip(_ENGINES, started, strict=True))
        for folder in folders:
            print(report.table_row(_row(folder, workers, options)), flush=True)
