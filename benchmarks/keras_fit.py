"""Times Keras's `fit` on tensorbrook and on Keras's other backends, each in a process of its own.

A round is one whole call of `fit` for one epoch, on shuffled arrays, with Adam and an accuracy
metric. Its time, with the set-up of its input pipeline, is divided by its steps.
"""

import argparse
import concurrent.futures
import contextlib
import functools
import importlib
import math
import multiprocessing
import os
import statistics
import tempfile
import time
from typing import NamedTuple

from benchmarks import processes, report
from benchmarks.workloads import SUBJECT, WORKLOADS

_ENGINES = (SUBJECT, "tensorflow", "tensorflow-xla", "jax", "torch")
_WIDTHS = WORKLOADS["mlp-small"].sizes["widths"]
_CLASSES = _WIDTHS[-1]
_LOSS_TOLERANCE = 0.01


class Task(NamedTuple):
    title: str
    shape: tuple[int, ...]
    steps: int
    speedup: float


_TASKS = {
    "mlp": Task(f"MLP {'-'.join(map(str, _WIDTHS))}", (_WIDTHS[0],), steps=500, speedup=3.0),
    "convnet": Task("two convolutions, 28x28", (28, 28, 1), steps=30, speedup=2.0),
}
# In each engine's process: what the rounds call.
_fits = {}


def _choose_backend(engine, cache):
    backend = "tensorflow" if engine == SUBJECT else engine.partition("-")[0]
    os.environ.update(KERAS_BACKEND=backend, TENSORBROOK_CACHE_DIR=cache, TF_CPP_MIN_LOG_LEVEL="3")
    if engine == SUBJECT:
        importlib.import_module(SUBJECT).replace_tensorflow()
    importlib.import_module("keras")


def _hidden_layers(name, layers):
    if name == "mlp":
        return [layers.Dense(width, "relu") for width in _WIDTHS[1:-1]]
    return [
        layers.Conv2D(32, 3, activation="relu"),
        layers.MaxPooling2D(),
        layers.Conv2D(64, 3, activation="relu"),
        layers.MaxPooling2D(),
        layers.Flatten(),
    ]


def prepare(engine, name, batch, steps):
    """Builds a model and warms it up. Returns the loss and the seconds of its first epoch."""
    import keras
    import numpy as np

    shape, random = _TASKS[name].shape, np.random.default_rng(0)
    x = random.standard_normal((steps * batch, *shape), np.float32)
    y = x.reshape(len(x), -1)[:, :_CLASSES].argmax(axis=1)
    output = keras.layers.Dense(_CLASSES, "softmax")
    model = keras.Sequential([keras.Input(shape), *_hidden_layers(name, keras.layers), output])
    model.set_weights([random.normal(0, 0.05, weight.shape) for weight in model.get_weights()])
    jit_compile = engine.endswith("-xla") or "auto"
    model.compile(
        "adam", "sparse_categorical_crossentropy", metrics=["accuracy"], jit_compile=jit_compile
    )
    fit = _fits[name] = functools.partial(model.fit, x, y, batch_size=batch, verbose=0)
    start = time.perf_counter()
    (loss,) = fit(shuffle=False).history["loss"]
    return loss, time.perf_counter() - start


def time_fit(name):
    start = time.perf_counter()
    _fits[name]()
    return time.perf_counter() - start


def _measure(pools, name, batch, steps, rounds):
    """By engine: its first loss, the seconds of its first epoch, and the seconds of a step."""

    def ask(engine, *call):
        return pools[engine].submit(*call).result()

    first = {engine: ask(engine, prepare, engine, name, batch, steps) for engine in pools}
    measurers = {engine: functools.partial(ask, engine, time_fit, name) for engine in pools}
    times = processes.take_turns(measurers, rounds)
    return {engine: (*first[engine], statistics.median(times[engine]) / steps) for engine in pools}


def _rows(title, results, bar):
    losses, _, step_times = zip(*results.values(), strict=True)
    agree = all(math.isclose(loss, losses[0], rel_tol=_LOSS_TOLERANCE) for loss in losses)
    others = [time for engine, time in zip(results, step_times, strict=True) if engine != SUBJECT]
    for index, (engine, (loss, first, step)) in enumerate(results.items()):
        judgement = ["", "", ""]
        if engine == SUBJECT and others:
            ratio = min(others) / step
            verdict = report.verdict(ratio >= bar) if agree else "results differ"
            judgement = [f"{ratio:.2f}x", f"{bar}x", verdict]
        times = map(report.format_seconds, (step, first))
        yield ["" if index else title, engine, *times, f"{loss:.4f}", *judgement]


def main(argv=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks keras-fit", description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=_TASKS, default=list(_TASKS))
    parser.add_argument("--engines", nargs="+", choices=_ENGINES, default=_ENGINES)
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--steps", type=int, help="in an epoch; by default, each task's own")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args(argv)
    rows, spawn = [], multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as cache, contextlib.ExitStack() as stack:
        pools = {
            engine: stack.enter_context(
                concurrent.futures.ProcessPoolExecutor(1, spawn, _choose_backend, (engine, cache))
            )
            for engine in options.engines
        }
        # The processes start together, since imports are not timed.
        concurrent.futures.wait([pool.submit(int) for pool in pools.values()])
        for name in options.tasks:
            task = _TASKS[name]
            steps = options.steps or task.steps
            results = _measure(pools, name, options.batch, steps, options.rounds)
            rows += _rows(f"{task.title}, batch {options.batch}", results, task.speedup)
    header = ["Keras fit", "Backend", "Step", "First epoch", "Its loss", "Speed-up", "Bar", ""]
    print(report.table(header, rows))


if __name__ == "__main__":
    main()
