"""The weights, data and constants that every engine starts from."""

import itertools
from typing import NamedTuple

import numpy as np

LEARNING_RATE, BETA_1, BETA_2, ADAM_EPSILON = 1e-3, 0.9, 0.999, 1e-8
NORM_EPSILON = 1e-5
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
