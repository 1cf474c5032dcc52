"""Compiles a model into a C library: its speed beside Python's, its size, and its start-up."""

import functools
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks import arguments, exports, processes, report
from benchmarks.workloads import SUBJECT, WORKLOADS

_EXPORTED = ["resnet50", "mobilenetv2"]
_MOST_SLOWDOWN, _MOST_EXTRA_BYTES, _MOST_START_SECONDS = 1.05, 1e6, 0.05
# After its first answer, it prints the seconds of a call over as many seconds as its argument says.
_PROGRAM = """
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include "net.h"

static float input[net_INPUT_0_SIZE], output[net_OUTPUT_0_SIZE];

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

int main(int count, char **arguments) {
  const void *inputs[] = {input};
  void *outputs[] = {output};
  for (int each = 0; each < net_INPUT_0_SIZE; each++) input[each] = each % 251 / 251.0f;
  net_context *context = net_create(0);
  if (!context || net_run(context, inputs, outputs)) return 1;
  if (count < 2) return 0;
  double start = now(), calls = 0;
  for (; !calls || now() - start < atof(arguments[1]); calls++) net_run(context, inputs, outputs);
  printf("%g", (now() - start) / calls);
}
"""


def _seconds_in_c(program, duration):
    return float(subprocess.check_output([program, str(duration)]))


def _seconds_to_answer(program):
    start = time.perf_counter()
    subprocess.run([program], check=True)
    return time.perf_counter() - start


def _rows(name, sizes, options, folder):
    model = exports.saved_model(WORKLOADS[name].task, sizes)
    batch = "--batch-size", str(sizes["batch"])
    processes.run_python("-m", SUBJECT, "compile", model, "--out", folder, "--name", "net", *batch)
    program = f"{folder}/program"
    linking = f"-I{folder}", f"-L{folder}", f"-Wl,-rpath,{folder}", "-lnet", "-o", program
    subprocess.run(["cc", "-O2", "-xc", "-", *linking], input=_PROGRAM, text=True, check=True)
    with processes.workers([SUBJECT]) as (worker,):
        worker.prepare(workload=name, sizes=sizes, warm_up=options.warm_up)
        measurers = {
            "c": functools.partial(_seconds_in_c, program),
            "python": lambda duration: worker.measure(duration).seconds,
        }
        rounds = processes.take_turns(measurers, options.rounds, options.duration)
    c, python = (statistics.median(rounds[key]) for key in measurers)
    start = statistics.median(_seconds_to_answer(program) for _ in range(options.rounds))
    weights = sum(file.stat().st_size for file in Path(model).glob("variables/*.data-*"))
    extra = Path(folder, "libnet.so").stat().st_size - weights
    seconds = report.format_seconds
    return [
        ["a call", f"{seconds(c)}; {seconds(python)} in Python", c <= _MOST_SLOWDOWN * python],
        ["library beyond the weights", f"{extra / 1e6:.2f} MB", extra <= _MOST_EXTRA_BYTES],
        ["process start to first answer", seconds(start), start < _MOST_START_SECONDS],
    ]


def main(argv=None):
    parser = arguments.new_parser("standalone", __doc__, rounds=21)
    arguments.add_timing(parser, warm_up=3)
    options = arguments.parse_with_workloads(parser, argv, ["mobilenetv2"], _EXPORTED)
    for name, sizes in options.sizes.items():
        with tempfile.TemporaryDirectory() as folder:
            rows = _rows(name, sizes, options, folder)
        has_bars = name == "mobilenetv2"  # They were set for a model of its size.
        rows = [[*cells, report.verdict(passed) * has_bars] for *cells, passed in rows]
        print(report.table([f"{name}, compiled for C", "Measured", ""], rows))
