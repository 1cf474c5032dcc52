import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.graph.verify import MalformedGraphError, verify
from tensorbrook._src.passes.simplify import simplify
from tensorbrook._src.passes.variables import to_pure_graph
from tensorbrook._src.runtime.interpreter import is_computed


def graph_of(function, shape=(2, 3)):
    return tf.function(function, autograph=False).get_concrete_function(tf.TensorSpec(shape)).graph


def op_types(graph):
    return [node.type for node in graph.nodes if is_computed(node)]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: tf.function(tf.exp)(tf.identity(x)), ["Exp"]),
        (lambda x: tf.exp(x) + tf.exp(x), ["Exp", "AddV2"]),
        (lambda x: x * tf.reduce_sum(tf.sqrt(np.ones(1000, np.float32) * 4)), ["Mul"]),
        (lambda x: [tf.exp(x), tf.sin(x)][1], ["Sin"]),
        (lambda x: tf.negative(-(1 * x / 1)), []),
        (lambda x: tf.transpose(tf.transpose(tf.reshape(x, tf.shape(x)))), []),
        # These change NaN, the sign of zero or the shape, and so they stay.
        (lambda x: x * 0 + 0, ["Mul", "AddV2"]),
        (lambda x: x * tf.ones([4, 2, 3]), ["Mul"]),
        (
            lambda x: tf.random.uniform([2]) - tf.random.uniform([2]),
            ["RandomUniform"] * 2 + ["Sub"],
        ),
    ],
)
def test_what_is_left(function, expected):
    assert op_types(simplify(graph_of(function))) == expected


def test_writes_stay_and_reads_around_them_are_not_merged():
    variable = tf.Variable(1.0)

    def function(x):
        before = variable.read_value()
        variable.read_value()
        variable.assign_add(x)
        return before + variable

    graph = simplify(graph_of(function, ()))
    assert op_types(graph) == ["ReadVariableOp", "AssignAddVariableOp", "ReadVariableOp", "AddV2"]
    nodes = list(filter(is_computed, graph.nodes))
    pure, written = to_pure_graph(nodes, graph.inputs, graph.outputs, same_as=[0, 1])
    assert (op_types(pure), written) == (["AddV2", "AddV2"], [1])


def test_the_verifier_notices_a_use_before_its_definition():
    graph = simplify(graph_of(lambda x: tf.exp(tf.sin(x))))
    verify(graph)
    graph.nodes.reverse()
    with pytest.raises(MalformedGraphError, match="no earlier node"):
        verify(graph)
