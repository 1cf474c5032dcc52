"""Tests that run one program on real TensorFlow and on tensorbrook, and compare the outcomes."""

import numpy as np

import tensorbrook


def plain(value):
    """Nested Python values in place of tensors, with their dtypes."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "row_splits"):
        return ["ragged", plain(value.values), plain(value.row_splits)]
    if hasattr(value, "dense_shape"):
        return [type(value).__name__, *plain([value.indices, value.values, value.dense_shape])]
    if hasattr(value, "numpy"):
        return [value.dtype.name, np.asarray(value.numpy())]
    return value


def assert_same(got, expected, path="result"):
    found = list(_differences(got, expected, path))
    assert not found, "\n".join(found)


def _differences(got, expected, path):
    is_alike = type(got) is type(expected)
    if is_alike and isinstance(got, dict) and got.keys() == expected.keys():
        for key in expected:
            yield from _differences(got[key], expected[key], f"{path}[{key!r}]")
    elif is_alike and isinstance(got, list) and len(got) == len(expected):
        for index, pair in enumerate(zip(got, expected, strict=True)):
            yield from _differences(*pair, f"{path}[{index}]")
    elif not (is_alike and _is_close(got, expected)):
        yield f"{path} is {got!r}, not {expected!r}"


def _is_close(got, expected):
    if not isinstance(got, np.ndarray):
        return not isinstance(got, list | dict) and got == expected
    if got.shape == expected.shape and got.dtype.kind in "fc":
        return np.allclose(got, expected, rtol=2e-4, atol=1e-5, equal_nan=True)
    return np.array_equal(got, expected)


def _as_test(program, test):
    test.__name__, test.__doc__ = program.__name__, program.__doc__
    return test


def agrees(program):
    """A test that `program(tf)` returns what it does on TensorFlow, in both tiers."""
    expected = []

    def test(real_tf, jit):
        if not expected:
            expected.append(plain(program(real_tf)))
        assert_same(plain(program(tensorbrook)), expected[0])

    return _as_test(program, test)


def failure(action, *args, **kwargs):
    """The name of the exception's class, which a program can return to have it compared."""
    try:
        action(*args, **kwargs)
    except Exception as error:
        return type(error).__name__
    return None


def derivatives(tf, function, sources, order=2):
    """The value of `function()`, its gradients, and those of their summed squares in turn."""

    def level(depth):
        if not depth:
            value = function()
            return [value], tf.reduce_sum(value)
        with tf.GradientTape() as tape:
            tape.watch(sources)
            found, target = level(depth - 1)
        grads = tape.gradient(target, sources, unconnected_gradients="zero")
        dense = [tf.convert_to_tensor(grad) for grad in grads]
        return [*found, dense], tf.add_n([tf.reduce_sum(grad * grad) for grad in dense])

    return level(order)[0]
