"""Writes one file for `exports`, with real TensorFlow. Its argument is the job, as JSON."""

import json
import os
import sys

import keras
import numpy as np
import tensorflow as tf

from benchmarks import problems

_APPLICATIONS = {
    "resnet50": keras.applications.ResNet50,
    "mobilenetv2": keras.applications.MobileNetV2,
}
_CALIBRATION_IMAGES = 4
_ONNX_OPSET = 17


def _image_classifier(name, sizes):
    """Its batch norms have real statistics, without which the activations vanish or overflow."""
    image = keras.Input((sizes["image"], sizes["image"], 3), name="image")
    model = _APPLICATIONS[name](weights=None, input_tensor=image)
    generator = np.random.default_rng(0)
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
            layer.gamma.assign(generator.uniform(0.5, 1.0, layer.gamma.shape))
            layer.beta.assign(generator.uniform(0.0, 0.5, layer.beta.shape))
    model(problems.images(_CALIBRATION_IMAGES, sizes["image"]), training=True)
    return model


def _bert(layers, width, heads, vocabulary, tokens):
    weights = problems.bert_weights(layers, width, vocabulary, tokens)

    def apply(layer, names, *arguments, **options):
        """Calls a new layer, and gives it the weights of those names."""
        result = layer(*arguments, **options)
        arrays = [a for name in names for key, a in weights.items() if key.startswith(f"{name}.")]
        for variable, array in zip(layer.weights, arrays, strict=True):
            variable.assign(array.reshape(variable.shape))
        return result

    def norm(name, x):
        return apply(keras.layers.LayerNormalization(epsilon=problems.NORM_EPSILON), [name], x)

    inputs = [keras.Input([tokens], dtype="int32", name=n) for n in ["ids", "segments", "mask"]]
    ids, segments, mask = inputs
    x = apply(keras.layers.Embedding(vocabulary, width), ["words"], ids)
    x += apply(keras.layers.Embedding(2, width), ["segments"], segments)
    x = norm("norm", x + weights["positions.table"][None])
    visible = keras.ops.expand_dims(keras.ops.cast(mask, "bool"), 1)
    for layer in range(layers):
        attention = keras.layers.MultiHeadAttention(heads, width // heads)
        names = [f"{layer}.{name}" for name in ["query", "key", "value", "mix"]]
        x += apply(attention, names, x, x, attention_mask=visible)
        x = norm(f"{layer}.attention_norm", x)
        hidden = apply(keras.layers.Dense(4 * width, "gelu"), [f"{layer}.up"], x)
        x += apply(keras.layers.Dense(width), [f"{layer}.down"], hidden)
        x = norm(f"{layer}.mlp_norm", x)
    return keras.Model(inputs, x)


def write_saved_model(path, model, sizes):
    keras.utils.set_random_seed(0)
    built = _bert(**sizes) if model == "bert" else _image_classifier(model, sizes)
    built.export(path, verbose=False)


def write_onnx(path, model, sizes, saved_model):
    inputs = problems.model_inputs(model, sizes)
    if model == "bert":  # tf2onnx runs out of memory on it.
        import torch

        from benchmarks.engines.in_torch import Bert

        arguments = tuple(map(torch.from_numpy, inputs.values()))
        options = {"input_names": list(inputs), "opset_version": _ONNX_OPSET, "dynamo": False}
        torch.onnx.export(Bert(sizes).eval(), arguments, path, **options)
        return
    import tf2onnx

    loaded = tf.saved_model.load(saved_model)
    signature = [tf.TensorSpec(array.shape, array.dtype, name) for name, array in inputs.items()]
    function = tf.function(lambda image: loaded.signatures["serving_default"](image=image))
    tf2onnx.convert.from_function(function, signature, opset=_ONNX_OPSET, output_path=path)


def write(path, **job):
    partial = f"{path}.partial"  # An export that was interrupted is never taken for a whole one.
    (write_onnx if path.endswith(".onnx") else write_saved_model)(partial, **job)
    os.replace(partial, path)


if __name__ == "__main__":
    write(**json.loads(sys.argv[1]))
