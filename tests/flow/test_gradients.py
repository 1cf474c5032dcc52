"""Gradients through traced branches and loops, against the same program run eagerly."""

import numpy as np
import pytest

import tensorbrook as tf
from tests.flow.parity import assert_same, derivatives, plain


def branch(x, w, n):
    return tf.cond(n > 1, lambda: tf.tanh(x @ w) * x, lambda: tf.sin(x) ** 2)


def three_way(x, w, n):
    return tf.switch_case(n, [lambda: x * x * x, lambda: tf.exp(x @ w)], lambda: x * w[0] * w[1])


def recurrence(x, w, n):
    return tf.while_loop(lambda i, h: i < n, lambda i, h: (i + 1, tf.tanh(h @ w + x)), (0, x))[1]


def swapping(x, w, n):
    a, b, c = x, tf.ones_like(x), tf.zeros_like(x)
    for _ in tf.range(n):
        a, b, c = b * w[0], c + 0.5, a * a
    return c


def overwritten(x, w, n):
    y = x * x
    for _ in tf.range(n):
        y = tf.sin(x @ w)
    return y


def branch_in_loop(x, w, n):
    for i in tf.range(n):
        x = tf.sin(x @ w) if i % 2 == 0 else x * x
    return x


def loop_in_branch(x, w, n):
    if n > 1:
        for _ in tf.range(n):
            x = tf.tanh(x @ w)
    return x * x


def loop_in_loop(x, w, n):
    for i in tf.range(n):
        for _ in tf.range(i + 1):
            x = tf.tanh(x @ w) + 0.1 * x
    return x


def arrays(x, w, n):
    inputs = tf.TensorArray(x.dtype, 2, clear_after_read=False).unstack(x)
    outputs = tf.TensorArray(x.dtype, 0, dynamic_size=True).write(0, x[0])
    h = x[1]
    for i in tf.range(n):
        h = tf.tanh(h * inputs.read(i % 2) + w[1])
        outputs = outputs.write(i + 1, h)
    return outputs.stack() ** 2


def growing(x, w, n):
    for _ in tf.range(n):
        tf.autograph.experimental.set_loop_options(
            shape_invariants=[(x, tf.TensorShape([None, 2]))]
        )
        x = tf.concat([x, tf.sin(x[-1:] @ w)], 0)
    return x * x


def gathering(x, w, n):
    total = x[0]
    for i in tf.range(n):
        if i != 1:
            total *= tf.gather(w, i % 2)
    return total * total


def leaving_early(x, w, n):
    for i in tf.range(10):
        if i == n:
            return x * x
        x = tf.sin(x @ w)
    return x


def scanning(x, w, n):
    return tf.scan(lambda a, row: tf.tanh(a * row + w[0]), tf.tile(x, [n + 1, 1]))


def calling(x, w, n):
    inner = tf.function(recurrence)
    for _ in tf.range(n):
        x = inner(x, w, n)
    return x


PROGRAMS = [
    *(branch, three_way, recurrence, swapping, overwritten, branch_in_loop, loop_in_branch),
    *(loop_in_loop, arrays, growing, gathering, leaving_early, scanning, calling),
]


def operands():
    x = tf.constant([[0.3, -0.4], [0.5, 0.2]], tf.float64)
    return x, tf.Variable([[0.6, -0.3], [0.8, 0.4]], dtype=tf.float64)


def check(program, order, tape_inside=False, signature=None):
    x, w = operands()
    traced = tf.function(lambda x, n: program(x, w, n), input_signature=signature)
    whole = tf.function(lambda x, n: derivatives(tf, lambda: program(x, w, n), [x, w], order))
    for n in map(tf.constant, (0, 1, 3)):
        expected = derivatives(tf, lambda n=n: program(x, w, n), [x, w], order)
        if tape_inside:
            got = whole(x, n)
        else:
            got = derivatives(tf, lambda n=n: traced(x, n), [x, w], order)
        assert_same(plain(got), plain(expected))


@pytest.mark.parametrize("program", PROGRAMS)
def test_first_order_in_each_tier(program, jit):
    check(program, order=1, tape_inside=True)


@pytest.mark.parametrize("tape_inside", [False, True])
@pytest.mark.parametrize("program", PROGRAMS)
def test_second_order(program, tape_inside):
    check(program, order=2, tape_inside=tape_inside)


@pytest.mark.parametrize("program", [branch, recurrence, branch_in_loop, arrays])
def test_third_order(program):
    check(program, order=3, tape_inside=True)


@pytest.mark.parametrize("program", [branch, recurrence, loop_in_loop, growing, scanning])
def test_unknown_dimensions(program):
    check(program, 2, signature=[tf.TensorSpec([None, 2], tf.float64), tf.TensorSpec([], tf.int32)])


@pytest.mark.parametrize("program", [branch, recurrence, branch_in_loop, arrays])
def test_forward_mode_and_jacobian(program):
    x, w = operands()

    def both(x, n):
        with tf.autodiff.ForwardAccumulator(x, tf.ones_like(x)) as accumulator:
            y = program(x, w, n)
        with tf.GradientTape() as tape:
            z = program(x, w, n)
        return accumulator.jvp(y), tape.jacobian(z, w)

    assert_same(plain(tf.function(both)(x, tf.constant(3))), plain(both(x, tf.constant(3))))


def test_symbolic_gradients_run_effects_once():
    count = tf.Variable(0)

    @tf.function
    def slope(x):
        y = x
        for _ in tf.range(3):
            count.assign_add(1)
            y *= x
        return tf.gradients(y, x)[0]

    assert float(slope(tf.constant(2.0))) == 32
    assert int(count) == 3


def test_gathered_rows_stay_sparse(jit):
    table = tf.Variable(np.ones((1000, 2), np.float32))

    @tf.function
    def total(ids):
        result = 0.0
        for index in ids:
            if index > 0:
                result += tf.reduce_sum(tf.gather(table, index))
        return result

    with tf.GradientTape() as tape:
        value = total(tf.constant([5, 0, 7, 5]))
    gradient = tape.gradient(value, table)
    assert isinstance(gradient, tf.IndexedSlices)
    assert sorted(gradient.indices.numpy()) == [5, 5, 7]
    assert gradient.dense_shape.numpy().tolist() == [1000, 2]


def test_gradient_uses_the_values_that_each_step_read(jit):
    scale = tf.Variable(1.0)

    @tf.function
    def product(x):
        for _ in tf.range(3):
            scale.assign_add(1.0)
            x *= scale * tf.random.uniform([], 1, 2)
        return x

    x = tf.constant(1.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = product(x)
    scale.assign(0.0)
    assert float(tape.gradient(y, x)) == pytest.approx(float(y))


def test_custom_gradient_in_a_loop_and_a_branch():
    @tf.custom_gradient
    def halved(x):
        y = x * x
        return y, lambda grad: grad * y / 2

    def program(x, w, n):
        for i in tf.range(n):
            if i < 2:
                x = halved(x @ w)
        return x

    check(program, order=1)
    check(program, order=1, tape_inside=True)


def test_unused_op_without_gradient_does_no_harm():
    @tf.function
    def power(x):
        other = x
        y = x
        for _ in tf.range(2):
            other = tf.raw_ops.PreventGradient(input=other)
            y *= x
        return y, other

    x = tf.constant(2.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y, _ = power(x)
    assert float(tape.gradient(y, x)) == 12


def test_while_op_made_of_bare_functions_is_differentiable():
    """As in a model file, the variable is passed round the loop and through identities."""
    w = tf.Variable(3.0)
    specs = [tf.TensorSpec([], dtype) for dtype in (tf.int32, tf.float32, tf.resource)]

    def body(i, x, handle):
        value = tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32)
        return i + 1, x * value, tf.identity(handle)

    cond = tf.function(lambda i, x, handle: i < 3).get_concrete_function(*specs)
    step = tf.function(body).get_concrete_function(*specs)

    def loop():
        return tf.raw_ops.While(input=[0, 2.0, w.handle], cond=cond, body=step)[1]

    for function in (loop, tf.function(loop)):
        value, (first,), (second,) = derivatives(tf, function, [w])
        assert [float(value), float(first), float(second)] == [54, 54, 2 * 54 * 36]
