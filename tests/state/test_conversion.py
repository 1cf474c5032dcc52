import collections
import copy
import enum
import fractions
import math
import pickle

import numpy as np
import pytest

import tensorbrook as tf
from tests.state.comparing import assert_same_error, assert_same_result, each

Colour = enum.IntEnum("Colour", "red")

# fmt: off
CONVERTIBLE = [
    *((value, None) for value in [
        1, 1.0, True, "é", b"a\0", 1j, 2**31, -(2**31), [1, 2**40], 1e-50, [1, 2.5], [[1], [2.5]],
        [1, True], ["a", b"b"], [], [[]], (), range(3), range(0), [range(2), range(2)],
        collections.deque([1.0, 2.0]), Colour.red, [Colour.red], float("inf"), [float("nan")],
        np.float64(1), np.int64(1), np.uint8(1), np.bool_(1), np.str_("a"), np.bytes_(b"a"),
        [np.float64(1)], [np.int64(1)], [np.float16(1)], [np.uint8(1)], [np.complex64(1)],
        [np.float64(1), 1.0], [1.0, np.float64(1)], [np.int64(1), 1.5], [np.float32(1), 1],
        [np.array([1.0]), np.array([2.0])], [np.array([1]), [2]], [[2.0], np.array([1.0])],
        [np.array(["a"]), np.array(["bc"])], np.array(["a", "bc"]), np.array(["a"], object),
        np.arange(6).reshape(2, 3).T, [np.zeros(0)],
    ]),
    (2**70, "float32"), (2**63, "uint64"), ([2**64 - 1, 1], "uint64"), (2**31, "int32"),
    (300, "uint8"), (-1, "uint32"), (1e40, "float32"), (True, "int32"), ([True], "float32"),
    (1, "complex64"), (1, "bfloat16"), (1.5, "float16"), ([], "string"), ([[], []], "bool"),
    (range(2), "float32"), ([np.array([1.5])], "float32"), (np.array([1.5]), "int32"),
    (np.array([1]), "bool"), (np.array([1, 2], object), "int32"), (np.zeros(0), "string"),
]
INCONVERTIBLE = [
    *((value, None) for value in [
        2**63, 2**64, 1e40, [True, 1], ["a", 1], [1, "a"], None, [None], [1, None], {}, {1},
        object(), [[1], [1, 2]], [1, [1]], [["a"], ["a", "b"]], fractions.Fraction(1, 2),
        [np.ones(1), np.ones(2)], np.array([1, 2], object),
    ]),
    (1, "bool"), (1.0, "int32"), ([1.0], "int64"), (1j, "float32"), (1, "string"), ("1", "int32"),
    ([np.array([1.5])], "int32"),
]
# fmt: on


@pytest.mark.parametrize(("value", "dtype"), CONVERTIBLE, ids=str)
def test_converts_as_tensorflow_does(value, dtype, real_tf):
    assert_same_result(lambda tf: tf.convert_to_tensor(value, dtype), real_tf)


@pytest.mark.parametrize(("value", "dtype"), INCONVERTIBLE, ids=range(len(INCONVERTIBLE)))
def test_refuses_as_tensorflow_does(value, dtype, real_tf):
    assert_same_error(lambda tf: tf.convert_to_tensor(value, dtype), real_tf)


@each(
    [
        lambda tf: tf.convert_to_tensor([[tf.constant(1.0), 2], [3, tf.Variable(4.0)]]),
        lambda tf: tf.convert_to_tensor([tf.constant(1), 2.5], tf.float32),
        lambda tf: tf.convert_to_tensor([tf.constant([1.0, 2.0]), np.array([1.0, 2.0])]),
        lambda tf: [tf.convert_to_tensor(tf.TensorShape(s)) for s in ([1, 2], [], [2**40])],
        lambda tf: tf.convert_to_tensor([tf.TensorShape([1, 2])] * 2),
        lambda tf: [tf.convert_to_tensor(v, dtype_hint=tf.int64) for v in (1, 1.5, "a")],
        lambda tf: [np.ones(2) + tf.constant(1.0), np.float64(2) * tf.constant(1.0)],
        lambda tf: [tf.constant(7) / 2, 7 // tf.constant(2), tf.constant(-7) % 2],
        lambda tf: [tf.constant(7, tf.uint8) / 2, abs(tf.constant(3 + 4j)), "b" + tf.constant("a")],
        lambda tf: [tf.constant([1, 2]) == [1, 2, 3], tf.constant(1) == None],  # noqa: E711
        lambda tf: [True | tf.constant(False), ~tf.constant(1), tf.constant(6) ^ 3],
        lambda tf: [[1.0, 2.0]] @ tf.constant([[1.0], [2.0]]),
        lambda tf: [2 in tf.constant([1, 2]), list(reversed(tf.constant([1, 2])))],
        lambda tf: [bool(tf.constant(value)) for value in ("", "a", [0.0], [], 2)],
        lambda tf: [int(tf.constant(2.7)), math.floor(tf.constant(2.5)), [1, 2][tf.constant(1)]],
        lambda tf: [round(tf.constant(2.5)), round(tf.constant([1.26]), 1)],
        lambda tf: [f"{tf.constant(v)}" for v in (1.1, [1, 2], "a", True)],
        lambda tf: [f"{tf.constant(1.5):.2f}", f"{tf.constant(3):03d}"],
        lambda tf: [str(tf.constant(v)) for v in (1.1, [[1.5], [2]], "a", ["a"], 1j)],
        lambda tf: [repr(tf.constant(v)) for v in (1.1, [[1.5], [2]], "a", 1, np.arange(2000))],
        lambda tf: [type(tf.constant(v).numpy()).__name__ for v in (1, "a", [1])],
        lambda tf: [np.array([tf.constant([1.0])] * 2), np.mean(tf.constant([1.0, 2.0]))],
        lambda tf: [copy.deepcopy(tf.constant([1])), pickle.loads(pickle.dumps(tf.constant("a")))],
        lambda tf: {tf.constant(1).ref(): 1}.get(tf.constant(1).ref()),
        lambda tf: np.from_dlpack(tf.constant([1.0, 2.0])),
        lambda tf: tf.experimental.dlpack.from_dlpack(np.ones((2, 1)).__dlpack__()),
        lambda tf: tf.experimental.dlpack.from_dlpack(
            tf.experimental.dlpack.to_dlpack(tf.constant([1, 2]))
        ),
    ]
)
def test_tensors_behave_as_tensorflows(program, real_tf):
    assert_same_result(program, real_tf)


@each(
    [
        lambda tf: tf.convert_to_tensor([tf.constant(1), 2.5]),
        lambda tf: tf.convert_to_tensor([tf.constant(1), tf.constant(2.5)]),
        lambda tf: tf.convert_to_tensor(tf.constant(1), tf.float32),
        lambda tf: tf.convert_to_tensor(tf.Variable(1), tf.float32),
        lambda tf: tf.convert_to_tensor(tf.TensorShape([None])),
        lambda tf: tf.constant(1) * 1.5,
        lambda tf: tf.constant(1) + tf.constant(1.0),
        lambda tf: tf.constant(7) // 0,
        lambda tf: bool(tf.constant([1, 2])),
        lambda tf: float(tf.constant([1.0, 2.0])),
        lambda tf: len(tf.constant(1)),
        lambda tf: list(tf.constant(1)),
        lambda tf: hash(tf.constant(1)),
        lambda tf: tf.constant(1).name,
        lambda tf: tf.constant([1]).set_shape([2]),
        lambda tf: tf.experimental.dlpack.from_dlpack(1),
        lambda tf: tf.register_tensor_conversion_function(int, print),
    ]
)
def test_tensors_fail_as_tensorflows(program, real_tf):
    assert_same_error(program, real_tf)


def test_questions_about_tensors(real_tf):
    def program(tf):
        values = [tf.constant([1]), tf.constant("a"), tf.Variable(1), tf.ragged.constant([[1]]), 1]
        questions = tf.is_tensor, tf.is_symbolic_tensor, tf.get_static_value
        answers = [[question(value) for question in questions] for value in values]

        @tf.function(input_signature=[tf.TensorSpec([None, 2])])
        def traced(x):
            answers.append([question(x) for question in questions])
            answers.append(tf.get_static_value(tf.size([7])))
            answers.append(tf.get_static_value(tf.stack([tf.shape(x)[0], 2]), partial=True))

        traced.get_concrete_function()
        return answers

    assert_same_result(program, real_tf)


def test_no_array_that_a_user_holds_can_change_a_tensor():
    source = np.array([1.0, 2.0])
    tensor = tf.constant(source)
    source[0] = tensor.numpy()[0] = np.array(tensor)[0] = 9
    with pytest.raises(ValueError, match="read-only"):
        np.asarray(tensor)[0] = 9
    assert not np.shares_memory(np.from_dlpack(tensor), np.asarray(tensor))
    assert tensor.numpy().tolist() == [1, 2]


def test_a_capsule_is_read_once():
    capsule = tf.experimental.dlpack.to_dlpack(tf.constant([1]))
    tf.experimental.dlpack.from_dlpack(capsule)
    with pytest.raises(tf.errors.InvalidArgumentError, match="unused"):
        tf.experimental.dlpack.from_dlpack(capsule)


def test_registered_types_convert():
    class Metres:
        length = 2.0

    tf.register_tensor_conversion_function(
        Metres, lambda value, dtype, name, as_ref: tf.constant(value.length, dtype)
    )
    assert float(tf.constant(1.0) + Metres()) == 3
