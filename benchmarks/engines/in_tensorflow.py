"""The workloads as TensorFlow code. tensorbrook runs this file unchanged."""

import numpy as np
import tensorflow as tf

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
    mean, variance = tf.nn.moments(x, axes=[-1], keepdims=True)
    normalized = (x - mean) * tf.math.rsqrt(variance + NORM_EPSILON)
    return normalized * weights[f"{name}.gain"] + weights[f"{name}.bias"]


def mlp(weights, x, sizes):
    last = len(sizes["widths"]) - 2
    for layer in range(last):
        x = tf.nn.relu(dense(weights, layer, x))
    return dense(weights, last, x)


def attention(qkv, heads):
    batch, tokens, _ = qkv.shape
    query, key, value = (
        tf.transpose(tf.reshape(part, [batch, tokens, heads, -1]), [0, 2, 1, 3])
        for part in tf.split(qkv, 3, axis=-1)
    )
    scores = tf.matmul(query, key, transpose_b=True) * query.shape[-1] ** -0.5
    future = np.triu(np.full((tokens, tokens), -1e9, np.float32), 1)
    mixed = tf.nn.softmax(scores + future) @ value
    return tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), [batch, tokens, -1])


def transformer(weights, ids, sizes):
    x = tf.gather(weights["words"], ids) + weights["positions"]
    for layer in range(sizes["layers"]):
        qkv = dense(weights, f"{layer}.qkv", norm(weights, f"{layer}.attention_norm", x))
        x += dense(weights, f"{layer}.mix", attention(qkv, sizes["heads"]))
        hidden = dense(weights, f"{layer}.up", norm(weights, f"{layer}.mlp_norm", x))
        x += dense(weights, f"{layer}.down", tf.nn.gelu(hidden, approximate=False))
    return dense(weights, "head", norm(weights, "norm", x))


MODELS = {"mlp": mlp, "transformer": transformer}


class Adam:
    def __init__(self, variables):
        self.steps = tf.Variable(0.0, trainable=False)
        self.slots = [
            (variable, *(tf.Variable(tf.zeros_like(variable), trainable=False) for _ in range(2)))
            for variable in variables
        ]

    def apply(self, gradients):
        self.steps.assign_add(1.0)
        correction = tf.sqrt(1 - BETA_2**self.steps)
        rate = LEARNING_RATE * correction / (1 - BETA_1**self.steps)
        epsilon = ADAM_EPSILON * correction
        for gradient, (variable, mean, square) in zip(gradients, self.slots, strict=True):
            gradient = tf.convert_to_tensor(gradient)
            mean.assign(BETA_1 * mean + (1 - BETA_1) * gradient)
            square.assign(BETA_2 * square + (1 - BETA_2) * tf.square(gradient))
            variable.assign_sub(rate * mean / (tf.sqrt(square) + epsilon))


class Engine:
    def __init__(self, name, traced):
        jit_compile = True if name == "tensorflow-xla" else None
        self.wrap = tf.function(jit_compile=jit_compile) if traced else lambda function: function

    def add(self, array):
        a = tf.constant(array)
        return lambda: a + a

    def call(self, array):
        a, function = tf.constant(array), self.wrap(lambda x: x * 2.0 + 1.0)
        return lambda: function(a)

    def train(self, task, problem, sizes):
        model = MODELS[task]
        weights = {name: tf.Variable(array) for name, array in problem.weights.items()}
        variables = list(weights.values())
        optimizer = Adam(variables)
        batches = batch_order([(tf.constant(x), tf.constant(y)) for x, y in problem.batches])

        @self.wrap
        def step(x, y):
            with tf.GradientTape() as tape:
                logits = model(weights, x, sizes)
                loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(y, logits))
            optimizer.apply(tape.gradient(loss, variables))
            return loss

        return lambda: step(*next(batches))
