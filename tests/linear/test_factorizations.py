"""Matrices large enough for the blocked algorithms, and gradients that TensorFlow lacks."""

import numpy as np
import pytest
import scipy.linalg

import tensorbrook as tf


def random(*shape, is_complex=False):
    generator = np.random.default_rng(shape)
    values = generator.normal(size=shape)
    return values + 1j * generator.normal(size=shape) if is_complex else values


@pytest.mark.parametrize("lower", [False, True])
def test_large_triangular_solve(lower):
    matrix, rhs = random(2, 131, 131) + 20 * np.eye(131), random(131, 3)
    triangle = np.tril(matrix) if lower else np.triu(matrix)
    x = tf.linalg.triangular_solve(np.where(triangle, matrix, np.nan), rhs, lower).numpy()
    np.testing.assert_allclose(triangle @ x, [rhs, rhs], atol=1e-10)


def test_large_lu_is_lapacks():
    matrix = random(2, 101, 101)
    factors, order = tf.linalg.lu(matrix)
    np.testing.assert_allclose(factors[1], scipy.linalg.lu_factor(matrix[1])[0], atol=1e-9)
    np.testing.assert_allclose(tf.linalg.lu_reconstruct(factors, order), matrix, atol=1e-10)


def test_tridiagonal_solve_pivots_past_a_zero_diagonal():
    diagonals, rhs = random(3, 3, 40) * [[1], [0], [1]], random(3, 40, 2)
    x = tf.linalg.tridiagonal_solve(diagonals, rhs)
    np.testing.assert_allclose(tf.linalg.tridiagonal_matmul(diagonals, x), rhs, atol=1e-7)


def test_perturbed_singular_system_points_along_its_null_space():
    x = tf.linalg.tridiagonal_solve(np.ones((3, 2)), [1.0, 0.0], perturb_singular=True).numpy()
    np.testing.assert_allclose(x / x[0], [1, -1])


def test_real_eigenvectors_satisfy_their_equation():
    matrix = random(3, 5, 5)
    values, vectors = (part.numpy() for part in tf.linalg.eig(matrix))
    np.testing.assert_allclose(matrix @ vectors, vectors * values[:, None, :], atol=1e-10)


def test_a_broken_matrix_spoils_only_its_own_result():
    batch = np.stack([np.eye(2), np.full((2, 2), np.nan)])
    for function in (tf.linalg.eigvalsh, tf.linalg.eigvals, tf.linalg.expm, tf.linalg.sqrtm):
        good, broken = function(batch).numpy()
        assert np.isfinite(good).all()
        assert np.isnan(broken).all()


@pytest.mark.parametrize(
    ("function", "x"),
    [
        (tf.linalg.logm, random(3, 3, is_complex=True) + 3 * np.eye(3)),
        (tf.linalg.sqrtm, random(3, 3, is_complex=True) + 3 * np.eye(3)),
        (lambda x: tf.stack(tf.linalg.slogdet(x)), random(3, 3, is_complex=True)),
        (lambda x: tf.concat(tf.linalg.qr(x, full_matrices=True), -1), random(3, 2)),
        (lambda x: tf.linalg.lstsq(x[:, :2], x[:, 2:], fast=False), random(4, 3)),
        (lambda x: tf.linalg.tridiagonal_solve(x[:3], x[3]), random(4, 4, is_complex=True)),
        (lambda x: tf.signal.rfft3d(x, [3, 2, 5]), random(2, 3, 4)),
        (lambda x: tf.signal.irfft3d(x, [2, 4, 4]), random(2, 3, 4, is_complex=True)),
    ],
)
def test_gradient_matches_a_finite_difference(function, x):
    direction = np.flip(x) * 1e-6
    change = (function(tf.constant(x + direction)) - function(tf.constant(x - direction))).numpy()
    cotangent = random(*change.shape, is_complex=np.iscomplexobj(change))
    x = tf.constant(x)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    grad = tape.gradient(y, x, tf.constant(cotangent))
    expected = np.vdot(cotangent, change).real / 2
    np.testing.assert_allclose(np.vdot(grad, direction).real, expected, rtol=1e-5)
