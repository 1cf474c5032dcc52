"""`tensorbrook profile`."""

from __future__ import annotations

import argparse
import os
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorbrook._src.cli import batches, prediction, runnables
from tensorbrook._src.cli.inputs import Given, describe
from tensorbrook._src.core import shapes
from tensorbrook._src.core.facts import Array
from tensorbrook._src.profiler import chrome_trace, report
from tensorbrook._src.profiler.recording import Recording

_SECONDS_OF_CALLS = 1.0
_MOST_CALLS = 1000


def _finish(recording: Recording, options: argparse.Namespace, repeats: int = 1) -> None:
    recording.switch_off()
    print(report.format_report(recording, options.top, repeats), end="")
    if options.trace:
        chrome_trace.write(recording, options.trace)


def check_options(options: argparse.Namespace) -> None:
    if options.trace:
        prediction.check_folder_of(options.trace)
        if "://" not in options.trace:  # The program may change its working folder.
            options.trace = os.path.abspath(options.trace)


def profile_program(launch: Callable[[], None], options: argparse.Namespace) -> None:
    """The report comes however the program ends."""
    recording = Recording()
    recording.switch_on()
    try:
        launch()
    finally:
        _finish(recording, options)


def _made_up(name: str, spec: Any, batch_size: int) -> Array:
    """Random floats, and zeros or empty strings for the rest, since those are valid indices."""
    dims = shapes.as_dims(spec.shape)
    if dims is None or None in dims[1:]:
        raise ValueError(
            f"input {name!r} is {describe(spec)}, which leaves its size open; give it as NAME=FILE"
        )
    shape: Sequence[int] = [batch_size if size is None else size for size in dims]
    if spec.dtype.is_floating:
        return np.asarray(np.random.default_rng(0).random(shape), spec.dtype.numpy)
    return np.full(shape, b"" if spec.dtype.name == "string" else 0, spec.dtype.numpy)


def main(options: argparse.Namespace) -> None:
    check_options(options)
    # What matters of a model is how it runs once it has been compiled.
    os.environ.setdefault("TENSORBROOK_JIT", "always")
    given = Given(options.inputs)
    model = runnables.open_model(options, given.signature, given.names)
    if all(given.names):
        for name in model.inputs.keys() - given.names:
            given.values[name] = _made_up(name, model.inputs[name], options.batch_size)
    columns = given.columns(model.inputs, options.pixel_range)
    feeds = batches.as_tensors(model, {name: batches.rows_of(c) for name, c in columns.items()})
    start = time.perf_counter()
    model.function(**feeds)
    print(f"First call: {time.perf_counter() - start:.3f} s, which is left out below")
    recording, calls, end = Recording(), 0, time.perf_counter() + _SECONDS_OF_CALLS
    recording.switch_on()
    while calls < (options.calls or _MOST_CALLS):
        model.function(**feeds)
        calls += 1
        if not options.calls and time.perf_counter() > end:
            break
    _finish(recording, options, calls)
