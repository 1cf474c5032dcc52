"""The workloads in JAX: the whole step under one `jit`, with its state donated."""

import jax
import jax.numpy as jnp

from benchmarks.problems import (
    ADAM_EPSILON,
    BETA_1,
    BETA_2,
    LEARNING_RATE,
    NORM_EPSILON,
    batch_order,
)


def dense(weights, name, x):
    return x @ weights[f"{name}.matrix"] + weights[f"{name}.bias"]


def norm(weights, name, x):
    normalized = jax.nn.standardize(x, epsilon=NORM_EPSILON)
    return normalized * weights[f"{name}.gain"] + weights[f"{name}.bias"]


def mlp(weights, x, sizes):
    last = len(sizes["widths"]) - 2
    for layer in range(last):
        x = jax.nn.relu(dense(weights, layer, x))
    return dense(weights, last, x)


def attention(qkv, batch, heads):
    parts = (part.reshape(batch, len(qkv) // batch, heads, -1) for part in jnp.split(qkv, 3, -1))
    return jax.nn.dot_product_attention(*parts, is_causal=True).reshape(len(qkv), -1)


def transformer(weights, ids, sizes):
    # With one row for each token, every dense layer is a plain matrix product.
    x = (weights["words"][ids] + weights["positions"]).reshape(ids.size, -1)
    for layer in range(sizes["layers"]):
        qkv = dense(weights, f"{layer}.qkv", norm(weights, f"{layer}.attention_norm", x))
        x += dense(weights, f"{layer}.mix", attention(qkv, len(ids), sizes["heads"]))
        hidden = dense(weights, f"{layer}.up", norm(weights, f"{layer}.mlp_norm", x))
        x += dense(weights, f"{layer}.down", jax.nn.gelu(hidden, approximate=False))
    return dense(weights, "head", norm(weights, "norm", x))


def lstm(weights, x, sizes):
    def advance(carried, from_input):
        state, memory = carried
        admit, keep, update, emit = jnp.split(from_input + state @ weights["state.matrix"], 4, -1)
        memory = jax.nn.sigmoid(keep) * memory + jax.nn.sigmoid(admit) * jnp.tanh(update)
        state = jax.nn.sigmoid(emit) * jnp.tanh(memory)
        return (state, memory), state

    zeros = jnp.zeros((len(x), sizes["width"]))
    _, outputs = jax.lax.scan(advance, (zeros, zeros), dense(weights, "input", x.swapaxes(0, 1)))
    return dense(weights, "head", outputs.mean(0))


MODELS = {"mlp": mlp, "transformer": transformer, "lstm": lstm}


def adam(state, gradients):
    weights, means, squares, steps = state
    steps += 1
    correction = jnp.sqrt(1 - BETA_2**steps)
    rate, epsilon = LEARNING_RATE * correction / (1 - BETA_1**steps), ADAM_EPSILON * correction
    means = jax.tree.map(lambda m, g: BETA_1 * m + (1 - BETA_1) * g, means, gradients)
    squares = jax.tree.map(lambda s, g: BETA_2 * s + (1 - BETA_2) * g * g, squares, gradients)
    weights = jax.tree.map(
        lambda w, m, s: w - rate * m / (jnp.sqrt(s) + epsilon), weights, means, squares
    )
    return weights, means, squares, steps


class Engine:
    def __init__(self, name, traced):
        self.wrap = jax.jit if traced else lambda function, **options: function

    def add(self, array):
        a = jnp.array(array)
        return lambda: (a + a).block_until_ready()

    def call(self, array):
        a, function = jnp.array(array), self.wrap(lambda x: x * 2.0 + 1.0)
        return lambda: function(a).block_until_ready()

    def train(self, task, problem, sizes):
        model = MODELS[task]
        weights = jax.tree.map(jnp.array, problem.weights)
        means, squares = (jax.tree.map(jnp.zeros_like, weights) for _ in range(2))
        state = weights, means, squares, jnp.zeros((), jnp.float32)
        batches = batch_order(jax.tree.map(jnp.array, problem.batches))

        def loss_of(weights, x, y):
            logits = model(weights, x, sizes)
            picked = jnp.take_along_axis(logits, y.reshape(-1, 1), axis=-1)
            return jnp.mean(jax.nn.logsumexp(logits, axis=-1, keepdims=True) - picked)

        def update(state, x, y):
            loss, gradients = jax.value_and_grad(loss_of)(state[0], x, y)
            return adam(state, gradients), loss

        update = self.wrap(update, donate_argnums=0)

        def step():
            nonlocal state
            state, loss = update(state, *next(batches))
            return loss.block_until_ready()

        return step
