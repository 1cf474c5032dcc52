"""The functions that run a recurrent cell, against TensorFlow's."""

import collections
import subprocess
import sys

import numpy as np
import pytest

import tensorbrook

SEQUENCES = np.random.default_rng(0).normal(size=(3, 4, 2)).astype("float32")
State = collections.namedtuple("State", "total last")


class Cell:
    state_size, output_size = State(3, 3), 3

    def __init__(self, tf):
        self.tf = tf

    def zero_state(self, batch_size, dtype):
        return State(*[self.tf.zeros([batch_size, 3], dtype)] * 2)

    def __call__(self, x, state):
        tf = self.tf
        kernel = tf.get_variable("kernel", [5, 3], initializer=tf.glorot_normal_initializer(1))
        output = tf.tanh(tf.concat([x, state.last], 1) @ kernel)
        return output, State(state.total + output, output)


RUNS = {
    "dynamic": lambda tf, x, **given: tf.nn.dynamic_rnn(Cell(tf), x, **given),
    "time major": lambda tf, x, **given: tf.nn.dynamic_rnn(
        Cell(tf), tf.transpose(x, [1, 0, 2]), time_major=True, **given
    ),
    "both ways": lambda tf, x, **given: tf.nn.bidirectional_dynamic_rnn(
        Cell(tf), Cell(tf), x, **given
    ),
    "static": lambda tf, x, **given: tf.nn.static_rnn(Cell(tf), tf.unstack(x, axis=1), **given),
    "static both ways": lambda tf, x, **given: tf.nn.static_bidirectional_rnn(
        Cell(tf), Cell(tf), tf.unstack(x, axis=1), **given
    ),
}


@pytest.fixture
def both(real_tf):
    return tensorbrook.compat.v1, real_tf.compat.v1


@pytest.mark.slow
def test_layers_and_cells_are_those_of_keras_2():
    program = """
from tensorbrook.compat import v1
assert v1.layers.dense.__module__.startswith("tf_keras.")
assert v1.nn.rnn_cell.GRUCell.__module__.startswith("tf_keras.")
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("lengths", [None, [3, 1, 0]])
@pytest.mark.parametrize("kind", RUNS)
def test_outputs_states_and_gradients(agree, kind, lengths):
    def program(tf, session):
        x = tf.placeholder(tf.float32, [None, 4, 2])
        results = RUNS[kind](tf, x, sequence_length=lengths, dtype=tf.float32)
        flat, variables = tf.nest.flatten(results), tf.trainable_variables()
        gradients = tf.gradients(flat, [x, *variables])
        session.run(tf.global_variables_initializer())
        values = session.run([results, gradients], {x: SEQUENCES})
        return values, [each.name for each in variables], [each.shape[-1] for each in flat]

    agree(program)
