"""Ordinary Keras programs. Each returns plain values, and runs on either library."""

import copy
import functools
import pickle

import keras
import numpy as np
import tensorflow as tf
from keras.src.legacy.saving import json_utils
from tensorflow.keras import layers


def program(function):
    @functools.wraps(function)
    def run(*args):
        keras.backend.clear_session(free_memory=False)
        keras.utils.set_random_seed(3)
        return keras.tree.map_structure(np.asarray, function(*args))

    return run


def _normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def _labels(count, classes=3):
    return np.arange(count) % classes


def _mlp(*middle):
    return keras.Sequential([keras.Input((5,)), layers.Dense(8, "tanh"), *middle, layers.Dense(3)])


def _trained(model, x, y=None, optimizer="sgd", compiled=None, **options):
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(optimizer, loss, metrics=["accuracy"], **compiled or {})
    history = model.fit(x, y, epochs=2, shuffle=False, verbose=0, **options)
    return {"history": history.history, "weights": model.get_weights()}


@program
def fit_evaluate_predict():
    x, y = _normal(45, 5), _labels(45)
    model = _mlp(layers.BatchNormalization(), layers.Dropout(0.2))
    schedule = keras.callbacks.LearningRateScheduler(lambda epoch: 0.1 / (1 + epoch))
    options = {"validation_split": 0.2, "class_weight": {0: 1, 1: 2, 2: 3}, "batch_size": 8}
    results = _trained(model, x, y, callbacks=[schedule], **options)
    return results, model.evaluate(x, y, verbose=0), model.predict(x, verbose=0)


@program
def several_steps_a_call():
    batches = tf.data.Dataset.from_tensor_slices((_normal(45, 5), _labels(45))).batch(8)
    optimizer = keras.optimizers.AdamW(0.01, epsilon=1e-3, clipnorm=1.0, use_ema=True)
    return _trained(_mlp(), batches, None, optimizer, {"steps_per_execution": 4})


@program
def from_a_generator():
    def batches():
        while True:
            yield _normal(6, 5), _labels(6)

    optimizer = keras.optimizers.SGD(0.1, momentum=0.9, gradient_accumulation_steps=2)
    return _trained(_mlp(), batches(), None, optimizer, steps_per_epoch=3)


@program
def split_batches():
    parts = keras.utils.split_dataset(tf.data.Dataset.range(10).batch(3), left_size=0.6)
    return [list(part) for part in parts]


@program
def mixed_precision():
    keras.mixed_precision.set_global_policy("mixed_float16")
    try:
        model = _mlp()
        results = _trained(model, _normal(16, 5), _labels(16))
    finally:
        keras.mixed_precision.set_global_policy("float32")
    return results, model.optimizer.dynamic_scale.numpy(), model(_normal(1, 5)).dtype.name


def _text_model():
    vectorize = layers.TextVectorization(output_sequence_length=4)
    vectorize.adapt(["the cat sat", "the dog ran", "the cat ran off", "the cat"])
    text = keras.Input((), dtype="string")
    x = layers.Embedding(10, 4, mask_zero=True)(vectorize(text))
    x = x + layers.MultiHeadAttention(2, 2)(x, x, use_causal_mask=True)
    return keras.Model(text, layers.Dense(3)(layers.GRU(3)(layers.LayerNormalization()(x))))


@program
def text_attention_and_recurrence():
    texts = tf.constant(["The cat, sat", "a dog", "the dog ran off again", "cat"])
    return _trained(_text_model(), texts, _labels(4))


@program
def custom_training_loop():
    model, optimizer, mean = _mlp(), tf.optimizers.RMSprop(0.01), tf.metrics.Mean()

    @tf.function
    def step(x, factor):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.multiply(factor, 0.5) * model(x) ** 2)
        sources = model.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, sources), sources, strict=True))
        mean.update_state(loss)

    for factor in (keras.Variable(2.0), keras.Variable(np.ones((4, 1), np.float32))) * 2:
        tf.distribute.get_strategy().run(step, (_normal(4, 5), factor))
    return mean.result(), model.get_weights()


@program
def copies():
    model = _mlp()
    model.compile("adam", "mse")
    model.train_on_batch(_normal(4, 5), _normal(4, 3))
    twins = [copy.deepcopy(model), pickle.loads(pickle.dumps(model))]
    sparse = pickle.loads(pickle.dumps(tf.sparse.from_dense([0, 2])))
    return [twin(_normal(2, 5)) for twin in twins], sparse.values


@program
def specs_in_older_files():
    text = json_utils.Encoder().encode([tf.TensorSpec((None, 2)), tf.ragged.constant([[1], []])])
    spec, ragged = json_utils.decode(text)
    return spec == tf.TensorSpec((None, 2)), ragged.row_splits


@program
def application(name):
    model = getattr(keras.applications, name)(weights=None, input_shape=(32, 32, 3), classes=3)
    return model(_normal(2, 32, 32, 3), training=True)


def _stored_inputs(kind):
    return tf.constant(["the cat ran", "dog"]) if kind == "text" else _normal(2, 5)


@program
def store(kind, folder):
    """Writes a model in every format, and returns what it computes."""
    model = _text_model() if kind == "text" else _mlp(layers.BatchNormalization())
    model.compile("adam", "mse")
    model.train_on_batch(_stored_inputs(kind), _normal(2, 3))
    model.save(folder / "model.keras")
    model.export(str(folder / "export"))
    tf.saved_model.save(model, str(folder / "whole"))
    tf.train.Checkpoint(model=model).write(str(folder / "checkpoint"))
    return model(_stored_inputs(kind))


@program
def load(kind, folder):
    """What the model that `store` wrote computes, by each way of reading it."""
    x = _stored_inputs(kind)
    export, whole = (tf.saved_model.load(str(folder / name)) for name in ("export", "whole"))
    fresh = _text_model() if kind == "text" else _mlp(layers.BatchNormalization())
    tf.train.Checkpoint(model=fresh).read(str(folder / "checkpoint")).expect_partial()
    return {
        "archive": keras.models.load_model(folder / "model.keras")(x),
        "endpoint": export.serve(x),
        "signature": export.signatures["serving_default"](tf.constant(x))["output_0"],
        "layer": layers.TFSMLayer(str(folder / "export"))(tf.constant(x)),
        "whole": whole.signatures["serving_default"](tf.constant(x))["output_0"],
        "checkpoint": fresh(x),
    }


@program
def several_endpoints(folder):
    model, x, archive = _mlp(layers.Dropout(0.5)), _normal(2, 5), keras.export.ExportArchive()
    doubled = tf.function(lambda x: 2 * model(x))
    doubled(x)
    archive.track(model)
    archive.add_endpoint("doubled", doubled)
    named = [{"x": tf.TensorSpec((None, 5))}]
    archive.add_endpoint("named", lambda inputs: {"y": model(inputs["x"])}, named)
    archive.add_variable_collection("kernels", model.weights[::2])
    archive.write_out(str(folder))
    loaded = tf.saved_model.load(str(folder))
    return (
        loaded.doubled(x),
        loaded.named({"x": x}),
        list(loaded.kernels),
        sorted(loaded.signatures),
    )


@program
def float8_training():
    dense = layers.Dense(3, dtype="float8_from_mixed_bfloat16")
    return _trained(keras.Sequential([keras.Input((5,)), dense]), _normal(8, 5), _labels(8))


@program
def fine_tune(folder):
    inputs = keras.Input((5,))
    model = keras.Model(inputs, layers.TFSMLayer(str(folder / "export"))(inputs))
    return _trained(model, _normal(8, 5), _labels(8))
