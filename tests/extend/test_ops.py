import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tensorbrook as tf
from tensorbrook import extend
from tensorbrook._src.core import plugins

X = np.linspace(-2, 2, 12, dtype=np.float32).reshape(3, 4)
UNARY = "x: T -> y: T", "T: floats; scale: float = 2.0"


def scaled_swish(x, *, scale):
    return scale * x * tf.sigmoid(x)


def same_shape(x):
    return x.shape


def gradient_of(function, x):
    x = tf.convert_to_tensor(x)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    return tape.gradient(y, x)


def test_a_decomposition_alone_makes_a_whole_op(install, jit):
    op = install(extend.define_op, "Swishy", *UNARY, decomposition=scaled_swish)
    plain = functools.partial(scaled_swish, scale=2.0)
    traced = tf.function(op, input_signature=[tf.TensorSpec([None, 4])])
    assert traced.get_concrete_function().outputs[0].shape.as_list() == [None, 4]
    for form in op, traced, lambda x: tf.raw_ops.Swishy(x=x), lambda x: tf.vectorized_map(op, x):
        assert_allclose(form(X), plain(X), rtol=1e-5)
        assert_allclose(gradient_of(form, X), gradient_of(plain, X), rtol=1e-4)
    second = [gradient_of(functools.partial(gradient_of, each), X) for each in (op, plain)]
    assert_allclose(*second, rtol=1e-4)
    assert_allclose(op(X, 3.0, name="named"), scaled_swish(X, scale=3.0), rtol=1e-5)


def test_a_decomposition_is_fused_and_a_kernel_is_not(install, monkeypatch):
    monkeypatch.setenv("TENSORBROOK_JIT", "always")
    fused = install(extend.define_op, "Swishy", *UNARY, decomposition=scaled_swish)
    opaque = install(extend.define_op, "Opaque", *UNARY, shape=same_shape, kernel=np.cbrt)
    function = tf.function(lambda x: opaque(tf.exp(fused(x + 1))))
    explanation = function.explain(X)
    assert "in 1 kernel(s)" in explanation and "Swishy" in explanation
    assert "interpreted: Opaque" in explanation
    assert_allclose(function(X), np.cbrt(np.exp(scaled_swish(X + 1, scale=2.0))), rtol=1e-5)


def test_kernels_are_chosen_by_dtype(install, jit):
    op = install(extend.define_op, "Which", "x: T -> y: string", "T: type", shape=lambda x: [])
    install(extend.register_kernel, "Which", lambda x: "real", dtypes=[tf.float32, "float64"])
    with pytest.raises(tf.errors.NotFoundError, match=r"no CPU kernel for int32.*for float64"):
        op(1)
    install(extend.register_kernel, "Which", lambda x: "any")
    assert op(1) == "any"
    install(extend.register_kernel, "Which", lambda x: "whole", dtypes=tf.int32)
    for form in op, tf.function(op):
        found = [form(tf.constant(value)).numpy() for value in (1.0, 1, True)]
        assert found == [b"real", b"whole", b"any"]


def test_lists_constants_and_several_outputs(install, jit):
    def shape(parts, count):
        length = None if count.value is None else int(count.value)
        return [[length], []]

    op = install(
        extend.define_op,
        "Demo>Head",
        "parts: N * T, count: int32 -> head: T, total: int64",
        "N: int >= 1; T: numbers",
        shape=shape,
        kernel=lambda parts, count: (np.concatenate(parts)[:count], sum(map(len, parts))),
        constants=["count"],
    )
    traced = tf.function(op)
    parts = [tf.constant([1, 2]), tf.constant([3, 4, 5])]
    assert traced.get_concrete_function(parts, 3).outputs[0].shape == [3]
    for count in 3, tf.constant(3), tf.constant(1):
        for result in op(parts, count), traced(parts, count):
            assert_array_equal(result.head, [1, 2, 3][: int(count)])
            assert (result.total, result.total.dtype) == (5, tf.int64)


def test_shapes_that_depend_on_data_need_no_rule(install, jit):
    op = install(extend.define_op, "Positive", *UNARY, kernel=lambda x: x[x > 0])
    function = tf.function(lambda x: op(x) * 2)
    for x in X, X + 1:
        assert_allclose(function(tf.constant(x)), x[x > 0] * 2)


class Scaler:
    def __call__(self, x, *, scale):
        return x * scale


@pytest.mark.parametrize(
    "kernel",
    [
        Scaler(),
        lambda x, scale: x * scale,
        lambda x, **attrs: x.astype(np.float64) * attrs["scale"],
        functools.partial(lambda one, x, *, scale: one * x * scale, 1),
    ],
)
def test_any_callable_gets_the_attributes_that_it_names(install, kernel):
    result = install(extend.define_op, "Scale", *UNARY, kernel=kernel)(X, scale=3)
    assert result.numpy().dtype == np.float32
    assert_allclose(result, X * 3)


def test_gradients(install):
    op = install(extend.define_op, "Cube", *UNARY, shape=same_shape, kernel=lambda x: x**3)
    with pytest.raises(LookupError, match="Cube"):
        gradient_of(op, X)
    install(tf.RegisterGradient("Cube"), lambda op, grad: 3 * op.inputs[0] ** 2 * grad)
    assert_allclose(gradient_of(tf.function(op), X), 3 * X**2, rtol=1e-6)
    x = tf.constant(X)
    with tf.autodiff.ForwardAccumulator(x, tf.ones_like(x)) as accumulator:
        y = op(x)
    assert_allclose(accumulator.jvp(y), 3 * X**2, rtol=1e-6)


def test_a_stateful_op_runs_each_time_in_order(install, jit):
    seen = []

    def note(x):
        seen.append(int(x))
        return x

    op = install(extend.define_op, "Note", "x: int32 -> y: int32", kernel=note, stateful=True)
    function = tf.function(lambda: [op(1), op(1), op(2)][0])
    function.get_concrete_function()
    assert seen == []
    function(), function()
    assert seen == [1, 1, 2] * 2


def write_to(x):
    x[0] = 0
    return x


@pytest.mark.parametrize(
    ("rules", "error", "message"),
    [
        ({"kernel": lambda x: x[:1]}, tf.errors.InternalError, r"float32\[1,4\], but.*\[3,4\]"),
        ({"kernel": lambda x: x * 1j}, tf.errors.InternalError, "gave complex64"),
        ({"kernel": lambda x: None}, tf.errors.InternalError, "gave object"),
        ({"kernel": write_to}, tf.errors.InvalidArgumentError, "read-only"),
        ({"decomposition": lambda x: x[:1]}, tf.errors.InternalError, "decomposition gave"),
        ({"decomposition": lambda x: x > 0}, tf.errors.InternalError, "decomposition gave bool"),
    ],
)
def test_a_rule_that_breaks_the_declaration_is_reported(install, jit, rules, error, message):
    op = install(extend.define_op, "Wrong", *UNARY, shape=same_shape, **rules)
    x = tf.constant(X)
    for form in op, tf.function(lambda x: op(x) + 1):
        with pytest.raises(error, match=f"{message}.*Op:Wrong"):
            form(x)
    assert_array_equal(x, X)


def test_the_shape_rule_checks_in_both_modes(install):
    op = install(extend.define_op, "Row", *UNARY, shape=lambda x: x.shape.with_rank(1), kernel=abs)
    with pytest.raises(tf.errors.InvalidArgumentError, match="Op:Row"):
        op(X)
    with pytest.raises(ValueError, match="Op:Row"):
        tf.function(op)(X)


def save(op, folder):
    module = tf.Module()
    module.f = tf.function(lambda x: op(x=x, scale=3.0), input_signature=[tf.TensorSpec([3, 4])])
    tf.saved_model.save(module, folder)


def test_a_saved_model_needs_the_op_and_names_it(tmp_path):
    def register():
        extend.define_op("Demo>Swishy", *UNARY, decomposition=scaled_swish)

    plugin = plugins.install("swishy", register)
    try:
        save(getattr(tf.raw_ops, "Demo>Swishy"), tmp_path)
        loaded, plain = tf.saved_model.load(tmp_path), functools.partial(scaled_swish, scale=3.0)
        assert_allclose(loaded.f(X), plain(X), rtol=1e-5)
        assert_allclose(gradient_of(loaded.f, X), gradient_of(plain, X), rtol=1e-4)
    finally:
        plugin.unload()
    with pytest.raises(tf.errors.NotFoundError, match="op Demo>Swishy, and no plug-in"):
        tf.saved_model.load(tmp_path).f(X)


def test_a_loaded_model_needs_permission_for_an_op_that_writes_files(install, tmp_path):
    save(install(extend.define_op, "Dump", *UNARY, kernel=abs, reaches="files"), tmp_path)
    with pytest.raises(tf.errors.PermissionDeniedError):
        tf.saved_model.load(tmp_path).f(X)
    allowed = tf.saved_model.LoadOptions(allow_file_writes=True)
    assert_array_equal(tf.saved_model.load(tmp_path, options=allowed).f(X), abs(X))
