"""What products lower to, and norms at their singular points."""

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.ops import einsum_plan


def norm_and_gradient(x, order):
    with tf.GradientTape() as tape:
        tape.watch(x)
        size = tf.norm(x, order)
    return size, tape.gradient(size, x)


@pytest.mark.parametrize("order", ["euclidean", 1, 3])
@pytest.mark.parametrize("first", [0.0, 1e-19, 1e30])
def test_norm_near_zero_and_near_overflow(order, first, jit):
    for function in (norm_and_gradient, tf.function(norm_and_gradient)):
        size, grad = function(tf.constant([first, 0.0]), order)
        np.testing.assert_allclose(size, first, rtol=1e-6)
        np.testing.assert_allclose(grad, [np.sign(first), 0], rtol=1e-6)


@pytest.mark.parametrize("batch", [2, None])
def test_gradient_of_a_shared_matrix_is_one_product(batch):
    @tf.function
    def gradient(x, w):
        with tf.GradientTape() as tape:
            tape.watch(w)
            y = x @ w
        return tape.gradient(y, w)

    graph = gradient.get_concrete_function(
        tf.TensorSpec([batch, 3, 4]), tf.TensorSpec([4, 5])
    ).graph
    types = [node.type for node in graph.get_operations()]
    assert (types.count("MatMul"), types.count("BatchMatMulV2"), types.count("Sum")) == (1, 1, 0)


def test_attention_scores_need_only_views():
    plan = einsum_plan.plan("bkhd,bqhd->bhqk", ((2, 5, 3, 4), (2, 6, 3, 4)))
    assert {step.action for steps in plan.prepare for step in steps} == {"transpose"}
    assert plan.swapped
    assert not plan.finish


def test_einsum_avoids_a_huge_intermediate():
    column, row = tf.ones([10**6, 1]), tf.ones([1, 10**6])
    assert tf.einsum("ab,bc,cd->ad", column, row, column)[0, 0] == 10**6


def test_random_einsums_match_numpy():
    generator = np.random.default_rng(0)
    extents = dict(zip("abcde", (2, 3, 1, 4, 2), strict=True))
    for _ in range(200):
        terms = [
            "".join(generator.choice(list(extents), generator.integers(4)))
            for _ in range(generator.integers(1, 5))
        ]
        labels = generator.permutation(sorted(set("".join(terms))))
        output = "".join(labels[: generator.integers(len(labels) + 1)])
        equation = ",".join(f"{term}..." for term in terms) + f"->...{output}"
        batches = [[(), (3,), (2, 1), (1, 3)][generator.integers(4)] for _ in terms]
        operands = [
            generator.normal(size=(*map(extents.get, term), *batch))
            for term, batch in zip(terms, batches, strict=True)
        ]
        expected = np.einsum(equation, *operands)
        np.testing.assert_allclose(tf.einsum(equation, *operands), expected, atol=1e-10)


def test_an_operator_of_ones_own_and_its_variables():
    class Scaling(tf.linalg.LinearOperator):
        def __init__(self):
            super().__init__(tf.float32)
            self.inner = tf.linalg.LinearOperatorDiag(tf.Variable([2.0, 4.0]))

        def _shape(self):
            return tf.TensorShape([2, 2])

        def _matmul(self, x, adjoint=False, adjoint_arg=False):
            return self.inner.matmul(x, adjoint, adjoint_arg)

    operator = Scaling()
    with tf.GradientTape() as tape:
        determinant = tf.linalg.det(operator)
    (gradient,) = tape.gradient(determinant, operator.trainable_variables)
    np.testing.assert_allclose(gradient, [4, 2], rtol=1e-6)
    np.testing.assert_allclose(operator.solvevec([2, 2]), [1, 0.5], rtol=1e-6)
    np.testing.assert_allclose(tf.matmul([[1.0, 1]], operator), [[2, 4]])
