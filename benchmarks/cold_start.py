"""Times a new process up to a model's first answer, with an empty code cache and a warm one."""

import functools
import json
import sys
import tempfile
import time

from benchmarks import arguments, exports, processes, report
from benchmarks.workloads import SUBJECT, WORKLOADS

_EXPORTED = [name for name, workload in WORKLOADS.items() if workload.exported]
_EMPTY, _WARM = f"{SUBJECT}, empty cache", f"{SUBJECT}, warm cache"
_BARS = {_EMPTY: 3, _WARM: 8}
_PROGRAM = """
import json, sys, time
import {engine} as tf
from benchmarks.problems import model_inputs

path, task, sizes, seconds = json.loads(sys.argv[1])
model = tf.saved_model.load(path)
inputs = {{name: tf.constant(array) for name, array in model_inputs(task, sizes).items()}}
answer = model.signatures["serving_default"](**inputs)["output_0"].numpy()
answered = time.time()
while time.time() < answered + seconds:
    model.signatures["serving_default"](**inputs)
print(json.dumps([answered, answer.ravel()[:1000].tolist()]))
"""


def _first_answer(engine, job, seconds_of_calls=0, **environment):
    program, start = _PROGRAM.format(engine=engine), time.time()
    output, _, megabytes = processes.run_python(
        "-c", program, json.dumps([*job, seconds_of_calls]), **environment
    )
    answered, values = json.loads(output.splitlines()[-1])
    return processes.Measurement(answered - start, megabytes, results=values)


def _compare(workload, sizes, options):
    job = exports.saved_model(workload.task, sizes), workload.task, sizes
    with tempfile.TemporaryDirectory() as cache:
        warm = functools.partial(_first_answer, SUBJECT, job, TENSORBROOK_CACHE_DIR=cache)
        warm(options.warm_up)
        measurers = {
            "tensorflow": functools.partial(_first_answer, "tensorflow", job),
            _EMPTY: functools.partial(_first_answer, SUBJECT, job),
            _WARM: warm,
        }
        return report.Outcome(workload, sizes, processes.take_turns(measurers, options.rounds))


def _row(outcome, key):
    ratio, bar = outcome.median("tensorflow") / outcome.median(key), _BARS.get(key)
    return [
        key,
        report.format_seconds(outcome.median(key)),
        f"{outcome.median(key, 'megabytes'):.0f} MB",
        *([f"{ratio:.1f}x", f"{bar}x", report.verdict(ratio >= bar)] if bar else [""] * 3),
    ]


def main(argv=None):
    parser = arguments.new_parser("cold-start", __doc__, rounds=3)
    parser.add_argument(
        "--warm-up", type=float, default=4.0, help="seconds of calls that fill the cache"
    )
    options = arguments.parse_with_workloads(parser, argv, ["resnet50"], _EXPORTED)
    for name, sizes in options.sizes.items():
        outcome = _compare(WORKLOADS[name], sizes, options)
        header = [outcome.title, "First answer", "Peak memory", "Speed-up", "Bar", ""]
        print(report.table(header, [_row(outcome, key) for key in outcome.rounds]))
        if disagreements := outcome.disagreements():
            sys.exit("\n".join(disagreements))
