"""Kernels for a GPU give what the CPU's reference kernels do, and NVIDIA's assembler takes them."""

import random
import re
import subprocess
from pathlib import Path

import pytest

import tensorbrook as tf
from tensorbrook._src.compiler.cuda import ptx
from tensorbrook._src.core import settings
from tests.compiler import test_convolution, test_random_graphs
from tests.compiler.tiers import assert_close, run
from tests.conformance import integers, normal
from tests.conformance.running import tier
from tests.cuda import emulator
from tests.devices.test_samples_on_devices import SAMPLES, check

pytestmark = pytest.mark.usefixtures("gpus")
PARTS = 40


def on_its_device(mode, function, *arrays):
    """The compiled tier is the GPU here, and the reference is the CPU's interpreter."""
    with tf.device("GPU:0" if mode == "always" else "CPU:0"):
        return run("off", function, *arrays)


def assert_agrees(function, *arrays, tolerance=2e-5):
    report = tf.function(function, autograph=False).explain(*map(tf.constant, arrays))
    assert "on CPU" not in report
    assert_close(*(on_its_device(mode, function, *arrays) for mode in ("always", "off")), tolerance)


@pytest.mark.parametrize("shape", [(3, 5), (70, 33), (2, 20000), (300, 2, 9)])
@pytest.mark.parametrize("dtype", ["float32", "int8", "int64"])
def test_reductions(shape, dtype):
    def function(x):
        axes = (-1, 0, None, -2)
        return [tf.reduce_sum(x, axis) for axis in axes], tf.argmax(x, -1), tf.reduce_any(x > 1, -1)

    assert_agrees(function, (normal(*shape) * 3).astype(dtype), tolerance=1e-4)


def test_softmax_and_normalization_with_gradients():
    def function(x, gain):
        mean, variance = tf.nn.moments(x, [-1], keepdims=True)
        return tf.nn.softmax(tf.nn.gelu((x - mean) * tf.math.rsqrt(variance + 1e-3) * gain))

    assert_agrees(test_convolution.with_gradients(function), normal(150, 37), normal(37))


def test_products_of_every_layout():
    def function(a, b):
        turned = tf.transpose(a, [1, 0, 2])
        return [
            a @ b,
            tf.matmul(a, a, transpose_b=True),
            tf.matmul(turned, turned, transpose_a=True),
            a[::-1, ::2, 1:] @ b[1:, ::2],
            tf.matmul(b, a[0], transpose_a=True, transpose_b=True),
            b[:3, :6] @ a,
        ]

    for dtype in ("float32", "float64"):
        assert_agrees(function, normal(4, 6, 5, dtype=dtype), normal(5, 7, dtype=dtype))


def test_gathers_and_scatters_with_repeated_indices():
    def function(table, ids):
        rows = tf.gather(table, ids)
        return (
            rows,
            tf.math.unsorted_segment_sum(rows, ids, 7),
            tf.scatter_nd(ids[:, None], ids, [9]),
        )

    assert_agrees(function, normal(7, 40), integers(90, low=0, high=7))


def test_functions_from_nvidias_library():
    def function(x):
        return tf.tan(x), tf.abs(x) ** x, tf.sin(x * 1e7), tf.math.atan2(x, 2), x % 0.3

    assert_agrees(function, normal(50), tolerance=1e-4)
    assert_agrees(function, normal(50, dtype="float64"))


def test_convolution_and_pooling(monkeypatch):
    monkeypatch.setattr(test_convolution, "run", on_its_device)
    monkeypatch.setattr(test_convolution, "assert_tiers_agree", assert_agrees)
    choices = random.Random(11)
    for _ in range(6):
        test_convolution.check_convolution(choices)
        test_convolution.check_pooling(choices)


@pytest.mark.parametrize("seed", range(8))
def test_graphs_made_at_random(seed):
    with tf.device("CPU:0"):
        expected = test_random_graphs.outcome(seed, "off")
    assert_close(test_random_graphs.outcome(seed, "off"), expected, 2e-4)


def assemble(sources, folder):
    """As one module, since the assembler is slow to start."""
    (package,) = pytest.importorskip("nvidia.cuda_nvcc").__path__
    assert sources
    text = "\n".join(each.replace("@kernel(", f"@kernel{n}(") for n, each in enumerate(sources))
    declarations = set(re.findall(r"^declare .*", text, re.M))
    text = "\n".join([re.sub(r"^declare .*", "", text, flags=re.M), *declarations])
    for target in map(ptx.target_for, [(8, 0), (9, 0)]):
        (folder / "all.ptx").write_bytes(ptx.to_ptx(text, target))
        command = [Path(package, "bin", "ptxas"), f"-arch={target.cpu}", "-Werror", "all.ptx"]
        subprocess.run(command, cwd=folder, check=True)


def check_samples(samples, folder):
    emulator.sources.clear()
    with tier("off"), tf.device("CPU:0"):
        for sample in samples:
            check(sample, "GPU:0")
    if not settings.uses_cuda():
        assemble(list(emulator.sources.values()), folder)


def test_some_samples(tmp_path):
    check_samples(SAMPLES[::300], tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("part", range(PARTS))
def test_all_samples(part, tmp_path):
    check_samples(SAMPLES[part::PARTS], tmp_path)
