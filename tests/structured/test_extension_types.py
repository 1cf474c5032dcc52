"""Users' composite tensors, and dispatch on them. Each test passes under TensorFlow too."""

import pickle
import typing

import numpy as np
import pytest

import tensorbrook


@pytest.fixture(params=["ours", "theirs"], scope="module")
def tf(request):
    return tensorbrook if request.param == "ours" else request.getfixturevalue("real_tf")


@pytest.fixture(scope="module")
def masked(tf):
    class Masked(tf.experimental.BatchableExtensionType):
        __name__ = "tests.Masked"
        values: tf.Tensor
        mask: tf.Tensor
        label: str = "plain"

        def __validate__(self):
            self.values.shape.assert_is_compatible_with(self.mask.shape)

        def listed(self):
            return np.where(self.mask, self.values, None).tolist()

        class Spec:
            shape = property(lambda self: self.values.shape)

    return Masked


@pytest.fixture
def rows(masked):
    return masked([[1.0, 2], [3, 4]], [[True, False], [True, True]])


def test_fields_are_converted_checked_and_frozen(tf, masked, rows):
    assert isinstance(rows.values, tf.Tensor)
    assert rows.label == "plain"
    assert rows == masked(rows.values, mask=rows.mask)
    assert rows != masked(rows.values + 1, rows.mask)
    assert rows != masked(rows.values, rows.mask, "other")
    assert tf.type_spec_from_value(rows).shape == [2, 2]
    assert tf.experimental.extension_type.as_dict(rows).keys() == {"values", "mask", "label"}
    with pytest.raises(AttributeError):
        rows.values = 1
    with pytest.raises(ValueError, match="ncompatible"):
        masked([1, 2], [True])
    with pytest.raises(TypeError, match="label"):
        masked(1, True, label=5)


def test_nested_fields_and_own_constructor(tf):
    class Toy(tf.experimental.ExtensionType):
        price: tf.Tensor
        parts: typing.Mapping[str, typing.Union[tf.Tensor, tf.RaggedTensor]]  # noqa: UP007
        sizes: typing.Tuple[int, ...]  # noqa: UP006

        def __init__(self, price, discount=0.5):
            self.price, self.sizes = price * discount, [1, 2]
            self.parts = {"a": [1], "b": tf.ragged.constant([[1], [2, 3]])}

    toy = tf.function(lambda x: x)(Toy(4.0))
    assert (float(toy.price), toy.sizes, toy.parts["b"].to_list()) == (2, (1, 2), [[1], [2, 3]])


def test_functions_and_loops(tf, masked, rows):
    spec = masked.Spec(tf.TensorSpec([None, 2]), tf.TensorSpec([None, 2], tf.bool), "plain")

    @tf.function(input_signature=[spec])
    def doubled(x):
        for _ in tf.range(2):
            x = masked(x.values * 2, x.mask)
        return x if tf.reduce_any(x.mask) else masked(-x.values, x.mask)

    assert doubled(rows).listed() == [[4, None], [12, 16]]
    assert spec.is_compatible_with(rows)
    assert not spec.is_compatible_with(masked([1.0], [True]))


def test_datasets_and_map_fn(tf, masked, rows):
    dataset = tf.data.Dataset.from_tensor_slices(rows)
    assert [row.listed() for row in dataset] == rows.listed()
    assert next(iter(dataset.batch(2))).listed() == rows.listed()
    assert tf.map_fn(lambda x: masked(x.values, ~x.mask), rows).listed() == [[None, 2], [None] * 2]


def test_saved_model(tf, masked, rows, tmp_path):
    module = tf.Module()
    module.double = tf.function(lambda x: masked(x.values * 2, x.mask))
    module.double(rows)
    tf.saved_model.save(module, str(tmp_path))
    assert tf.saved_model.load(str(tmp_path)).double(rows).listed() == [[2, None], [6, 8]]


def test_dispatch(tf, masked, rows):
    @tf.experimental.dispatch_for_api(tf.stack)
    def stack(values: typing.List[masked], axis=0):  # noqa: UP006
        return masked(
            *(tf.stack([getattr(x, k) for x in values], axis) for k in ("values", "mask"))
        )

    @tf.experimental.dispatch_for_unary_elementwise_apis(masked)
    def unary(api_func, x):
        return masked(api_func(x.values), x.mask)

    @tf.experimental.dispatch_for_binary_elementwise_apis(masked, masked)
    def binary(api_func, x, y):
        return masked(api_func(x.values, y.values), x.mask & y.mask)

    assert tf.stack([rows], axis=0).listed() == [rows.listed()]
    assert tf.add(tf.cast(rows, tf.int32), tf.ones_like(rows, tf.int32)).listed()[0] == [2, None]
    for function in (stack, unary, binary):
        tf.experimental.unregister_dispatch_for(function)
    with pytest.raises((TypeError, ValueError)):
        tf.abs(rows)


class Point(tensorbrook.experimental.ExtensionType):
    x: tensorbrook.Tensor


def test_pickling():
    assert pickle.loads(pickle.dumps(Point([1, 2]))) == Point([1, 2])
    assert repr(Point(1)) == "Point(x=<tf.Tensor: shape=(), dtype=int32, numpy=1>)"
