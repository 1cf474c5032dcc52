"""The product of two sparse matrices, by the private functions that Keras calls."""

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.compat.private import csr_matrices
from tests.conformance import normal


def product(tf, module, a, b, **options):
    sparse = map(tf.sparse.from_dense, (a, b))
    matrices = [
        module.sparse_tensor_to_csr_sparse_matrix(x.indices, x.values, x.dense_shape)
        for x in sparse
    ]
    result = module.sparse_matrix_sparse_mat_mul(*matrices, a.dtype, **options)
    result = module.csr_sparse_matrix_to_sparse_tensor(result, a.dtype)
    return result.indices, result.values, result.dense_shape


@pytest.mark.parametrize(
    ("shapes", "dtype", "options"),
    [
        ([(4, 5), (5, 3)], "float32", {}),
        ([(2, 4, 5), (2, 5, 3)], "float64", {}),
        ([(2, 5, 4), (2, 3, 5)], "complex64", {"adjoint_a": True, "transpose_b": True}),
    ],
)
def test_product_is_tensorflows(shapes, dtype, options, real_tf):
    from tensorflow.python.ops.linalg.sparse import sparse_csr_matrix_ops

    a, b = (normal(*shape, dtype=dtype, seed=1) * (normal(*shape, seed=2) > 0) for shape in shapes)
    expected = product(real_tf, sparse_csr_matrix_ops, a, b, **options)
    traced = tf.function(lambda a, b: product(tf, csr_matrices, a, b, **options))
    for ours in (traced.python_function(a, b), traced(a, b)):
        for got, want in zip(ours, expected, strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-5, strict=True)


def test_product_without_entries():
    indices, values, shape = product(tf, csr_matrices, tf.zeros([2, 3]), tf.ones([3, 4]))
    assert (indices.shape, values.shape, shape.numpy().tolist()) == ([0, 2], [0], [2, 4])


def test_inner_dimensions_must_agree():
    with pytest.raises(tf.errors.InvalidArgumentError, match="inner dimensions"):
        product(tf, csr_matrices, tf.ones([2, 3]), tf.ones([2, 3]))
