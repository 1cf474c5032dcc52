import gc
import weakref

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.core import registry
from tensorbrook._src.core.registry import ops
from tests.state.comparing import assert_same_error, assert_same_result, collector, each

PROGRAMS, program = collector()
FAULTY, faulty = collector()


def gradient(tf, function, x, order=1, **options):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x) if order == 1 else gradient(tf, function, x, order - 1)
    return tape.gradient(y, x, **options)


def jvp(tf, function, x, tangent, **options):
    with tf.autodiff.ForwardAccumulator(x, tangent) as accumulator:
        y = function(x)
    return accumulator.jvp(y, **options)


def everywhere(tf, function, x, order=1):
    """A gradient taken eagerly, while tracing, and of a traced function, also a nested one."""
    traced = tf.function(function)
    return [
        gradient(tf, function, x, order),
        tf.function(lambda x: gradient(tf, function, x, order))(x),
        gradient(tf, traced, x, order),
        gradient(tf, tf.function(lambda x: traced(x)), x, order),
    ]


@program
def third_order(tf):
    return everywhere(tf, lambda x: tf.sin(x) * x**3, tf.constant([0.5, 2.0]), order=3)


@program
def persistent_and_structured(tf):
    x, w = tf.constant(3.0), tf.Variable([1.0, 2.0])
    unwatched, frozen, count = tf.constant(1.0), tf.Variable(1.0, trainable=False), tf.Variable(2)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch({"x": x})
        y = x * w * unwatched * frozen * tf.cast(count, tf.float32)
        inside = tape.gradient(y, x)
    return [
        tape.gradient(y, {"a": [x, w, x], "b": (unwatched, frozen, count)}),
        tape.gradient([y, x], x, [tf.constant([1.0, 10.0]), tf.constant(2.0)]),
        tape.gradient(y, [unwatched, frozen], unconnected_gradients="zero"),
        tape.gradient(inside, w),
        tape.gradient(w, w),
    ]


@program
def choosing_what_is_recorded(tf):
    a, b, c = (tf.Variable(2.0, name=name) for name in "abc")
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch([c, a])
        y = a * b
        with tape.stop_recording():
            z = a * c
        y *= z
    with tf.GradientTape() as second:
        first = a * a
        second.reset()
        last = first * b
    names = [v.name for v in tape.watched_variables()]
    return names, tape.gradient(y, [a, b, c]), second.gradient(last, [a, b])


@program
def values_read_before_a_write(tf):
    v = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        y = v * v
        v.assign(10.0)
        y += v * v
    return tape.gradient(y, v)


@program
def sparse_and_dense_gradients_mix(tf):
    v = tf.Variable([[1.0], [2.0], [3.0]])
    look_up = tf.function(lambda: tf.gather(v, [[2], [2]]) ** 2)
    return [
        tf.convert_to_tensor(gradient(tf, lambda v: [tf.gather(v, [0]), v * v], v)),
        gradient(tf, lambda v: look_up(), v),
        gradient(tf, lambda v: gradient(tf, lambda v: tf.gather(v, [1]) ** 3, v).values, v),
    ]


@program
def composite_sources(tf):
    ragged = tf.ragged.constant([[1.0, 2.0], [3.0]])
    return gradient(tf, lambda r: r * r, ragged)


@program
def custom_gradient_with_a_closure(tf):
    @tf.custom_gradient
    def odd(x):
        square = x * x
        return tf.sin(x), lambda upstream: upstream * square * x

    return everywhere(tf, lambda x: odd(2 * x) ** 2, tf.constant([0.5, 1.0]))


@program
def custom_gradient_of_second_order(tf):
    @tf.custom_gradient
    def softplus(x):
        power = tf.exp(x)
        return tf.math.log(1 + power), lambda upstream: upstream * power / (1 + power)

    return everywhere(tf, softplus, tf.constant([0.5, 1.0]), order=2)


@program
def custom_gradient_with_several_results(tf):
    @tf.custom_gradient
    def both(x, factor):
        return {"a": x, "b": x * factor}, lambda a, b: (a + 10 * b, None)

    return everywhere(tf, lambda x: both(x, 3.0)["b"], tf.constant(1.0))


@program
def custom_gradient_with_variables(tf):
    w, frozen = tf.Variable([2.0, 3.0]), tf.Variable(1.0, trainable=False)

    @tf.custom_gradient
    def scaled(x):
        def backward(upstream, variables):
            assert len(variables) == 1
            return upstream * w, [7 * upstream * x]

        return x * w * frozen, backward

    x = tf.constant([1.0, 5.0])
    results = []
    for function in (scaled, tf.function(scaled)):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function(x)
        results.append(tape.gradient(y, [x, w]))
    return results


@program
def custom_gradient_as_a_method(tf):
    class Scale:
        factor = 5.0

        @tf.custom_gradient
        def apply(self, x):
            return x, lambda upstream: self.factor * upstream

    return gradient(tf, Scale().apply, tf.constant(1.0))


@program
def recomputation(tf):
    w = tf.Variable([2.0, 3.0])
    block = tf.recompute_grad(lambda x, power=2: tf.tanh(x * w) ** power)
    x = tf.constant([0.1, 0.2])
    return [
        everywhere(tf, lambda x: block(block(x)), x),
        everywhere(tf, lambda w: block(x), w),
        gradient(tf, lambda x: block(x, power=3), x),
    ]


@program
def passing_through_an_assignment(tf):
    average = tf.Variable(0.0)
    return gradient(tf, lambda x: tf.grad_pass_through(average.assign)(x * x), tf.constant(3.0))


@program
def jacobians(tf):
    w, unused = tf.Variable([[1.0, 2.0], [3.0, 4.0]]), tf.Variable([1.0])
    with tf.GradientTape(persistent=True) as tape:
        y = tf.function(lambda: tf.gather(w, [1, 1]) @ w)()
        total = tf.reduce_sum(y)
    return [
        tape.jacobian(y, {"w": w, "unused": unused}),
        tape.jacobian(total, [w, unused], unconnected_gradients="zero"),
        tape.batch_jacobian(y, tf.ones([2, 3])),
    ]


@program
def hessian_from_a_jacobian(tf):
    x = tf.constant([1.0, 2.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        first = gradient(tf, lambda x: tf.reduce_sum(x**2) ** 2, x)
    return tape.jacobian(first, x)


@program
def forward_mode(tf):
    x, tangent = tf.constant([0.5, 2.0]), tf.constant([1.0, -2.0])

    def cube(x):
        return tf.reduce_sum(x**3) * x

    return [
        jvp(tf, cube, x, tangent),
        jvp(tf, tf.function(cube), x, tangent),
        tf.function(lambda x: jvp(tf, cube, x, tangent))(x),
        jvp(tf, lambda x: jvp(tf, cube, x, tangent), x, tangent),
        jvp(tf, lambda x: gradient(tf, cube, x), x, tangent),
        gradient(tf, lambda x: jvp(tf, cube, x, tangent), x),
        jvp(tf, lambda x: tf.split(tf.gather(x, [1, 1, 0, 1]), 2), x, tangent),
        jvp(tf, lambda x: tf.ones(2), x, tangent),
        jvp(tf, lambda x: tf.ones(2), x, tangent, unconnected_gradients="zero"),
        jvp(tf, lambda v: tf.gather(v, [1]) * v, tf.Variable(x), tangent),
    ]


@program
def symbolic_gradients(tf):
    w, outside = tf.Variable(2.0), tf.constant(3.0)

    @tf.function
    def function(a):
        b = 2 * a
        y = a * b * w * outside
        return [
            tf.gradients(y, [a, b, w]),
            tf.gradients(y, [a, b], stop_gradients=b),
            tf.gradients([y, b], a, grad_ys=[tf.constant([1.0, 2.0]), None]),
            tf.gradients(tf.gradients(y, a), a),
            tf.gradients(b, [y, w], unconnected_gradients="zero"),
            tf.gradients(tf.stop_gradient(y), a),
            tf.hessians(tf.reduce_sum(y) ** 2, a),
        ]

    return function(tf.constant([1.0, 5.0]))


@program
def symbolic_gradients_repeat_no_effect(tf):
    w = tf.Variable(2.0)

    @tf.function
    def inner(x):
        w.assign_add(1.0)
        return x * x * w

    @tf.function
    def outer(x):
        y = inner(x)
        w.assign(100.0)
        first = tf.gradients(y, x)
        return y, first, tf.gradients(first, x)

    return outer(tf.constant(5.0)), w


@program
def symbolic_gradients_of_control_flow(tf):
    @tf.function
    def function(x):
        y = tf.cond(x > 0, lambda: x * x, lambda: -x)
        _, z = tf.while_loop(lambda i, z: i < 2, lambda i, z: (i + 1, z * y), (0, x))
        return tf.gradients(z, x)

    return function(tf.constant(1.5)), function(tf.constant(-1.5))


@program
def a_tape_over_symbolic_gradients(tf):
    w = tf.Variable(2.0)
    slope = tf.function(lambda x: tf.gradients(tf.sin(w * x), x)[0])
    return gradient(tf, lambda w: slope(tf.constant(1.0)), w)


@program
def python_functions(tf):
    calls = []

    def cube(x):
        calls.append(float(x))
        return x**3

    def function(x):
        y = tf.py_function(cube, [2 * x], tf.float32)
        return y * x

    return everywhere(tf, function, tf.constant(1.5)), calls


@program
def a_weight_used_at_every_step(tf):
    def unrolled(w):
        state = tf.ones(2)
        for _ in range(20):
            state = tf.tanh(state * w) + tf.gather(w, [1, 1])
        return state

    return tf.convert_to_tensor(gradient(tf, unrolled, tf.Variable([0.5, 0.1])))


@program
def custom_gradients_in_control_flow(tf):
    @tf.custom_gradient
    def odd(x):
        square = x * x
        return tf.sin(x), lambda upstream: upstream * square

    def function(x):
        y = tf.cond(x > 0, lambda: odd(x), lambda: x)
        return tf.while_loop(lambda i, z: i < 3, lambda i, z: (i + 1, odd(z) + y), (0, x))[1]

    return everywhere(tf, function, tf.constant(0.7))


@program
def forward_mode_through_control_flow(tf):
    def function(x):
        y = tf.cond(x > 0, lambda: x * x, lambda: x)
        return tf.while_loop(lambda i, z: i < 2, lambda i, z: (i + 1, z * y), (0, x))[1]

    return jvp(tf, tf.function(function), tf.constant(1.5), tf.constant(1.0))


@program
def variables_passed_to_a_function(tf):
    first, second = tf.Variable(1.0, name="first"), tf.Variable(2.0, name="second")
    square = tf.function(lambda v: v * v)
    square(first)
    with tf.GradientTape() as tape:
        y = tf.recompute_grad(lambda x: x * square(second))(tf.constant(3.0))
    return [v.name for v in tape.watched_variables()], tape.gradient(y, [first, second])


@program
def overriding_a_gradient(tf):
    @tf.RegisterGradient("TripledForTest")
    def _(op, grad):
        return 3 * grad * op.inputs[0]

    @tf.function
    def function(x):
        with x.graph.gradient_override_map({"Sign": "TripledForTest", "Floor": "Identity"}):
            y = tf.sign(x) + tf.floor(x)
        return y, tf.gradients(y, x)

    x = tf.constant(2.5)
    return function(x), gradient(tf, lambda x: function(x)[0], x)


@program
def numerical_jacobians(tf):
    real = tf.test.compute_gradient(lambda x, y: x * x * y, [np.array([1.0, 2.0]), np.array(3.0)])
    return real, tf.test.compute_gradient(lambda z: z * z * 1j, [np.array([1 + 2j])], delta=1e-4)


@each(PROGRAMS)
def test_same_results(program, real_tf):
    assert_same_result(program, real_tf)


@faulty
def second_use(tf):
    x = tf.Variable(1.0)
    with tf.GradientTape() as tape:
        y = x * x
    return tape.gradient(y, x), tape.gradient(y, x)


@faulty
def entering_twice(tf):
    with tf.GradientTape() as tape, tape:
        pass


@faulty
def variables_without_the_keyword(tf):
    w = tf.Variable(1.0)
    return tf.custom_gradient(lambda x: (x * w, lambda upstream: upstream))(tf.constant(1.0))


@faulty
def too_few_custom_gradients(tf):
    function = tf.custom_gradient(lambda x, y: (x * y, lambda upstream: upstream))
    return gradient(tf, lambda x: function(x, x), tf.constant(1.0))


@each(
    [
        *FAULTY,
        lambda tf: gradient(tf, lambda x: None, tf.constant(1.0)),
        lambda tf: gradient(tf, abs, np.ones(1)),
        lambda tf: gradient(tf, abs, tf.constant(1.0), unconnected_gradients="ones"),
        lambda tf: tf.gradients(tf.constant(1.0), tf.constant(1.0)),
        lambda tf: tf.autodiff.ForwardAccumulator([x := tf.ones(1), x], [x, x]),
        lambda tf: tf.RegisterGradient("Mul")(lambda op, grad: grad),
        lambda tf: tf.RegisterGradient(1),
        lambda tf: tf.no_gradient("Mul"),
        lambda tf: tf.test.compute_gradient(abs, tf.constant(1.0)),
    ]
)
def test_same_errors(program, real_tf):
    assert_same_error(program, real_tf)


@pytest.mark.parametrize(
    "wrap",
    [
        tf.recompute_grad,
        lambda f: lambda x: tf.py_function(f, [x], tf.float32),
    ],
)
def test_wrapped_functions_have_higher_derivatives(wrap, jit):
    found = everywhere(tf, wrap(lambda x: x**4), tf.constant(2.0), order=3)
    np.testing.assert_allclose(found, 48, rtol=1e-5)


@pytest.mark.parametrize(
    "wrap", [tf.recompute_grad, lambda f: lambda x: tf.py_function(f, [x], tf.TensorSpec([]))]
)
def test_wrapped_functions_in_control_flow(wrap, jit):
    square = wrap(lambda x: x * x)

    def function(x):
        y = tf.cond(x > 0, lambda: square(x), lambda: x)
        return tf.while_loop(lambda i, z: i < 2, lambda i, z: (i + 1, square(z)), (0, y))[1]

    np.testing.assert_allclose(everywhere(tf, function, tf.constant(1.0)), 8)


def test_autograph_reaches_wrapped_functions():
    @tf.custom_gradient
    def kinked(x):
        y = x
        if x > 1:
            y = x * x

        def backward(upstream):
            if x > 1:
                upstream = 3 * upstream
            return upstream

        return y, backward

    @tf.recompute_grad
    def block(x):
        if x > 0:
            x = x * x
        return x

    step = tf.function(lambda x: gradient(tf, lambda x: block(kinked(x)), x))
    assert [float(step(tf.constant(x))) for x in (2.0, -2.0)] == [24, 1]


def test_jacobians_of_empty_tensors():
    x = tf.Variable([1.0, 2.0])
    with tf.GradientTape(persistent=True) as tape:
        y = x[:0] * 2
    for vectorized in (True, False):
        assert tape.jacobian(y, x, experimental_use_pfor=vectorized).shape == (0, 2)


def test_forward_mode_follows_a_custom_gradient():
    function = tf.custom_gradient(lambda x: (x * x, lambda upstream: 5 * upstream))
    for variant in (function, tf.function(function)):
        assert float(jvp(tf, variant, tf.constant(1.0), tf.constant(2.0))) == 10


def test_a_registered_gradient_gets_the_op(monkeypatch):
    monkeypatch.setattr(ops.LeakyRelu, "gradient", None)

    @tf.RegisterGradient("LeakyRelu")
    def _(op, grad):
        return grad * op.get_attr("alpha") * op.inputs[0] * op.outputs[0]

    found = everywhere(tf, lambda x: tf.nn.leaky_relu(x, 0.5), tf.constant(4.0))
    np.testing.assert_allclose(found, 8)


def test_an_op_can_be_declared_to_have_no_gradient(monkeypatch):
    monkeypatch.setattr(registry.find("Sin"), "gradient", None)
    tf.no_gradient("Sin")
    assert gradient(tf, tf.sin, tf.constant(1.0)) is None


@pytest.mark.parametrize(
    ("recorder", "wrap"),
    [
        (lambda x: tf.autodiff.ForwardAccumulator(x, tf.constant(1.0)), lambda f: f),
        (lambda x: tf.GradientTape(), tf.recompute_grad),
    ],
)
def test_intermediate_values_are_not_kept(recorder, wrap):
    x, references = tf.Variable(1.0), []

    def function():
        hidden = x * x
        references.append(weakref.ref(hidden))
        return hidden * x

    with recorder(x):
        y = wrap(function)()
        gc.collect()
        assert references[0]() is None
    assert float(y) == 1
