"""The workloads in PyTorch, with its fused Adam, layer norm and attention."""

import torch
from torch.nn import functional

from benchmarks.problems import (
    ADAM_EPSILON,
    BETA_1,
    BETA_2,
    LEARNING_RATE,
    NORM_EPSILON,
    batch_order,
)


def dense(weights, name, x):
    return functional.linear(x, weights[f"{name}.matrix"], weights[f"{name}.bias"])


def norm(weights, name, x):
    gain, bias = weights[f"{name}.gain"], weights[f"{name}.bias"]
    return functional.layer_norm(x, gain.shape, gain, bias, NORM_EPSILON)


def mlp(weights, x, sizes):
    last = len(sizes["widths"]) - 2
    for layer in range(last):
        x = dense(weights, layer, x).relu_()
    return dense(weights, last, x)


def attention(qkv, heads):
    parts = (part.unflatten(-1, (heads, -1)).transpose(1, 2) for part in qkv.chunk(3, -1))
    mixed = functional.scaled_dot_product_attention(*parts, is_causal=True)
    return mixed.transpose(1, 2).flatten(2)


def transformer(weights, ids, sizes):
    x = functional.embedding(ids, weights["words"]) + weights["positions"]
    for layer in range(sizes["layers"]):
        qkv = dense(weights, f"{layer}.qkv", norm(weights, f"{layer}.attention_norm", x))
        x = x + dense(weights, f"{layer}.mix", attention(qkv, sizes["heads"]))
        hidden = dense(weights, f"{layer}.up", norm(weights, f"{layer}.mlp_norm", x))
        x = x + dense(weights, f"{layer}.down", functional.gelu(hidden))
    return dense(weights, "head", norm(weights, "norm", x)).flatten(0, 1)


MODELS = {"mlp": mlp, "transformer": transformer}


class Engine:
    def __init__(self, name, traced):
        self.wrap = torch.compile if name == "torch-compile" else lambda function: function
        # TensorFlow and XLA flush them by default. Adam's averages decay into slow denormals.
        torch.set_flush_denormal(True)

    def add(self, array):
        a = torch.tensor(array)
        return lambda: a + a

    def call(self, array):
        a, function = torch.tensor(array), self.wrap(lambda x: x * 2.0 + 1.0)
        return lambda: function(a)

    def train(self, task, problem, sizes):
        model = MODELS[task]
        weights = {
            name: torch.from_numpy((a.T if name.endswith(".matrix") else a).copy()).requires_grad_()
            for name, a in problem.weights.items()
        }
        optimizer = torch.optim.Adam(
            weights.values(), LEARNING_RATE, (BETA_1, BETA_2), ADAM_EPSILON, fused=True
        )
        batches = batch_order(
            [(torch.tensor(x), torch.tensor(y).long().flatten()) for x, y in problem.batches]
        )
        loss_of = self.wrap(lambda x, y: functional.cross_entropy(model(weights, x, sizes), y))

        def step():
            optimizer.zero_grad()
            loss = loss_of(*next(batches))
            loss.backward()
            optimizer.step()
            return loss.detach()

        return step
