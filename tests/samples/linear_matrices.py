import numpy as np

from tests.conformance import integers, normal, rejects, sample

ALIGNMENTS = ["LEFT_RIGHT", "RIGHT_LEFT", "LEFT_LEFT", "RIGHT_RIGHT"]
FLAGS = [(False, False), (True, False), (False, True), (True, True)]
SINGULAR = np.array([[1, 2], [2, 4]], "float32")


def invertible(*shape, dtype="float64"):
    return (normal(*shape, dtype=dtype) + 4 * np.eye(shape[-1])).astype(dtype)


def tridiagonal(*batch, dtype="float64"):
    return (normal(*batch, 3, 4, dtype=dtype) + np.array([[0], [3], [0]])).astype(dtype)


def of_gram(name):
    """Applies a function to a positive definite matrix, so that all steps keep it Hermitian."""
    return lambda tf, x: getattr(tf.linalg, name)(tf.matmul(x, x, adjoint_b=True))


# The sign or phase of a singular vector or eigenvector is arbitrary, so these leave it out.
def svd_invariants(tf, x, **options):
    s, u, v = tf.linalg.svd(x, **options)
    return s, abs(u), abs(v), tf.matmul(u[..., :2], v[..., :2], adjoint_b=True)


def without_phases(name):
    def decompose(tf, *args, **options):
        values, vectors = getattr(tf.linalg, name)(*args, **options)
        return values, abs(vectors)

    return decompose


def lu_of(*shape):
    """Packed factors, and row orders for them."""
    order = np.argsort(normal(*shape[:-1]), axis=-1).astype("int32")
    return invertible(*shape), order


SAMPLES = [
    sample("linalg.band_part", normal(2, 3, 4), -1, 0),
    sample("linalg.band_part", normal(4, 3), 1, 1),
    sample("linalg.band_part", normal(3, 3) > 0, np.int64(0), np.int64(-1)),
    sample("linalg.band_part", np.full((2, 2), np.nan, "float32"), 0, 0),
    sample("linalg.band_part", normal(0, 3), -1, -1),
    rejects("linalg.band_part", normal(2, 2), 3, 0),
    rejects("linalg.band_part", normal(2), 0, 0),
    sample("linalg.diag", normal(2, 3)),
    sample("linalg.diag", normal(0)),
    sample("linalg.diag", normal(3) > 0, k=1),
    sample("linalg.diag", normal(2), k=-1, num_rows=3, num_cols=4, padding_value=9),
    sample("linalg.diag", normal(2), k=-1, num_rows=3),
    *[sample("linalg.diag", normal(2, 4, 3), k=(-1, 2), align=align) for align in ALIGNMENTS],
    rejects("linalg.diag", normal(2, 3), k=(-1, 1)),
    rejects("linalg.diag", normal(3), num_rows=4, num_cols=4),
    rejects("linalg.diag", normal(2, 3), k=(1, 0)),
    sample("linalg.diag_part", normal(2, 3, 4)),
    sample("linalg.diag_part", integers(3, 4, low=0, high=9), k=np.int32(2)),
    sample("linalg.diag_part", normal(3, 0)),
    *[
        sample("linalg.diag_part", normal(3, 4), k=(-2, 3), padding_value=7, align=align)
        for align in ALIGNMENTS
    ],
    rejects("linalg.diag_part", normal(3, 3), k=3),
    rejects("linalg.diag_part", normal(3)),
    sample("linalg.set_diag", normal(2, 3, 4), normal(2, 3)),
    sample("linalg.set_diag", normal(4, 3), normal(2, 3), k=(-2, -1), align="LEFT_RIGHT"),
    rejects("linalg.set_diag", normal(3, 3), normal(2)),
    sample("raw_ops.MatrixDiag", diagonal=normal(2, 2)),
    sample("raw_ops.MatrixDiagPart", input=normal(2, 3)),
    sample("raw_ops.MatrixSetDiag", input=normal(2, 3), diagonal=normal(2)),
    sample(
        "raw_ops.MatrixDiagV2",
        diagonal=normal(2, 3),
        k=[-1, 0],
        num_rows=-1,
        num_cols=-1,
        padding_value=1.0,
    ),
    sample("raw_ops.MatrixDiagPartV2", input=normal(3, 3), k=[-2, 0], padding_value=0.0),
    sample("raw_ops.MatrixSetDiagV2", input=normal(3, 3), diagonal=normal(3, 3), k=[-2, 0]),
    sample("linalg.tensor_diag", normal(2, 2)),
    sample("linalg.tensor_diag_part", normal(2, 3, 2, 3)),
    rejects("linalg.tensor_diag_part", normal(2, 3)),
    sample("linalg.trace", normal(2, 3, 4)),
    sample("eye", 3),
    sample("eye", 0),
    sample("eye", 2, 3, [2], "bool"),
    sample("eye", np.int32(3), np.int32(2), np.array([1, 2], "int32"), "complex64"),
    rejects("eye", -1),
    sample(of_gram("cholesky"), invertible(2, 3, 3)),
    sample(of_gram("cholesky"), invertible(3, 3, dtype="complex128")),
    sample(of_gram("logdet"), invertible(2, 3, 3, dtype="complex128")),
    sample("linalg.cholesky", np.array([[[1, 9], [2, 1]], [[4, 9], [0, 1]]], "float32")).options(
        gradient=False
    ),
    sample("linalg.cholesky", normal(2, 0, 0)),
    rejects("linalg.cholesky", normal(2, 3)),
    sample("linalg.cholesky_solve", invertible(2, 3, 3), normal(3, 2, dtype="float64")),
    sample("linalg.inv", invertible(2, 3, 3, dtype="float32")),
    sample("linalg.inv", invertible(3, 3, dtype="complex128"), adjoint=True),
    rejects("linalg.inv", SINGULAR),
    sample("linalg.solve", invertible(2, 3, 3), normal(2, 3, 2, dtype="float64")),
    sample(
        "linalg.solve", invertible(3, 3, dtype="complex64"), normal(3, 1, dtype="complex64"), True
    ),
    rejects("linalg.solve", SINGULAR, normal(2, 1)),
    rejects("linalg.solve", normal(2, 2), normal(3, 1)),
    *[
        sample(
            "linalg.triangular_solve",
            invertible(2, 1, 3, 3, dtype="complex128"),
            normal(2, 3, 2, dtype="complex128"),
            *flags,
        )
        for flags in FLAGS
    ],
    sample("linalg.triangular_solve", invertible(3, 3, dtype="float32"), normal(3, 0)),
    *[
        sample(
            "linalg.lstsq",
            normal(2, *shape, dtype="float64"),
            normal(2, shape[0], 2, dtype="float64"),
            ridge,
        )
        for shape in [(4, 2), (2, 4)]
        for ridge in (0.0, 0.5)
    ],
    sample("linalg.lstsq", normal(3, 2, dtype="complex64"), normal(3, 1, dtype="complex64")),
    sample("linalg.lstsq", SINGULAR, normal(2, 1), fast=False).options(gradient=False),
    sample("linalg.pinv", normal(2, 4, 2, dtype="float64")),
    sample("linalg.pinv", SINGULAR, rcond=1e-3).options(gradient=False),
    rejects("linalg.pinv", np.eye(2, dtype="int32")),
    sample("linalg.matrix_rank", np.stack([SINGULAR, np.eye(2, dtype="float32")])),
    sample("linalg.matrix_rank", normal(3, 4), tol=1.0),
    sample("linalg.lu", normal(2, 5, 5)).options(gradient=False),
    sample("linalg.lu", normal(3, 3, dtype="complex128"), "int64").options(gradient=False),
    rejects("linalg.lu", SINGULAR),
    sample("linalg.lu_reconstruct", *lu_of(2, 3, 3)),
    sample("linalg.lu_solve", *lu_of(2, 3, 3), normal(3, 2, dtype="float64")),
    sample("linalg.lu_matrix_inverse", *lu_of(3, 3)),
    *[
        sample("linalg.qr", normal(*shape, dtype=dtype))
        for shape in [(2, 3, 3), (4, 2), (2, 4)]
        for dtype in ("float64", "complex128")
    ],
    sample("linalg.qr", normal(4, 2), full_matrices=True).options(gradient=False),
    *[
        sample(svd_invariants, normal(*shape, dtype=dtype))
        for shape in [(2, 3, 3), (4, 2), (2, 4)]
        for dtype in ("float64", "complex128")
    ],
    sample(svd_invariants, normal(3, 2, dtype="float64"), full_matrices=True),
    sample("linalg.svd", normal(2, 3, 2), compute_uv=False),
    sample("linalg.svd", np.full((2, 2), np.nan), compute_uv=False).options(gradient=False),
    sample(without_phases("eigh"), normal(2, 3, 3, dtype="float64")),
    sample(without_phases("eigh"), normal(3, 3, dtype="complex128")),
    sample("linalg.eigvalsh", normal(3, 3)),
    sample(without_phases("eig"), normal(2, 3, 3, dtype="complex128")),
    sample(lambda tf, x: tf.sort(abs(tf.eigvals(x))), normal(3, 3, dtype="float64")),
    sample("eigvals", normal(3, 3, dtype="complex64")),
    sample("linalg.det", normal(2, 3, 3)),
    sample("linalg.det", normal(2, 2, dtype="complex128")),
    sample("linalg.det", normal(0, 0)),
    sample("linalg.slogdet", normal(2, 3, 3, dtype="float64")),
    sample("linalg.slogdet", normal(2, 2, dtype="complex64")).options(gradient=False),
    sample("linalg.slogdet", SINGULAR).options(gradient=False),
    sample("linalg.expm", normal(2, 3, 3, dtype="float64") * np.array([0.1, 5])[:, None, None]),
    sample("linalg.expm", normal(2, 2, dtype="complex128")),
    sample("linalg.sqrtm", invertible(2, 3, 3)),
    sample("matrix_square_root", normal(2, 2, dtype="complex128")).options(gradient=False),
    sample("linalg.sqrtm", np.diag([-1.0, 1.0])).options(gradient=False),
    sample("linalg.logm", normal(2, 3, 3, dtype="complex128")).options(gradient=False),
    *[
        sample(
            "linalg.banded_triangular_solve",
            normal(2, 2, 4, dtype="float64") + 3,
            normal(4, 2, dtype="float64"),
            *flags,
        )
        for flags in FLAGS
    ],
    rejects("linalg.banded_triangular_solve", normal(2, 3), normal(2, 1)),
    sample("linalg.tridiagonal_matmul", normal(2, 3, 4), normal(2, 4, 2)),
    sample("linalg.tridiagonal_matmul", normal(4, 4), normal(4, 2), "matrix"),
    sample(
        "linalg.tridiagonal_matmul", [normal(3), normal(3), normal(3)], normal(3, 1), "sequence"
    ),
    sample(
        "linalg.tridiagonal_solve",
        normal(2, 3, 5, dtype="float64"),
        normal(2, 5, 2, dtype="float64"),
    ),
    sample(
        "linalg.tridiagonal_solve",
        tridiagonal(),
        normal(4, 1, dtype="float64"),
        partial_pivoting=False,
    ),
    sample(
        "linalg.tridiagonal_solve",
        tridiagonal(),
        normal(4, 1, dtype="float64"),
        perturb_singular=True,
    ),
    sample(
        "linalg.tridiagonal_solve",
        tridiagonal(dtype="complex128"),
        normal(2, 4, dtype="complex128"),
        transpose_rhs=True,
        conjugate_rhs=True,
    ).options(gradient=False),
    sample("linalg.tridiagonal_solve", invertible(3, 3, dtype="float32"), normal(3, 1), "matrix"),
    sample(
        "linalg.tridiagonal_solve", [normal(2), normal(3) + 4, normal(2)], normal(3), "sequence"
    ).options(unknown_shapes=False),
    sample("linalg.tridiagonal_solve", np.zeros((3, 3)), np.ones((3, 1))).options(gradient=False),
    rejects("linalg.tridiagonal_solve", normal(2, 4), normal(4, 1)),
    rejects("linalg.tridiagonal_solve", normal(3, 4), normal(3, 1)),
    sample("linalg.eigh_tridiagonal", normal(4), normal(3)).options(atol=1e-5, gradient=False),
    sample(
        "linalg.eigh_tridiagonal", normal(4), normal(3), select="i", select_range=(1, 2)
    ).options(atol=1e-5, gradient=False),
    sample(
        "linalg.eigh_tridiagonal", normal(4), normal(3), select="v", select_range=(0.0, 9.0)
    ).options(atol=1e-5, gradient=False),
    sample(without_phases("eigh_tridiagonal"), normal(4), normal(3), eigvals_only=False).options(
        atol=1e-5, gradient=False
    ),
]
