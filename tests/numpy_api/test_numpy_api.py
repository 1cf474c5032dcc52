"""`tf.experimental.numpy`, and tensors with NumPy's behaviour turned on."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.core.tensor import Operand, Tensor
from tensorbrook._src.library.numpy.promotion import preferences
from tests.conformance import sample
from tests.conformance.results import Value, assert_results_match, evaluate, flatten
from tests.numpy_api import cases

tnp = tf.experimental.numpy
TOLERANCES = sample("numpy")


@pytest.fixture(scope="module")
def answers(pytestconfig):
    command = [sys.executable, "-m", "tests.numpy_api.cases"]
    process = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True)
    assert process.returncode == 0, process.stderr.decode()
    return pickle.loads(process.stdout)


@pytest.fixture(autouse=True)
def _numpy_behavior():
    before = {kind: dict(vars(kind)) for kind in (Operand, Tensor, tf.Variable)}
    tnp.experimental_enable_numpy_behavior()
    yield
    preferences.float32 = False
    for kind, members in before.items():
        for name, member in list(vars(kind).items()):
            if name not in members:
                delattr(kind, name)
            elif member is not members[name]:
                setattr(kind, name, members[name])


def check_traced(expression, eager):
    """With unknown dimensions, a trace gives the tensors that running eagerly does."""
    names = cases.names_in(expression)
    if not names or not all(
        isinstance(x, Value) and "NumPy" not in x.dtype for x in eager.values()
    ):
        return
    arrays = [cases.ARRAYS[name] for name in names]
    function = tf.function(
        lambda *tensors: cases.compute(expression, tnp, dict(zip(names, tensors, strict=True))),
        input_signature=[tf.TensorSpec([None] * array.ndim, array.dtype) for array in arrays],
        autograph=False,
    )
    assert_results_match(evaluate(tf, flatten(tf, function(*arrays))), eager, TOLERANCES)


@pytest.mark.parametrize(
    ("expression", "prefer_float32"),
    [(each, False) for each in cases.AS_IN_TENSORFLOW]
    + [(each, True) for each in cases.WITH_FLOAT32_PREFERRED],
)
def test_as_in_tensorflow(expression, prefer_float32, answers):
    expected = answers[expression, prefer_float32]
    assert isinstance(expected, dict), expected
    tnp.experimental_enable_numpy_behavior(prefer_float32)
    eager = cases.results(tf, expression)
    assert_results_match(eager, expected, TOLERANCES)
    if not expression.startswith(("np.cross", "np.polyval")):  # They need static lengths.
        check_traced(expression, eager)


@pytest.mark.parametrize("expression", cases.AS_IN_NUMPY)
def test_as_in_numpy(expression):
    eager = cases.results(tf, expression)
    with np.errstate(all="ignore"):
        expected = flatten(tf, cases.compute(expression, np, cases.ARRAYS))
    for got, want in zip(eager.values(), expected.values(), strict=True):
        np.testing.assert_allclose(getattr(got, "array", got), want, rtol=1e-5, strict=True)
    check_traced(expression, eager)


@pytest.mark.parametrize(
    ("expression", "error", "message"),
    [
        ("t[f]", IndexError, "integers or bools"),
        ("v[k, k]", IndexError, "too many"),
        ("t[..., k, ...]", IndexError, "one ellipsis"),
        ("t[b[0]]", tf.errors.InvalidArgumentError, "mask must fit"),
        ("t[[2]]", tf.errors.InvalidArgumentError, "not in"),
        ("t[[-3]]", tf.errors.InvalidArgumentError, "not in"),
        ("np.mean(f, out=f)", ValueError, "`out`"),
        ("np.pad(f, 1, 'wrap')", ValueError, "`mode`"),
        ("np.moveaxis(t, (0, 0), (1, 2))", ValueError, "twice"),
        ("np.select([b], [])", ValueError, "as many"),
        ("np.arange(1, 2, 0)", ValueError, "`step`"),
        ("np.einsum('i->', v, dtype=int)", TypeError, "float32 become int64"),
        ("np.average(f, 0, v)", tf.errors.InvalidArgumentError, "as long as"),
        ("np.experimental_enable_numpy_behavior(False, 'all')", NotImplementedError, "weak"),
    ],
)
def test_refusals(expression, error, message):
    with pytest.raises(error, match=message):
        cases.results(tf, expression)


def test_library_functions_keep_their_dtypes():
    tnp.experimental_enable_numpy_behavior(prefer_float32=True)
    half = tf.ones([2], tf.float16)
    assert (half * 0.5).dtype is tf.float32
    assert tf.nn.gelu(half, approximate=True).dtype is tf.float16


def test_bfloat16_is_a_float():
    x = tf.ones([2], tf.bfloat16)
    assert (x * 0.5).dtype is tnp.exp(x).dtype is tf.bfloat16


def test_mode_off_keeps_operators_strict():
    tnp.experimental_enable_numpy_behavior(dtype_conversion_mode="off")
    x = tf.range(3)
    assert x[[2, 0]].tolist() == [2, 0]
    with pytest.raises(TypeError):
        x * 0.5


def test_variables_promote_and_have_gradients(jit):
    weights = tf.Variable([1.0, 2.0, 3.0])

    @tf.function
    def gradient(counts):
        with tf.GradientTape() as tape:
            loss = tnp.sum((weights * counts)[[0, 2, 2]]) + tnp.sum(weights[[1]])
        return tf.convert_to_tensor(tape.gradient(loss, weights))

    assert gradient(tf.constant([5, 6, 7])).tolist() == [5, 1, 14]
    assert weights[1:].assign([0.0, 0.0]).numpy().tolist() == [1, 0, 0]


def random_subscript(rng, shape):
    """Indices of every kind for the leading axes, or with an ellipsis in place of some."""
    items = []
    for length in shape[: rng.integers(1, len(shape) + 1)]:
        kinds = [
            int(rng.integers(-length, length)),
            slice(*rng.integers(-4, 5, 2).tolist(), int(rng.choice([-1, 1, 2]))),
            rng.integers(-length, length, [(2,), (3, 1), ()][rng.integers(3)]),
            rng.permutation(length) < 2,
        ]
        items.append(kinds[rng.integers(len(kinds))])
    if len(items) == len(shape) and rng.random() < 0.5:
        start = rng.integers(len(items))
        items[start : start + rng.integers(3)] = [...]
    if rng.random() < 0.3:
        items.insert(rng.integers(len(items) + 1), None)
    return tuple(items)


def test_random_subscripts_are_numpys():
    rng = np.random.default_rng(0)
    array = rng.normal(size=(2, 3, 4, 3))
    for _ in range(300):
        key = random_subscript(rng, array.shape)
        np.testing.assert_array_equal(tf.constant(array)[key], array[key], str(key), strict=True)


def test_the_imports_that_programs_use():
    program = """
import tensorbrook
tensorbrook.replace_tensorflow()
import tensorflow.experimental.numpy as tnp
from tensorflow.python.ops.numpy_ops import np_config
np_config.enable_numpy_behavior()
assert (tnp.arange(4).reshape(2, 2).T * 0.5).tolist() == [[0, 1], [0.5, 1.5]]
assert tnp.ones(2, "bfloat16").dtype.name == "bfloat16"
"""
    process = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
