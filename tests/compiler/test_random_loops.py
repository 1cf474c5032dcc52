"""Random programs of loops, branches, lists and variables: native code against the interpreter."""

import random

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.compiler import lanes
from tensorbrook._src.core import settings
from tests.compiler.tiers import assert_close, in_tier

SEEDS = [*range(3), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 60))]


class Program:
    """Takes a sequence [steps, batch, width], two matrices and a count. The seed fixes the rest."""

    def __init__(self, seed):
        self.seed = seed
        rng = random.Random(seed)
        self.steps, self.batch = rng.randint(2, 6), rng.choice([1, 2, 5, 13])
        # The widest makes values that are updated in place.
        self.width = rng.choice([2, 3, 8, 19, 170])
        self.is_differentiated = rng.random() < 0.6
        self.dtype = rng.choice([np.float32, np.float64])

    def arguments(self):
        rng = np.random.default_rng(self.seed)
        matrices = rng.standard_normal((2, self.width, self.width)) / self.width**0.5
        sequence = rng.standard_normal((self.steps, self.batch, self.width))
        floats = [each.astype(self.dtype) for each in (sequence, *matrices)]
        return [*floats, np.int32(rng.integers(self.steps + 1))]

    def __call__(self, x, w, u, count):
        self.rng, self.x, self.matrices, self.count = random.Random(self.seed), x, (w, u), count
        with tf.GradientTape() as tape:
            if self.is_differentiated:
                tape.watch([x, w, u])
            results = self.loop([x[0], x[-1]], depth=0)
            loss = tf.add_n([tf.reduce_sum(tf.sin(each)) for each in results])
        if not self.is_differentiated:
            return results
        sources = self.rng.sample([x, w, u], self.rng.randint(1, 3))
        return results, tape.gradient(loss, sources, unconnected_gradients="zero")

    def index(self, t):
        last = self.steps - 1
        return self.rng.choice([t, t, t, last - t, t // 2, (t + self.count) % self.steps, 0, last])

    def value(self, values, t, depth):
        rng, x = self.rng, self.x
        a, b, w = rng.choice(values), rng.choice(values), rng.choice(self.matrices)
        choices = [
            lambda: tf.tanh(a @ w),
            lambda: tf.matmul(a, w, transpose_b=True) + b,
            lambda: a * tf.sigmoid(b),
            lambda: x[self.index(t)] @ w,
            lambda: tf.gather(x, self.index(t)) - a,
            lambda: tf.transpose(x, [1, 0, 2])[:, self.index(t)] * 0.5,
            lambda: tf.concat([a, x[t]], 1) @ tf.concat(self.matrices, 0) + w[0],
            lambda: tf.concat([a @ w[:, :1], b @ w[:, 1:]], 1),
            lambda: tf.where(x[t, :, :1] > 0, a, b),
            lambda: a - tf.reduce_mean(x[t], axis=1, keepdims=True) * tf.cast(t, a.dtype),
            lambda: self.counter(a),
            lambda: self.branch(values, t, depth + 1) if depth < 2 else -a,
            lambda: self.loop([a, b], depth + 1)[-1] if depth < 1 else a + b,
        ]
        return rng.choice(choices)()

    def counter(self, a):
        if self.rng.random() < 0.4:
            self.variable.assign_add(0.25)
        return a + self.variable

    def branch(self, values, t, depth):
        branches = [lambda: self.value(values, t, depth)] * 3
        if self.rng.random() < 0.3:
            return tf.switch_case(t - 1, branches)
        condition = self.rng.choice([t % 2 == 0, self.x[t, 0, 0] > 0, t < self.count])
        return tf.cond(condition, *branches[:2])

    def loop(self, initial, depth):
        rng, steps = self.rng, self.steps
        kind = rng.choice(["up", "up", "down", "part", "bounded", "unknown"])
        grows = kind in ("up", "part") and rng.random() < 0.3
        items = tf.TensorArray(
            self.dtype, 0 if grows else steps, grows, False, element_shape=initial[0].shape
        )
        if not grows and rng.random() < 0.3:
            items = items.unstack(self.x)

        def step(t, state, items):
            values = list(state)
            if not grows and rng.random() < 0.4:
                values.append(items.read(self.index(t)))
            for _ in range(rng.randint(1, 4)):
                values.append(self.value(values, t, depth))
            for _ in range(rng.choice([1, 1, 1, 2])):
                items = items.write(t if grows else self.index(t), rng.choice(values))
            state = [rng.choice([values[-1], rng.choice(values)]) for _ in state]
            return t + (-1 if kind == "down" else 1), state, items

        def goes_on(t, *_):
            limit = self.count if kind in ("bounded", "unknown") else steps
            return t >= 0 if kind == "down" else t < limit

        start = {"down": steps - 1, "part": 1}.get(kind, 0)
        limit = steps if kind == "bounded" else None
        _, state, items = tf.while_loop(
            goes_on, step, (start, initial, items), maximum_iterations=limit
        )
        return [*state, rng.choice([tf.reduce_mean(items.stack(), 0), items.read(0), state[0]])]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_loop_agrees_with_the_interpreter(seed, monkeypatch):
    monkeypatch.setattr(lanes, "_LEAST_WORK", 0)
    monkeypatch.setattr(settings, "thread_count", 2)
    program, outcomes = Program(seed), []
    for mode in ("always", "off"):
        program.variable = tf.Variable(program.dtype(0.5))
        with in_tier(mode):
            function = tf.function(program, autograph=False)
            results = [function(*program.arguments()) for _ in range(2)]
        tensors = tf.nest.flatten([results, program.variable])
        outcomes.append([np.asarray(tf.convert_to_tensor(each)) for each in tensors])
    assert_close(*outcomes, 1e-3 if program.dtype is np.float32 else 1e-9)
