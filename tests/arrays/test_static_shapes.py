"""What is known of a shape survives the ops that programs compute shapes with."""

import pytest

import tensorbrook as tf

SHAPE_PROGRAMS = {
    "list": (lambda s: [s[0], s[2], s[1]], [None, 6, 4]),
    "slice and concat": (lambda s: tf.concat([s[:1], [2, 3], s[-2:-1]], 0), [None, 2, 3, 4]),
    "unstack": (lambda s: tf.unstack(s)[::-1], [6, 4, None]),
    "gather": (lambda s: tf.gather(s, [1, 0]), [4, None]),
    "split": (lambda s: tf.split(s, [1, 2])[1], [4, 6]),
    "slice": (lambda s: tf.slice(s, [1], [-1]), [4, 6]),
    "reverse": (lambda s: tf.reverse(s, [0]), [6, 4, None]),
    "cast": (lambda s: tf.cast(s, tf.int64), [None, 4, 6]),
    "arithmetic": (lambda s: [s[0], s[1] * s[2]], [None, 24]),
    "size": (lambda s: [tf.size(s), tf.rank(s)], [3, 1]),
}


def traced_shape(function, shape):
    concrete = tf.function(function).get_concrete_function(tf.TensorSpec(shape))
    return concrete.structured_outputs.shape.as_list()


@pytest.mark.parametrize(("program", "expected"), SHAPE_PROGRAMS.values(), ids=SHAPE_PROGRAMS)
def test_known_dimensions_reach_the_result(program, expected):
    assert traced_shape(lambda x: tf.zeros(program(tf.shape(x))), [None, 4, 6]) == expected


def test_paddings_may_be_partly_known():
    def pad(x):
        return tf.pad(x, [[0, tf.shape(x)[0]], [1, 2]])

    assert traced_shape(pad, [None, 4]) == [None, 7]
