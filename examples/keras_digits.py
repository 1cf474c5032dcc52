"""Trains, saves and exports a convolutional classifier. This is an ordinary Keras program.

Run it on tensorbrook with `tensorbrook run examples/keras_digits.py`, or on TensorFlow with
`python`.
"""

import os
import tempfile

import tensorflow as tf
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from tensorflow import keras
from tensorflow.keras import layers

keras.utils.set_random_seed(0)
digits = load_digits()
images = digits.images[..., None].astype("float32")
x_train, x_test, y_train, y_test = train_test_split(images, digits.target, test_size=0.2)
batches = tf.data.Dataset.from_tensor_slices((x_train, y_train)).shuffle(len(x_train)).batch(32)

model = keras.Sequential(
    [
        keras.Input((8, 8, 1)),
        layers.Rescaling(1 / 16),
        layers.Conv2D(16, 3, activation="relu"),
        layers.MaxPooling2D(),
        layers.Flatten(),
        layers.Dropout(0.1),
        layers.Dense(10, activation="softmax"),
    ]
)
model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy", metrics=["accuracy"])
model.fit(batches, epochs=12, verbose=2, callbacks=[keras.callbacks.ReduceLROnPlateau("loss")])

with tempfile.TemporaryDirectory() as folder:
    archive, export = os.path.join(folder, "digits.keras"), os.path.join(folder, "export")
    model.save(archive)
    _, accuracy = keras.models.load_model(archive).evaluate(x_test, y_test, verbose=0)
    model.export(export, verbose=False)
    served = tf.saved_model.load(export).serve(x_test[:5])

print(f"The export reads {y_test[:5]} as {tf.argmax(served, axis=1).numpy()}")
print(f"Test accuracy: {accuracy:.1%} on {len(x_test)} images ({tf.__name__})")
