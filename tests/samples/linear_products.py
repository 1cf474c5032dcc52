import numpy as np

from tests.conformance import integers, normal, rejects, sample

FLAGS = [(False, False), (True, False), (False, True), (True, True)]


def flipped(shape, flip):
    return (*shape[:-2], shape[-1], shape[-2]) if flip else shape


def products(left, right, dtype, kind):
    return [
        sample(
            "matmul",
            normal(*flipped(left, a), dtype=dtype),
            normal(*flipped(right, b), dtype=dtype),
            **{f"{kind}_a": a, f"{kind}_b": b},
        )
        for a, b in FLAGS
    ]


def einsum(equation, *shapes, dtype="float32", **kwargs):
    return sample("einsum", equation, *(normal(*shape, dtype=dtype) for shape in shapes), **kwargs)


SAMPLES = [
    *products((2, 3), (3, 4), "float32", "transpose"),
    *products((2, 3), (3, 4), "complex64", "adjoint"),
    *products((2, 2, 3), (3, 4), "complex64", "adjoint"),
    *products((2, 3), (2, 3, 4), "complex128", "transpose"),
    *products((2, 1, 2, 3), (3, 3, 4), "float64", "transpose"),
    sample("matmul", normal(2, 2, 3), normal(2, 3, 4)),
    sample("matmul", normal(2, 2, 3), normal(3, 4)),
    sample("matmul", normal(2, 0), normal(0, 3)),
    sample("matmul", normal(0, 2, 3), normal(3, 4)),
    sample("matmul", normal(2, 2, 0), normal(0, 4)),
    sample("matmul", np.zeros((1, 1), "float32"), np.array([[np.nan, 1]], "float32")),
    sample("matmul", normal(2, 3, dtype="float16"), normal(3, 2, dtype="float16")),
    sample("matmul", normal(2, 2, 3, dtype="bfloat16"), normal(2, 3, 2, dtype="bfloat16")),
    sample("matmul", normal(2, 3, dtype="bfloat16"), normal(3, 2)),
    sample("matmul", integers(2, 3, low=-9, high=9), integers(3, 2, low=-9, high=9)),
    sample("matmul", np.full((2, 2), 2**20, "int32") + 1, np.full((2, 2), 2**20, "int32") - 3),
    sample("matmul", np.full((2, 2), 2**30, "int64") + 1, np.full((2, 2), 2**30, "int64") - 3),
    sample(
        "matmul", np.full((2, 3), 100, "int8"), np.full((3, 2), -99, "int8"), output_type="int32"
    ),
    sample("matmul", normal(2, 3), normal(3, 2), a_is_sparse=True),
    sample("matmul", normal(1, 2), [[1], [2]]),
    sample("raw_ops.BatchMatMul", x=normal(2, 3, 2), y=normal(2, 3, 4), adj_x=True),
    sample("raw_ops.BatchMatMulV3", x=normal(2, 2, 3), y=normal(3, 4), Tout="float32"),
    sample("raw_ops.SparseMatMul", a=normal(3, 2), b=normal(3, 4), transpose_a=True),
    rejects("matmul", normal(2, 3), normal(2, 3)),
    rejects("matmul", normal(3), normal(3, 2)),
    rejects("matmul", normal(2, 2, 3), normal(3, 3, 2)),
    rejects("matmul", normal(2, 2), normal(2, 2, dtype="float64")),
    rejects("matmul", normal(2, 2), normal(2, 2), transpose_a=True, adjoint_a=True),
    rejects("raw_ops.BatchMatMul", x=normal(1, 2, 2), y=normal(3, 2, 2)),
    sample("linalg.matvec", normal(2, 3), normal(3)),
    sample("linalg.matvec", normal(3, 2), normal(4, 3), transpose_a=True),
    sample(
        "linalg.matvec",
        normal(2, 3, 2, dtype="complex64"),
        normal(2, 3, dtype="complex64"),
        adjoint_a=True,
    ),
    sample("linalg.matrix_transpose", normal(2, 3, 4)),
    sample("linalg.matrix_transpose", normal(2, 3, dtype="complex64"), conjugate=True),
    sample("linalg.adjoint", normal(2, 3, 2, dtype="complex128")),
    rejects("linalg.matrix_transpose", normal(3)),
    sample("linalg.cross", normal(2, 3), normal(2, 3)),
    sample("linalg.cross", integers(3, low=-5, high=5), np.array([1, 2, 3], "int32")),
    rejects("linalg.cross", normal(2), normal(2)).options(
        expected="InvalidArgumentError",
        why="TensorFlow calls this one wrong shape a failed precondition",
    ),
    sample("tensordot", normal(2, 3, 4), normal(4, 2), 1),
    sample("tensordot", normal(2, 3, 4), normal(3, 4), 2),
    sample("tensordot", normal(2), normal(3), 0),
    sample("tensordot", normal(3), normal(3), 1),
    sample("tensordot", normal(2, 3, 4), normal(4, 5, 2), [[0, -1], [2, 0]]),
    sample("tensordot", normal(2, 3), normal(2, 4), (0, 0)),
    sample("tensordot", normal(2, 3), normal(2), [[], []]),
    sample("tensordot", normal(2, 3, 4), normal(3, 5), np.array([[1], [0]], "int32")),
    rejects("tensordot", normal(2, 3), normal(2, 3), 1),
    rejects("tensordot", normal(2), normal(2), -1),
    rejects("tensordot", normal(2, 3), normal(2, 3), [[0, 1], [0]]),
    einsum("ij,jk->ik", (2, 3), (3, 4)),
    einsum("ij,jk->ki", (2, 3), (3, 4), dtype="complex64"),
    einsum(" ba , ac", (2, 3), (3, 4), dtype="float64"),
    einsum("bqhd,bkhd->bhqk", (2, 3, 2, 4), (2, 5, 2, 4)),
    einsum("bhqk,bkhd->bqhd", (2, 2, 3, 5), (2, 5, 2, 4)),
    einsum("abc,cde->abde", (2, 3, 4), (4, 2, 3)),
    einsum("abcd,cde->abe", (2, 3, 2, 3), (2, 3, 4), dtype="float16"),
    einsum("...b,bc->...c", (2, 3, 4), (4, 2)),
    einsum("...ij,...jk->...ik", (2, 1, 2, 3), (4, 3, 2)),
    sample("einsum", "...i,i", np.ones((2, 3)), np.ones(3)).options(
        expected=np.full(2, 3.0), why="TensorFlow leaves the ellipsis out of an implicit output"
    ),
    einsum("i...j,j...->...i", (2, 1, 3), (3, 4, 5)),
    einsum("...i,...i->...", (3,), (2, 3)),
    einsum("...,...->...", (2, 1), (3,)),
    einsum("i,j->ji", (2,), (3,)),
    einsum("i,i", (3,), (3,)),
    einsum(",i->i", (), (3,)),
    einsum("ij,kl->i", (2, 3), (4, 2)),
    einsum("ii", (3, 3)),
    einsum("ii->i", (3, 3)),
    einsum("iji->ji", (2, 3, 2)),
    einsum("...iii->...", (2, 2, 2, 2)),
    einsum("iij,jkk->ik", (2, 2, 3), (3, 2, 2)),
    einsum("ijk->kj", (2, 3, 4)),
    einsum("ij,jk->ik", (2, 0), (0, 3)),
    einsum("bij,bjk->bik", (0, 2, 3), (0, 3, 2)),
    einsum("ab,bc,cd->ad", (2, 3), (3, 4), (4, 2)),
    einsum("...a,ab,...b,c->c...", (2, 3), (3, 4), (2, 4), (2,), optimize="optimal"),
    einsum("a,b,c->cab", (2,), (3,), (2,)),
    sample("einsum", "ij,j->i", integers(2, 3, low=-5, high=5), integers(3, low=-5, high=5)),
    sample("raw_ops.Einsum", inputs=[normal(2, 3)], equation="ij->iji"),
    rejects("einsum", "ij,jk->ik", normal(2, 3), normal(2, 3)),
    rejects("einsum", "ij,jk->ik", normal(2, 1), normal(2, 3)),
    rejects("einsum", "ij->i", normal(2)),
    rejects("einsum", "...i->i", normal(2, 3)),
    rejects("einsum", "ij,jk->ik", normal(2, 3)),
    rejects("einsum", "i1->i", normal(2, 3)),
    rejects("einsum", "i->j", normal(2)),
    rejects("einsum", "i->ii", normal(2)),
    rejects("einsum", "i->i", normal(2), colour="red"),
    *[sample("norm", normal(2, 3), ord=order) for order in ("euclidean", 1, 2, 3, 0.5, np.inf)],
    *[sample("norm", normal(3, 2, 4), ord=order, axis=(-1, 0)) for order in ("fro", 1, 2, np.inf)],
    sample("norm", normal(2, 3), axis=1, keepdims=True),
    sample("norm", normal(2, 3, 2), ord=2, axis=[1, 2], keepdims=True),
    sample("norm", normal(2, 3, dtype="complex64"), axis=0),
    sample("norm", normal(2, 3, dtype="complex64"), ord=1),
    sample("norm", normal(2, 3, dtype="complex64"), ord=2, axis=(0, 1)),
    sample("norm", normal(2, 0), axis=1),
    sample("linalg.normalize", normal(2, 3), axis=1),
    sample("linalg.normalize", normal(2, 3, dtype="complex64"), ord=1),
    rejects("norm", normal(3), ord="fro"),
    rejects("norm", normal(3), ord=-1),
    rejects("norm", normal(3, 3), ord=3, axis=(0, 1)),
    rejects("norm", normal(3, 3), axis=(0, 0)),
]
