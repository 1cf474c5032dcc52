"""Trains a classifier of handwritten digits. This is an ordinary TensorFlow program.

Run it on tensorbrook with `tensorbrook run examples/digits.py`, or on TensorFlow with `python`.
"""

import itertools

import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from tqdm import trange

EPOCHS = 40
BATCH_SIZE = 32


class Dense(tf.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.weights = tf.Variable(tf.random.normal([inputs, outputs], stddev=inputs**-0.5))
        self.bias = tf.Variable(tf.zeros([outputs]))

    def __call__(self, x):
        return x @ self.weights + self.bias


class Classifier(tf.Module):
    def __init__(self, widths):
        super().__init__()
        self.layers = [Dense(*pair) for pair in itertools.pairwise(widths)]

    def __call__(self, x):
        for layer in self.layers[:-1]:
            x = tf.nn.relu(layer(x))
        return self.layers[-1](x)


class Adam(tf.Module):
    def __init__(self, variables, learning_rate):
        super().__init__()
        self.learning_rate = learning_rate
        self.steps = tf.Variable(0.0, trainable=False)
        self.means = [tf.Variable(tf.zeros_like(v), trainable=False) for v in variables]
        self.squares = [tf.Variable(tf.zeros_like(v), trainable=False) for v in variables]

    def apply(self, gradients, variables):
        steps = self.steps.assign_add(1.0)
        rate = self.learning_rate * tf.sqrt(1 - 0.999**steps) / (1 - 0.9**steps)
        slots = zip(gradients, variables, self.means, self.squares, strict=True)
        for gradient, variable, mean, square in slots:
            mean.assign(0.9 * mean + 0.1 * gradient)
            square.assign(0.999 * square + 0.001 * tf.square(gradient))
            variable.assign_sub(rate * mean / (tf.sqrt(square) + 1e-7))


def main():
    images, labels = load_digits(return_X_y=True)
    train_images, test_images, train_labels, test_labels = train_test_split(
        (images / 16).astype("float32"), labels, test_size=0.2, random_state=0, stratify=labels
    )
    tf.random.set_seed(0)
    model = Classifier([64, 128, 64, 10])
    optimizer = Adam(model.trainable_variables, learning_rate=0.002)

    @tf.function
    def train_step(x, y):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(y, model(x)))
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return loss

    generator = np.random.default_rng(0)
    with trange(EPOCHS, desc="Training", unit="epoch") as epochs:
        for _ in epochs:
            order = generator.permutation(len(train_images))
            batches = np.split(order, range(BATCH_SIZE, len(order), BATCH_SIZE))
            losses = [float(train_step(train_images[i], train_labels[i])) for i in batches]
            epochs.set_postfix(loss=f"{np.mean(losses):.4f}", refresh=False)

    correct = tf.equal(tf.argmax(model(test_images), axis=1), test_labels)
    accuracy = float(tf.reduce_mean(tf.cast(correct, tf.float32)))
    print(f"Test accuracy: {accuracy:.1%} on {len(test_labels)} images ({tf.__name__})")


if __name__ == "__main__":
    main()
