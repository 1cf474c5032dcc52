"""Ordinary programs for Keras 2. Each returns plain values, and runs on either library."""

import functools
import importlib

import numpy as np
import tensorflow as tf
import tf_keras as keras
from tf_keras import layers


def program(function):
    @functools.wraps(function)
    def run(*args):
        keras.backend.clear_session()
        keras.utils.set_random_seed(3)
        return tf.nest.map_structure(np.asarray, function(*args))

    return run


def _normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def _labels(count, classes=3):
    return np.arange(count) % classes


def _mlp(*middle):
    return keras.Sequential([layers.Dense(8, "tanh", input_shape=(5,)), *middle, layers.Dense(3)])


def _trained(model, x, y=None, optimizer="sgd", **options):
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(optimizer, loss, metrics=["accuracy"])
    history = model.fit(x, y, epochs=2, shuffle=False, verbose=0, **options)
    return {"history": history.history, "weights": model.get_weights()}


@program
def fit_evaluate_predict():
    x, y = _normal(45, 5), _labels(45)
    model = _mlp(layers.BatchNormalization(), layers.Dense(4, kernel_regularizer="l2"))
    stop = keras.callbacks.EarlyStopping(patience=5, restore_best_weights=True)
    options = {"validation_split": 0.2, "class_weight": {0: 1, 1: 2, 2: 3}, "batch_size": 8}
    results = _trained(model, x, y, "adam", callbacks=[stop], **options)
    return results, model.evaluate(x, y, verbose=0), model.predict(x, verbose=0)


@program
def older_optimizers():
    legacy = keras.optimizers.legacy
    schedule = keras.optimizers.schedules.ExponentialDecay(0.1, 2, 0.5)
    optimizers = [legacy.Adam(clipnorm=1), legacy.SGD(schedule, 0.9), legacy.RMSprop(decay=0.1)]
    x = np.arange(24).reshape(8, 3) % 7

    def model():
        embedding = layers.Embedding(7, 4, input_length=3)
        return keras.Sequential([embedding, layers.Flatten(), layers.Dense(3)])

    return [_trained(model(), x, _labels(8), optimizer) for optimizer in optimizers]


def _with_functions():
    x = keras.Input((5,))
    y = tf.nn.relu(layers.Dense(4)(x)) * 2 - tf.reduce_mean(x[:, 1:], axis=1, keepdims=True)
    y = tf.reshape(tf.concat([y, x / (x**2 + 1)], -1), [tf.shape(x)[0], 9])
    y = tf.where(y > 0, y, tf.cast(y <= -1, "float32") - keras.backend.abs(y))
    model = keras.Model(x, layers.Dense(3)(layers.BatchNormalization()(y)))
    model.add_loss(tf.reduce_sum(tf.square(y)) * 1e-3)
    return model


@program
def functions_of_symbolic_tensors():
    model = _with_functions()
    names = np.array([layer.name for layer in model.layers[:10]])
    return names, _trained(model, _normal(9, 5), _labels(9))


@program
def convolutions_from_a_dataset():
    model = keras.Sequential(
        [
            layers.Rescaling(0.5, input_shape=(8, 8, 2)),
            layers.Conv2D(4, 3, padding="same", activation="relu"),
            layers.BatchNormalization(),
            layers.MaxPooling2D(),
            layers.SeparableConv2D(4, 2),
            layers.Conv2DTranspose(2, 2, 2),
            layers.UpSampling2D(),
            layers.LayerNormalization(),
            layers.GlobalAveragePooling2D(),
            layers.Dense(3),
        ]
    )
    data = tf.data.Dataset.from_tensor_slices((_normal(10, 8, 8, 2), _labels(10))).batch(4)
    return _trained(model, data)


@program
def text_attention_and_recurrence():
    texts = np.array(["the cat sat", "a dog", "the dog sat on the cat", "cat"])
    vectorize = layers.TextVectorization(output_sequence_length=6)
    vectorize.adapt(texts)
    text = keras.Input((), dtype="string")
    x = layers.Embedding(10, 4, mask_zero=True)(vectorize(text))
    x = layers.Bidirectional(layers.LSTM(3, return_sequences=True))(x)
    x = layers.MultiHeadAttention(2, 3)(x, x)
    x = layers.SimpleRNN(3)(layers.GRU(4, return_sequences=True)(x))
    return _trained(keras.Model(text, x), texts, _labels(4))


@program
def preprocessing():
    normalize, words, bins = layers.Normalization(), layers.StringLookup(), layers.Discretization
    normalize.adapt(_normal(20, 3))
    words.adapt(["a", "b", "b"])
    numbers = layers.IntegerLookup(vocabulary=[4, 7], output_mode="multi_hot")
    return (
        normalize(_normal(2, 3)),
        words(["b", "z"]),
        bins([0.0, 1.0])(_normal(4)),
        numbers([[7, 1]]),
        layers.Hashing(5)(["x", "y"]),
        layers.Resizing(3, 3)(_normal(1, 4, 4, 1)),
    )


@program
def metrics_and_a_sequence():
    class Batches(keras.utils.Sequence):
        def __len__(self):
            return 3

        def __getitem__(self, index):
            return _normal(4 + index, 5), _labels(4 + index, 2)

    model = keras.Sequential([layers.Dense(1, "sigmoid")])
    kinds = keras.metrics
    model.compile("rmsprop", "binary_crossentropy", [kinds.AUC(), kinds.Precision(), "mae"])
    return model.fit(Batches(), epochs=2, shuffle=False, verbose=0).history


@program
def a_subclass_and_a_training_loop():
    class Net(keras.Model):
        def __init__(self):
            super().__init__()
            self.blocks = [layers.Dense(4, "gelu"), layers.Dense(3)]

        def call(self, x, training=False):
            for block in self.blocks:
                x = block(x)
            if tf.reduce_sum(x) > 0:
                x = x * 2
            return x

    model, optimizer, mean = Net(), keras.optimizers.AdamW(0.1), keras.metrics.Mean()

    @tf.function
    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(model(x, training=True) ** 2)
        optimizer.minimize(loss, model.trainable_variables, tape=tape)
        mean(loss)

    for _ in range(3):
        step(_normal(4, 5))
    return mean.result(), model.get_weights(), np.array([each.name for each in model.weights])


@program
def feature_columns():
    columns = tf.feature_column
    size = columns.numeric_column("size")
    kind = columns.categorical_column_with_vocabulary_list("kind", ["a", "b"])
    crossed = columns.crossed_column([columns.bucketized_column(size, [0.0]), kind], 5)
    vectors = columns.embedding_column(kind, 2, initializer=tf.compat.v1.ones_initializer())
    first = layers.DenseFeatures([size, vectors, columns.indicator_column(crossed)])
    features = {"size": _normal(3), "kind": np.array(["a", "c", "b"])}
    model = keras.Sequential([first, layers.Dense(1, kernel_initializer="ones")])
    model.compile("sgd", "mse")
    model.fit(features, np.ones(3), verbose=0, shuffle=False)
    return model(features), layers.DenseFeatures.from_config(first.get_config())(features)


@program
def layers_and_cells_of_tensorflow_1():
    v1, legacy = tf.compat.v1, importlib.import_module("tf_keras.api._v1.keras.__internal__.legacy")
    cells = legacy.rnn_cell
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 5, 3])
        with v1.variable_scope("model", initializer=v1.random_normal_initializer(seed=1)):
            cell = cells.MultiRNNCell([cells.BasicLSTMCell(4), cells.GRUCell(2)])
            outputs, _ = v1.nn.dynamic_rnn(cell, x, [5, 2], dtype=tf.float32)
            outputs = legacy.layers.batch_normalization(outputs, training=True)
            outputs = legacy.layers.dense(outputs, 2, kernel_regularizer=tf.nn.l2_loss)
        loss = tf.reduce_mean(outputs**2) + v1.losses.get_regularization_loss()
        with tf.control_dependencies(v1.get_collection(v1.GraphKeys.UPDATE_OPS)):
            step = v1.train.GradientDescentOptimizer(0.1).minimize(loss)
        session.run(v1.global_variables_initializer())
        session.run(step, {x: _normal(2, 5, 3)})
        return session.run({each.name: each for each in v1.global_variables()})


@program
def fit_in_a_graph():
    with tf.Graph().as_default():
        model = keras.Sequential([layers.Dense(1, input_shape=(2,), kernel_initializer="ones")])
        model.compile("sgd", "mse")
        model.fit(_normal(4, 2), np.ones(4), verbose=0, shuffle=False)
        return model.predict(_normal(1, 2))


def _recurrent():
    return keras.Sequential(
        [layers.Reshape((5, 1), input_shape=(5,)), layers.LSTM(4), layers.Dense(3)]
    )


_MODELS = {"functions": _with_functions, "recurrent": _recurrent}
_FILES = ["model.keras", "model.h5", "saved_model"]


@program
def store(kind, folder):
    model = _MODELS[kind]()
    _trained(model, _normal(9, 5), _labels(9), "adam")
    for name in _FILES:
        model.save(f"{folder}/{name}")
    model.save_weights(f"{folder}/weights")
    return model(_normal(2, 5))


@program
def load(kind, folder):
    models = {name: keras.models.load_model(f"{folder}/{name}") for name in _FILES}
    models["plain"] = tf.saved_model.load(f"{folder}/saved_model")
    models["weights"] = _MODELS[kind]()
    models["weights"].load_weights(f"{folder}/weights").expect_partial()
    return {name: model(_normal(2, 5)) for name, model in models.items()}
