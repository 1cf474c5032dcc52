"""A tape that comes back gives the same gradients once its backward pass has been traced."""

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.tracing import repeated_gradients
from tests.compiler.random_graphs import RandomProgram
from tests.compiler.tiers import assert_close


@pytest.fixture(autouse=True, params=["auto", "always"])
def traces(request, monkeypatch):
    monkeypatch.setenv("TENSORBROOK_JIT", request.param)
    monkeypatch.setattr(repeated_gradients, "REPEATS_BEFORE_TRACING", 1)
    monkeypatch.setattr(repeated_gradients, "_seen", [])
    return lambda: sum(entry.backward is not None for entry in repeated_gradients._seen)


def gradient(function, x):
    x = tf.constant(x)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    return tape.gradient(y, x)


@pytest.mark.parametrize("seed", [seed for seed in range(100, 130) if seed % 3])
def test_random_programs(seed):
    def outcome():
        program = RandomProgram(seed)
        results = program(*map(tf.constant, program.inputs))
        return [value.numpy() for value in [*results, *program.variables]]

    first = outcome()
    assert_close(outcome(), first, 2e-4)


def test_values_and_indices_are_not_baked_in(traces):
    table = tf.Variable(tf.ones([4, 2]))
    for row in range(4):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.gather(table, [row]) * float(row + 1))
        slices, unused = tape.gradient(loss, [table, tf.Variable(1.0)])
        assert (slices.indices.numpy().tolist(), unused) == ([row], None)
        assert slices.values.numpy().tolist() == [[row + 1] * 2]
    assert traces() == 1


def test_axes_and_wiring_tell_tapes_apart():
    x, weights = np.ones((2, 2), np.float32), tf.constant([1.0, 2.0])
    for axis in (0, 0, 0, 1, 1, 1):
        found = gradient(lambda x, axis=axis: tf.reduce_sum(x, axis) * weights, x)
        assert found.numpy().tolist() == [[[1, 2], [1, 2]], [[1, 1], [2, 2]]][axis]
    for function, expected in [(lambda x: x * x, 6), (lambda x: x * tf.constant(3.0), 3)] * 3:
        assert float(gradient(function, 3.0)) == expected


def test_custom_gradients_run_every_time(traces):
    scales = iter([1.0, 2.0, 3.0])
    function = tf.custom_gradient(lambda x: (x + 0, lambda grad: grad * next(scales)))
    assert [float(gradient(function, 1.0)) for _ in range(3)] == [1, 2, 3]
    assert not traces()


def test_a_tape_with_moments_is_traced(traces):
    for _ in range(3):
        found = gradient(lambda x: tf.nn.moments(x, [0])[1], [1.0, 3.0])
        assert found.numpy().tolist() == [-1, 1]
    assert traces() == 1


def test_an_outer_tape_still_sees_the_backward_pass():
    def derivative(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = x * x * x
        return tape.gradient(y, x)

    assert [float(gradient(derivative, 2.0)) for _ in range(3)] == [12] * 3


def test_few_tapes_are_kept(traces):
    for length in range(1, 50):
        for _ in range(1 + length % 2):
            gradient(tf.square, tf.ones(length))
    assert traces() == repeated_gradients._TRACED_KEPT
    assert len(repeated_gradients._seen) <= traces() + repeated_gradients._COUNTED_KEPT
