"""Trains a tiny network on exclusive or, and saves it in the folder that is its argument."""

import sys

import tensorflow as tf


class Xor(tf.Module):
    def __init__(self):
        self.hidden = tf.Variable(tf.random.stateless_normal([2, 16], seed=[1, 2]))
        self.bias = tf.Variable(tf.zeros([16]))
        self.last = tf.Variable(tf.zeros([16, 1]))

    @tf.function(input_signature=[tf.TensorSpec([None, 2], name="bits")])
    def __call__(self, bits):
        return tf.sigmoid(tf.tanh(bits @ self.hidden + self.bias) @ self.last)


model = Xor()
bits, answers = tf.constant([[0.0, 0], [0, 1], [1, 0], [1, 1]]), tf.constant([[0.0], [1], [1], [0]])
for _ in range(500):
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum((model(bits) - answers) ** 2)
    for variable, slope in zip(model.variables, tape.gradient(loss, model.variables), strict=True):
        variable.assign_sub(0.3 * slope)
tf.saved_model.save(model, sys.argv[1], signatures=model.__call__)
