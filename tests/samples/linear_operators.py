"""Linear operators: each kind, through all that it can do."""

import numpy as np

from tests.conformance import normal, rejects, sample

SQUARE, SMALL = (
    normal(2, 4, 4) + 4 * np.eye(4, dtype="float32"),
    normal(2, 2) + np.float32([[3, 0], [0, 3]]),
)


def full(linalg, x):
    return linalg.LinearOperatorFullMatrix(x)


def diagonal(linalg, x):
    return linalg.LinearOperatorDiag(linalg.diag_part(x))


def triangle(linalg, x):
    return linalg.LinearOperatorLowerTriangular(x)


def adjoint_of_inverse(linalg, x):
    return linalg.LinearOperatorAdjoint(linalg.LinearOperatorInversion(full(linalg, x)))


def composition(linalg, x):
    identity = linalg.LinearOperatorIdentity(4, dtype=x.dtype)
    scaled = linalg.LinearOperatorScaledIdentity(4, x[:, 0, 0])
    return linalg.LinearOperatorComposition([identity, triangle(linalg, x), scaled])


def blocks(linalg, x):
    return linalg.LinearOperatorBlockDiag([full(linalg, x[:, :3, :3]), full(linalg, x[0, 3:, 3:])])


def kronecker(linalg, x):
    return linalg.LinearOperatorKronecker([full(linalg, x[:, :2, :2]), full(linalg, x[0, 2:, 2:])])


def low_rank(linalg, x):
    u, v = x[..., :2] / 4, x[..., 1:3] / 4
    return linalg.LinearOperatorLowRankUpdate(diagonal(linalg, x), u, x[:, 0, :2], v)


def toeplitz(linalg, x):
    return linalg.LinearOperatorToeplitz(x[:, :, 0], x[:, 0])


def exercising(make):
    def exercise(tf, x, y):
        operator = make(tf.linalg, x)
        products = operator @ y, operator.matvec(y[..., 0], adjoint=True), tf.matmul(operator, y)
        solutions = operator.solve(y), operator.solve(tf.linalg.adjoint(y), True, True)
        numbers = operator.determinant(), operator.log_abs_determinant(), operator.trace()
        return operator.to_dense(), operator.shape_tensor(), products, solutions, numbers

    exercise.__name__ = make.__name__
    return exercise


def cholesky(tf, x):
    hints = {"is_self_adjoint": True, "is_positive_definite": True}
    operator = tf.linalg.LinearOperatorFullMatrix(x @ tf.transpose(x), **hints)
    return tf.linalg.cholesky(operator).to_dense(), operator.eigvals(), operator.cond()


KINDS = full, diagonal, triangle, adjoint_of_inverse, composition, blocks, kronecker, low_rank
OPTIONS = {"rtol": 1e-3, "atol": 1e-3, "finite_differences": False, "compiled": False}
SAMPLES = [
    *(
        sample(exercising(make), SQUARE, normal(2, 4, 3)).options(
            unknown_shapes=make is blocks, precise_shapes=False, **OPTIONS
        )
        for make in KINDS
    ),
    sample(lambda tf, x: toeplitz(tf.linalg, x).to_dense(), SQUARE).options(precise_shapes=False),
    sample(cholesky, SMALL).options(unknown_shapes=False, **OPTIONS),
    rejects(lambda tf, x: full(tf.linalg, x).matmul(x[:, :3]), SQUARE),
    rejects(lambda tf, x: full(tf.linalg, x[:, :3]).determinant(), SQUARE),
    rejects(lambda tf, x: full(tf.linalg, x).cholesky(), SQUARE),
    rejects(lambda tf, x: full(tf.linalg, x * 0).assert_non_singular(), SMALL),
]
