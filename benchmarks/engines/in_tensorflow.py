"""The workloads as TensorFlow code. tensorbrook runs this file unchanged."""

import numpy as np
import tensorflow as tf

from benchmarks.problems import (
    ADAM_EPSILON,
    BETA_1,
    BETA_2,
    LEARNING_RATE,
    NORM_EPSILON,
    NORM_MOMENTUM,
    batch_order,
    is_trained,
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


def convolve_and_norm(weights, name, x, stride=1):
    x = tf.nn.conv2d(x, weights[f"{name}.filter"], stride, "SAME")
    mean, variance = tf.nn.moments(x, axes=[0, 1, 2])
    for moving, value in [("moving_mean", mean), ("moving_variance", variance)]:
        average = weights[f"{name}.{moving}"]
        average.assign(NORM_MOMENTUM * average + (1 - NORM_MOMENTUM) * value)
    gain, bias = weights[f"{name}.gain"], weights[f"{name}.bias"]
    return tf.nn.batch_normalization(x, mean, variance, bias, gain, NORM_EPSILON)


def convnet(weights, x, sizes):
    x = tf.nn.relu(convolve_and_norm(weights, "stem", x))
    for block in range(len(sizes["widths"])):
        stride = 2 if block else 1
        hidden = tf.nn.relu(convolve_and_norm(weights, f"{block}.first", x, stride))
        shortcut = convolve_and_norm(weights, f"{block}.shortcut", x, stride) if block else x
        x = tf.nn.relu(convolve_and_norm(weights, f"{block}.second", hidden) + shortcut)
    return dense(weights, "head", tf.reduce_mean(x, axis=[1, 2]))


def lstm(weights, x, sizes):
    sequence = tf.transpose(x, [1, 0, 2])

    def advance(time, state, memory, outputs):
        gates = dense(weights, "input", sequence[time]) + state @ weights["state.matrix"]
        admit, keep, update, emit = tf.split(gates, 4, axis=-1)
        memory = tf.sigmoid(keep) * memory + tf.sigmoid(admit) * tf.tanh(update)
        state = tf.sigmoid(emit) * tf.tanh(memory)
        return time + 1, state, memory, outputs.write(time, state)

    steps, zeros = sizes["steps"], tf.zeros([x.shape[0], sizes["width"]])
    start = 0, zeros, zeros, tf.TensorArray(tf.float32, steps, element_shape=zeros.shape)
    *_, outputs = tf.while_loop(
        lambda time, *_: time < steps, advance, start, maximum_iterations=steps
    )
    return dense(weights, "head", tf.reduce_mean(outputs.stack(), axis=0))


MODELS = {"mlp": mlp, "transformer": transformer, "convnet": convnet, "lstm": lstm}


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
        variables = [variable for name, variable in weights.items() if is_trained(name)]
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

    def infer(self, path, *inputs):
        model = tf.saved_model.load(path)
        batches = batch_order(tf.nest.map_structure(tf.constant, inputs))
        return lambda: model.signatures["serving_default"](**next(batches))["output_0"].numpy()
