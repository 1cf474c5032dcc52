"""Loads a Keras 2 export of ResNet-50 beside TensorFlow, each time in a new process.

The clock starts once the library has been imported. Since tensorbrook converts a function when it
is first called, the first prediction is timed too. TensorFlow and tf-keras make the export, with
random weights.
"""

import argparse
import importlib
import json
import math
import os
import statistics
import sys
import tempfile
import time

from benchmarks import processes
from benchmarks.report import format_seconds
from benchmarks.workloads import SUBJECT

_ENGINES = (SUBJECT, "tensorflow")
_COLUMNS = {"load": "Load", "call": "First prediction", "both": "Both"}
_IMAGE_SHAPE = (1, 224, 224, 3)


def write_export(folder):
    keras = importlib.import_module("tf_keras")
    keras.utils.set_random_seed(0)
    model = keras.applications.ResNet50(weights=None, classifier_activation=None)
    model.save(folder, save_format="tf")


def measure(engine, folder):
    tf = importlib.import_module(engine)
    image = tf.reshape(tf.sin(tf.range(math.prod(_IMAGE_SHAPE), dtype="float32")), _IMAGE_SHAPE)
    start = time.perf_counter()
    model = tf.saved_model.load(folder)
    loaded = time.perf_counter()
    logits = model.signatures["serving_default"](image)["predictions"].numpy()
    end = time.perf_counter()
    seconds = {"load": loaded - start, "call": end - loaded, "both": end - start}
    return seconds | {"result": float(abs(logits).sum())}


def _worker(*arguments):
    return processes.run_python("-m", "benchmarks.saved_model", *arguments)


def compare(folder, rounds):
    runs = {engine: [] for engine in _ENGINES}
    for index in range(rounds):
        for engine in reversed(_ENGINES) if index % 2 else _ENGINES:
            output, _, megabytes = _worker(f"--worker={engine}", f"--export={folder}")
            runs[engine].append(json.loads(output.splitlines()[-1]) | {"megabytes": megabytes})
    ours, theirs = (
        {key: statistics.median(run[key] for run in runs[engine]) for key in runs[engine][0]}
        for engine in _ENGINES
    )
    print(f"| ResNet-50 | {' | '.join(_COLUMNS.values())} | Peak memory |")
    print("| --- |" + " ---: |" * (len(_COLUMNS) + 1))
    for engine, medians in zip(_ENGINES, (ours, theirs), strict=True):
        cells = " | ".join(format_seconds(medians[key]) for key in _COLUMNS)
        print(f"| {engine} | {cells} | {medians['megabytes']:.0f} MB |")
    print(f"| Speed-up | {' | '.join(f'{theirs[key] / ours[key]:.1f}x' for key in _COLUMNS)} | |")
    if not math.isclose(ours["result"], theirs["result"], rel_tol=1e-3):
        sys.exit(f"The predictions differ: {ours['result']} against {theirs['result']}")


def main(argv=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.saved_model", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--export", help="a folder to keep the export in, for later runs")
    parser.add_argument("--worker", choices=(*_ENGINES, "export"), help=argparse.SUPPRESS)
    options = parser.parse_args(argv)
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if options.worker == "export":
        write_export(options.export)
    elif options.worker:
        print(json.dumps(measure(options.worker, options.export)))
    else:
        with tempfile.TemporaryDirectory() as temporary:
            folder = os.path.abspath(options.export or temporary)
            if not os.path.exists(os.path.join(folder, "saved_model.pb")):
                _worker("--worker=export", f"--export={folder}")
            compare(folder, options.rounds)


if __name__ == "__main__":
    main()
