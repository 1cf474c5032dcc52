"""The weights, data and constants that every engine starts from."""

import itertools
from typing import NamedTuple

import numpy as np

LEARNING_RATE, BETA_1, BETA_2, ADAM_EPSILON = 1e-3, 0.9, 0.999, 1e-8
NORM_EPSILON, NORM_MOMENTUM = 1e-5, 0.9
# The first steps repeat one batch, so that their losses show whether the updates are right.
CHECKED_STEPS = 5
_BATCHES = 16


class Problem(NamedTuple):
    weights: dict[str, np.ndarray]
    batches: list[tuple[np.ndarray, np.ndarray]]


def batch_order(batches):
    return itertools.chain([batches[0]] * CHECKED_STEPS, itertools.cycle(batches))


def vector(length):
    return np.linspace(-1, 2, length, dtype=np.float32)


def _dense(generator, name, inputs, outputs):
    matrix = generator.standard_normal((inputs, outputs), np.float32) * inputs**-0.5
    return {f"{name}.matrix": matrix, f"{name}.bias": np.zeros(outputs, np.float32)}


def _norm(name, width):
    return {f"{name}.gain": np.ones(width, np.float32), f"{name}.bias": np.zeros(width, np.float32)}


def mlp(widths, batch):
    """Dense layers with ReLU between them, under softmax cross-entropy."""
    generator = np.random.default_rng(0)
    weights = {}
    for layer, (inputs, outputs) in enumerate(itertools.pairwise(widths)):
        weights |= _dense(generator, layer, inputs, outputs)
    features = generator.standard_normal((_BATCHES, batch, widths[0]), np.float32)
    labels = generator.integers(widths[-1], size=(_BATCHES, batch), dtype=np.int32)
    return Problem(weights, list(zip(features, labels, strict=True)))


def transformer(layers, width, heads, vocabulary, batch, tokens):
    """A causal language model: learned positions, pre-norm blocks, exact GELU at 4x the width."""
    if width % heads:
        raise ValueError(f"A width of {width} cannot be split among {heads} heads.")
    generator = np.random.default_rng(0)
    weights = {
        "words": 0.1 * generator.standard_normal((vocabulary, width), np.float32),
        "positions": 0.1 * generator.standard_normal((tokens, width), np.float32),
    }
    for layer in range(layers):
        weights |= _norm(f"{layer}.attention_norm", width)
        weights |= _dense(generator, f"{layer}.qkv", width, 3 * width)
        weights |= _dense(generator, f"{layer}.mix", width, width)
        weights |= _norm(f"{layer}.mlp_norm", width)
        weights |= _dense(generator, f"{layer}.up", width, 4 * width)
        weights |= _dense(generator, f"{layer}.down", 4 * width, width)
    weights |= _norm("norm", width) | _dense(generator, "head", width, vocabulary)
    texts = generator.integers(vocabulary, size=(_BATCHES, batch, tokens + 1), dtype=np.int32)
    return Problem(weights, [(text[:, :-1].copy(), text[:, 1:].copy()) for text in texts])


def _filter(generator, name, size, inputs, outputs):
    shape, scale = (size, size, inputs, outputs), (2 / (size * size * inputs)) ** 0.5
    return {f"{name}.filter": generator.standard_normal(shape, np.float32) * scale}


def convnet(widths, image, classes, batch):
    """A 3x3 stem and a residual block for each width, with batch norm after every convolution.

    Blocks after the first halve the image, and so have a 1x1 convolution on their shortcut.
    """
    generator = np.random.default_rng(0)
    layers = {"stem": (3, 3, widths[0])}
    for block, (inputs, outputs) in enumerate(itertools.pairwise([widths[0], *widths])):
        layers[f"{block}.first"] = 3, inputs, outputs
        layers[f"{block}.second"] = 3, outputs, outputs
        if block:
            layers[f"{block}.shortcut"] = 1, inputs, outputs
    weights = _dense(generator, "head", widths[-1], classes)
    for name, (size, inputs, outputs) in layers.items():
        weights |= _filter(generator, name, size, inputs, outputs) | _norm(name, outputs)
        weights[f"{name}.moving_mean"] = np.zeros(outputs, np.float32)
        weights[f"{name}.moving_variance"] = np.ones(outputs, np.float32)
    images = generator.standard_normal((_BATCHES, batch, image, image, 3), np.float32)
    labels = generator.integers(classes, size=(_BATCHES, batch), dtype=np.int32)
    return Problem(weights, list(zip(images, labels, strict=True)))


def lstm(steps, inputs, width, classes, batch):
    """One LSTM layer, whose outputs are averaged over time and classified."""
    generator = np.random.default_rng(0)
    weights = _dense(generator, "input", inputs, 4 * width)
    weights["state.matrix"] = _dense(generator, "state", width, 4 * width)["state.matrix"]
    weights |= _dense(generator, "head", width, classes)
    sequences = generator.standard_normal((_BATCHES, batch, steps, inputs), np.float32)
    labels = generator.integers(classes, size=(_BATCHES, batch), dtype=np.int32)
    return Problem(weights, list(zip(sequences, labels, strict=True)))


def is_trained(name):
    return ".moving_" not in name


def images(batch, image):
    return np.random.default_rng(1).standard_normal((batch, image, image, 3), np.float32)


def bert_weights(layers, width, vocabulary, tokens):
    """An encoder with post-norm blocks. No gain is one and no bias is zero, as after training."""
    generator = np.random.default_rng(0)
    weights = {
        f"{name}.table": 0.1 * generator.standard_normal((rows, width), np.float32)
        for name, rows in {"words": vocabulary, "positions": tokens, "segments": 2}.items()
    }
    weights |= _norm("norm", width)
    for layer in range(layers):
        for name in ["query", "key", "value", "mix"]:
            weights |= _dense(generator, f"{layer}.{name}", width, width)
        weights |= _dense(generator, f"{layer}.up", width, 4 * width)
        weights |= _dense(generator, f"{layer}.down", 4 * width, width)
        weights |= _norm(f"{layer}.attention_norm", width) | _norm(f"{layer}.mlp_norm", width)
    for array in weights.values():
        if array.ndim == 1:
            array += 0.05 * generator.standard_normal(array.shape, np.float32)
    return weights


def model_inputs(model, sizes):
    """The arguments of an exported model, by name."""
    if model != "bert":
        return {"image": images(sizes["batch"], sizes["image"])}
    shape = sizes["batch"], sizes["tokens"]
    progress = np.broadcast_to(np.linspace(0, 1, sizes["tokens"]), shape)
    return {
        "ids": np.random.default_rng(1).integers(sizes["vocabulary"], size=shape, dtype=np.int32),
        "segments": (progress > 0.5).astype(np.int32),
        "mask": (progress < 0.9).astype(np.int32),
    }
