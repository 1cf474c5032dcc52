"""How seeds, state, threads and forks decide which random numbers come next."""

import gc
import multiprocessing
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensorbrook as tf


@pytest.fixture(autouse=True)
def _unseeded(real_tf):
    yield
    tf.random.set_seed(None)
    real_tf.random.set_seed(None)


def eager_draws(tf):
    tf.random.set_seed(1234)
    draws = [tf.random.uniform([3], seed=1), tf.random.uniform([3], seed=1)]
    draws += [tf.random.normal([3], seed=1), tf.random.uniform([2]), tf.random.uniform([2])]
    tf.random.set_seed(1234)
    return [*draws, tf.random.uniform([3], seed=1), tf.random.uniform([2])]


def repeated_calls(tf):
    tf.random.set_seed(0)
    calls = [
        lambda: tf.random.truncated_normal([5], seed=0),
        lambda: tf.random.uniform([3], 0, 50, tf.int32, seed=-4),
        lambda: tf.random.shuffle(tf.range(7), seed=1),
        lambda: tf.random.categorical([[0.0, 1.0, 2.0]], 5, seed=1),
        lambda: tf.random.gamma([3], 2.0, seed=1),
        lambda: tf.random.poisson([3], 20.0, seed=1),
    ]
    return [call() for call in calls for _ in range(2)]


def op_seed_alone(tf):
    tf.random.set_seed(None)
    return [tf.random.uniform([2], seed=7), tf.random.uniform([2], seed=7)]


def traced_draws(tf):
    tf.random.set_seed(99)

    @tf.function
    def draw():
        return [tf.random.normal([5]), tf.random.uniform([6]), tf.random.uniform([6], seed=5)]

    draws = draw() + draw()
    tf.random.set_seed(99)
    return draws + draw()


def generators(tf):
    generator = tf.random.Generator.from_seed(42)
    draw = tf.function(lambda: [generator.normal([3]), generator.uniform([2], 0, 9, tf.int32)])
    draws = draw() + draw() + [child.uniform([2]) for child in generator.split(2)]
    draws += [tf.random.Generator(generator).normal([2]), generator.normal([2])]
    generator.reset_from_key_counter(2**64 - 1, [2, 3])
    draws += draw()
    generator.reset_from_seed([1, 2])
    return [*draws, generator.truncated_normal([3]), generator.state.read_value()]


@pytest.mark.parametrize(
    "program", [eager_draws, repeated_calls, op_seed_alone, traced_draws, generators]
)
def test_streams_are_tensorflows(program, real_tf, jit):
    for ours, theirs in zip(program(tf), program(real_tf), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("name", ["uniform", "normal", "truncated_normal"])
def test_long_streams_are_tensorflows(name, real_tf, jit):
    ours = tf.function(getattr(tf.random, f"stateless_{name}"))((70_001,), tf.constant([1, 2]))
    theirs = getattr(real_tf.random, f"stateless_{name}")([70_001], [1, 2])
    np.testing.assert_allclose(ours, theirs, atol=2e-6)


def test_long_shuffle_is_tensorflows(real_tf):
    ours, theirs = (
        module.random.experimental.stateless_shuffle(np.arange(20_000), [5, 6])
        for module in (tf, real_tf)
    )
    np.testing.assert_array_equal(ours, theirs)


def test_unseeded_draws_differ(jit):
    draw = tf.function(lambda: tf.random.uniform([4]))
    draws = [draw(), draw(), tf.random.uniform([4]), tf.random.uniform([4])]
    assert len({x.numpy().tobytes() for x in draws}) == len(draws)


def test_binomial_advances_its_generator():
    generator = tf.random.Generator.from_seed(1)
    first, second = (generator.binomial([20], 50.0, 0.4).numpy() for _ in range(2))
    assert (first != second).any()


def test_seeded_calls_keep_no_memory():
    tf.random.set_seed(7)
    tf.random.uniform([2])
    tracemalloc.start()
    try:
        for _ in range(2000):
            tf.random.uniform([2])
        gc.collect()
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert kept < 20_000


@pytest.mark.parametrize("source", ["op", "generator"])
def test_threads_share_out_one_stream(source):
    def draws(mapper):
        tf.random.set_seed(3)
        generator = tf.random.Generator.from_seed(3)

        def draw(_):
            values = tf.random.uniform([40], seed=1) if source == "op" else generator.uniform([40])
            return values.numpy().tobytes()

        return sorted(mapper(draw, range(200)))

    with ThreadPoolExecutor(4) as pool:
        assert draws(pool.map) == draws(map)


def in_a_fork(function):
    context = multiprocessing.get_context("fork")
    queue = context.Queue()
    child = context.Process(target=lambda: queue.put(function()), daemon=True)
    child.start()
    try:
        return queue.get(timeout=60)
    finally:
        child.kill()
        child.join()


@pytest.mark.parametrize("seeded", [False, True])
def test_a_fork_repeats_only_seeded_streams(seeded):
    tf.random.set_seed(5 if seeded else None)
    generator = tf.random.get_global_generator()
    if seeded:
        tf.random.set_global_generator(tf.random.Generator.from_seed(5))
    traced = tf.function(lambda: tf.random.normal([4]))

    def draw():
        values = tf.random.uniform([4]), traced(), tf.random.get_global_generator().uniform([4])
        return [x.numpy().tolist() for x in values]

    try:
        draw()
        repeated = [child == parent for child, parent in zip(in_a_fork(draw), draw(), strict=True)]
    finally:
        tf.random.set_global_generator(generator)
    assert repeated == [seeded] * 3


def test_absurd_size_is_refused():
    with pytest.raises(tf.errors.ResourceExhaustedError):
        tf.random.uniform([2**24, 2**24])
