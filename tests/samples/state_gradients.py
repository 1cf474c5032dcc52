import numpy as np

from tests.conformance import normal, rejects, sample, variable


def softplus(tf, x):
    @tf.custom_gradient
    def function(x):
        power = tf.exp(x)
        return tf.math.log(1 + power), lambda upstream: upstream * (1 - 1 / (1 + power))

    return function(x)


def layer(tf, w, x):
    @tf.custom_gradient
    def function(x):
        def gradient(upstream, variables):
            return upstream * variables[0], [upstream * x]

        return w * x, gradient

    return function(x)


def recomputed(tf, w, x):
    return tf.recompute_grad(lambda a, b: tf.sin(a * w) * b)(x, x)


def jacobian(method, **options):
    def function(tf, x):
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(x)
            y = tf.sin(x) * tf.reduce_sum(x, -1, keepdims=True)
        return getattr(tape, method)(y, x, **options)

    function.__name__ = method
    return function


def jvp(tf, x, tangent):
    with tf.autodiff.ForwardAccumulator(x, tangent) as accumulator:
        y = tf.tanh(x) * tf.reduce_sum(x)
    return accumulator.jvp(y)


def python_product(tf, x, y):
    return tf.py_function(lambda a, b: [tf.sin(a) * b, tf.size(a)], [x, y], [x.dtype, tf.int32])


def numpy_sort(stateful):
    return lambda tf, x: tf.numpy_function(np.sort, [x], x.dtype, stateful=stateful)


SAMPLES = [
    sample(softplus, normal(3)),
    sample(layer, variable(normal(3)), normal(3)),
    sample(recomputed, variable(normal(3)), normal(3)),
    sample(lambda tf, x: tf.grad_pass_through(tf.round)(x) * x, normal(3)).options(
        finite_differences=False
    ),
    sample(jacobian("jacobian"), normal(2, 3)),
    sample(jacobian("jacobian", parallel_iterations=2), normal(5)),
    sample(jacobian("jacobian", experimental_use_pfor=False), normal(3)),
    sample(jacobian("batch_jacobian"), normal(2, 3)),
    sample(jacobian("batch_jacobian"), normal(2, 1, 3)),
    sample(jacobian("batch_jacobian", experimental_use_pfor=False), normal(2, 3)),
    rejects(jacobian("batch_jacobian"), normal(3)).options(unknown_shapes=False),
    sample(jvp, normal(3), normal(3)),
    sample(python_product, normal(3), normal()),
    sample(numpy_sort(stateful=True), normal(3)).options(gradient=False),
    sample(numpy_sort(stateful=False), normal(3)).options(gradient=False),
    rejects(lambda tf, x: tf.py_function(lambda a: a, [x], tf.int32), normal()),
    rejects(lambda tf, x: tf.py_function(lambda a: {}[1], [x], tf.int32), normal()),
]
