import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook import extend


def cost(function, *shapes):
    return extend.trace(function, *map(tf.TensorSpec, shapes), engine="cost")


def test_the_default_engine_gives_the_graph():
    concrete = extend.trace(lambda x, power: x**power, tf.TensorSpec([]), power=2)
    assert concrete(tf.constant(3.0)) == 9
    assert extend.trace(concrete) is concrete
    with pytest.raises(ValueError, match=r"no tracing engine 'mlir', only \['cost', 'graph'\]"):
        extend.trace(concrete, engine="mlir")


class Formula(extend.TracingEngine):
    def __init__(self):
        self.text = {}

    def decomposes(self, op):
        return op.type == "Twice"

    def on_op(self, op):
        inputs = ", ".join(self.text[tensor.ref()] for tensor in op.inputs)
        self.text[op.outputs[0].ref()] = f"{op.type}({inputs})" if inputs else "x"

    def finish(self, function, outputs):
        return [self.text[tensor.ref()] for tensor in outputs]


def test_an_engine_is_shown_calls_inlined_and_the_decompositions_that_it_asks_for(install):
    install(extend.register_tracing_engine, "formula", Formula)
    twice = install(
        extend.define_op, "Twice", "x: float32 -> y: float32", decomposition=lambda x: x + x
    )
    inner = tf.function(tf.nn.softmax)
    found = extend.trace(lambda x: inner(twice(x)), np.ones(3, np.float32), engine="formula")
    assert found == ["Softmax(AddV2(x, x))"]


@pytest.mark.parametrize(
    ("function", "shapes", "flops"),
    [
        (lambda a, b: tf.matmul(a, b, transpose_a=True), [(3, 2), (3, 5)], 2 * 2 * 3 * 5),
        (lambda a, b: a @ b, [(7, 2, 3), (3, 5)], 7 * 2 * 2 * 3 * 5),
        (lambda a, b: tf.einsum("bij,bjk->bik", a, b), [(7, 2, 3), (7, 3, 5)], 7 * 2 * 2 * 3 * 5),
        (lambda x, w: tf.nn.conv2d(x, w, 2, "SAME"), [(1, 8, 8, 3), (3, 3, 3, 5)], 2 * 80 * 27),
        (
            lambda x, w: tf.nn.depthwise_conv2d(x, w, [1] * 4, "VALID"),
            [(1, 4, 4, 3), (3, 3, 3, 2)],
            2 * 24 * 9,
        ),
        (lambda x: tf.nn.max_pool2d(x, 2, 2, "VALID"), [(1, 4, 4, 3)], 48),
        (lambda x, y: tf.reduce_sum(tf.nn.relu(x + y)), [(4, 5), (5,)], 60),
        (lambda x: tf.concat([tf.transpose(x), x], 0)[1:], [(4, 4)], 0),
    ],
)
def test_flops(function, shapes, flops):
    found = cost(function, *shapes)
    assert (found.flops, found.inexact) == (flops, {})


def test_bytes_of_a_product_too_large_to_run():
    found = cost(tf.matmul, (10**6, 10**6), (10**6, 10**6))
    assert (found.flops, found.bytes_read, found.bytes_written) == (2e18, 8e12, 4e12)


def test_a_training_step_is_counted_and_not_run():
    kernel = tf.Variable(tf.ones([3, 3, 2, 4]))

    def step(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            loss = tf.reduce_sum(tf.nn.softmax(tf.nn.conv2d(x, kernel, 1, "SAME")))
        for_x, for_kernel = tape.gradient(loss, [x, kernel])
        kernel.assign_sub(for_kernel)
        return for_x

    found = cost(step, (1, 5, 5, 2))
    convolutions = [count for op, count in found.flops_by_op.items() if "Conv" in op]
    assert convolutions == [2 * 100 * 18] * 3
    assert found.flops_by_op["Exp"] == 100 and found.inexact == {}
    assert found.flops_by_op["Sub"] >= 72
    assert np.all(kernel.numpy() == 1)


def test_what_cannot_be_counted_is_listed():
    def function(x):
        x = tf.while_loop(lambda x: x[0, 0] < 9, lambda x: [x @ x], [x])[0]
        return tf.exp(x[x > 0]), tf.linalg.cholesky(x)

    found = cost(function, (2, 2))
    assert found.flops_by_op["MatMul"] == 16
    assert "not known" in found.inexact["Exp"] and "not known" in found.inexact["Cholesky"]
    assert any("While" in op and "once" in why for op, why in found.inexact.items())
