"""The workloads in PyTorch, with its fused Adam, norms, attention and LSTM."""

import torch
from torch.nn import functional

from benchmarks.problems import (
    ADAM_EPSILON,
    BETA_1,
    BETA_2,
    LEARNING_RATE,
    NORM_EPSILON,
    NORM_MOMENTUM,
    batch_order,
    bert_weights,
    is_trained,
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


def attention(parts, heads, **masking):
    parts = (part.unflatten(-1, (heads, -1)).transpose(1, 2) for part in parts)
    mixed = functional.scaled_dot_product_attention(*parts, **masking)
    return mixed.transpose(1, 2).flatten(2)


def transformer(weights, ids, sizes):
    x = functional.embedding(ids, weights["words"]) + weights["positions"]
    for layer in range(sizes["layers"]):
        qkv = dense(weights, f"{layer}.qkv", norm(weights, f"{layer}.attention_norm", x))
        mixed = attention(qkv.chunk(3, -1), sizes["heads"], is_causal=True)
        x = x + dense(weights, f"{layer}.mix", mixed)
        hidden = dense(weights, f"{layer}.up", norm(weights, f"{layer}.mlp_norm", x))
        x = x + dense(weights, f"{layer}.down", functional.gelu(hidden))
    return dense(weights, "head", norm(weights, "norm", x)).flatten(0, 1)


def convolve_and_norm(weights, name, x, stride=1):
    kernel = weights[f"{name}.filter"]
    padding = kernel.shape[-1] // 2
    if padding and stride == 2 and x.shape[-1] % 2 == 0:  # TensorFlow pads only the far side.
        x, padding = functional.pad(x, (0, 1, 0, 1)), 0
    x = functional.conv2d(x, kernel, None, stride, padding)
    parts = (weights[f"{name}.{key}"] for key in ["moving_mean", "moving_variance", "gain", "bias"])
    return functional.batch_norm(x, *parts, True, 1 - NORM_MOMENTUM, NORM_EPSILON)


def convnet(weights, x, sizes):
    x = convolve_and_norm(weights, "stem", x.permute(0, 3, 1, 2)).relu_()
    for block in range(len(sizes["widths"])):
        stride = 2 if block else 1
        hidden = convolve_and_norm(weights, f"{block}.first", x, stride).relu_()
        shortcut = convolve_and_norm(weights, f"{block}.shortcut", x, stride) if block else x
        x = convolve_and_norm(weights, f"{block}.second", hidden).add_(shortcut).relu_()
    return dense(weights, "head", x.mean((2, 3)))


def lstm(weights, x, sizes):
    zeros, bias = torch.zeros(1, len(x), sizes["width"]), weights["input.bias"]
    parameters = weights["input.matrix"], weights["state.matrix"], bias, torch.zeros_like(bias)
    options = {"num_layers": 1, "dropout": 0.0, "train": True, "bidirectional": False}
    outputs, _, _ = torch.lstm(x, (zeros, zeros), parameters, True, **options, batch_first=True)
    return dense(weights, "head", outputs.mean(1))


MODELS = {"mlp": mlp, "transformer": transformer, "convnet": convnet, "lstm": lstm}


def to_tensor(name, array):
    """A weight in the layout that PyTorch is fastest with."""
    if name.endswith(".filter"):
        kernel = torch.from_numpy(array.transpose(3, 2, 0, 1).copy())
        return kernel.to(memory_format=torch.channels_last)
    return torch.as_tensor((array.T if name.endswith(".matrix") else array).copy())


class Bert(torch.nn.Module):
    def __init__(self, sizes):
        super().__init__()
        self.layers, self.heads = sizes["layers"], sizes["heads"]
        arrays = bert_weights(self.layers, sizes["width"], sizes["vocabulary"], sizes["tokens"])
        self.weights = {name: to_tensor(name, arrays.pop(name)) for name in list(arrays)}

    def forward(self, ids, segments, mask):
        weights = self.weights
        x = functional.embedding(ids, weights["words.table"])
        x = x + functional.embedding(segments, weights["segments.table"])
        x = norm(weights, "norm", x + weights["positions.table"])
        hiding = (1.0 - mask[:, None, None].float()) * -1e9
        for layer in range(self.layers):
            parts = (dense(weights, f"{layer}.{name}", x) for name in ["query", "key", "value"])
            x = x + dense(weights, f"{layer}.mix", attention(parts, self.heads, attn_mask=hiding))
            x = norm(weights, f"{layer}.attention_norm", x)
            hidden = functional.gelu(dense(weights, f"{layer}.up", x))
            x = norm(weights, f"{layer}.mlp_norm", x + dense(weights, f"{layer}.down", hidden))
        return x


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
        weights = {name: to_tensor(name, array) for name, array in problem.weights.items()}
        trained = [weight.requires_grad_() for name, weight in weights.items() if is_trained(name)]
        optimizer = torch.optim.Adam(
            trained, LEARNING_RATE, (BETA_1, BETA_2), ADAM_EPSILON, fused=True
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

    def infer(self, sizes, inputs):
        """BERT alone, which is written out above."""
        model, tensors = Bert(sizes), list(map(torch.from_numpy, inputs.values()))
        return torch.inference_mode()(lambda: model(*tensors))
