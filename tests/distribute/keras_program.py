"""Trains Keras models on two logical CPUs, and writes the results into the given folder."""

import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

(CPU,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(CPU, [tf.config.LogicalDeviceConfiguration()] * 2)
STRATEGY = tf.distribute.MirroredStrategy()
_RANDOM = np.random.default_rng(0)
X, Y = _RANDOM.integers(6, size=(19, 2)), _RANDOM.integers(3, size=19)


def _model(*middle):
    keras.utils.set_random_seed(0)
    layers = keras.layers
    first = keras.Input([2], dtype="int64"), layers.Embedding(6, 4), layers.Flatten()
    return keras.Sequential([*first, *middle, layers.Dense(3, "softmax")])


def fit(folder):
    with STRATEGY.scope():
        model = _model(keras.layers.BatchNormalization(synchronized=True))
        optimizer = keras.optimizers.AdamW(0.05, weight_decay=0.1)
        model.compile(optimizer, "sparse_categorical_crossentropy", metrics=["accuracy"])
    history = model.fit(X, Y, 8, 2, verbose=0, validation_data=(X, Y), shuffle=False).history
    model.save(folder / "model.keras")
    model.export(folder / "export", verbose=False)
    stored = keras.saving.load_model(folder / "model.keras")(X)
    exported = tf.saved_model.load(str(folder / "export"))
    served = exported.serve(X)
    return [*model.get_weights(), *history.values(), model.predict(X, 8, verbose=0), stored, served]


def several_steps_a_call(folder):
    with STRATEGY.scope():
        model = _model()
        optimizer = keras.optimizers.SGD(0.1, use_ema=True, ema_overwrite_frequency=2)
        # TensorFlow fails on two steps a call here. One at a time must give the same weights.
        steps = 2 if "tensorbrook" in sys.modules else 1
        model.compile(optimizer, "sparse_categorical_crossentropy", steps_per_execution=steps)
    data = tf.data.Dataset.from_tensor_slices((X, Y)).batch(4).repeat()
    data = STRATEGY.experimental_distribute_dataset(data)
    model.fit(data, steps_per_epoch=4, shuffle=False, verbose=0)
    return model.get_weights()


def custom_loop(folder):
    with STRATEGY.scope():
        model, accuracy = _model(), keras.metrics.SparseCategoricalAccuracy()
        optimizer = keras.optimizers.SGD(0.1, momentum=0.9)

    def step(x, y):
        with tf.GradientTape() as tape:
            scores = model(x, training=True)
            loss = tf.nn.compute_average_loss(
                keras.losses.sparse_categorical_crossentropy(y, scores)
            )
        weights = model.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
        accuracy.update_state(y, scores)

    train = tf.function(lambda batch: STRATEGY.run(step, batch))
    data = tf.data.Dataset.from_tensor_slices((X, Y)).batch(6, drop_remainder=True)
    for batch in STRATEGY.experimental_distribute_dataset(data):
        train(batch)
    path = tf.train.Checkpoint(model=model, optimizer=optimizer).save(folder / "checkpoint")
    with STRATEGY.scope():
        restored = _model()
        tf.train.Checkpoint(model=restored).restore(path).expect_partial()
    result = accuracy.result()
    accuracy.reset_state()
    return [*restored.get_weights(), result, accuracy.result(), optimizer.iterations.numpy()]


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    programs = fit, several_steps_a_call, custom_loop
    results = {each.__name__: np.concatenate(each(folder), axis=None) for each in programs}
    np.savez(folder / "results.npz", **results)
