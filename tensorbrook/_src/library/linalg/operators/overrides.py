"""What the functions of tf.linalg do with a linear operator."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorbrook._src.library.linalg import (
    decompositions,
    diagonals,
    matrix_functions,
    products,
    solvers,
)
from tensorbrook._src.library.linalg.operators.base import LinearOperator
from tensorbrook._src.library.overriding import override_with


def _matmul(a: Any, b: Any, **options: Any) -> Any:
    flips = [bool(options.pop(f"adjoint_{side}", False)) for side in "ab"]
    if any(options.values()):
        raise ValueError(f"With an operator, matmul takes only adjoints, not {options}.")
    if isinstance(a, LinearOperator):
        return a.matmul(b, flips[0], flips[1])
    return products.adjoint(b.matmul(a, not flips[1], not flips[0]))


def _calling(method: str) -> Callable[..., Any]:
    def function(**arguments: Any) -> Any:
        operator = arguments.pop(next(iter(arguments)))
        return getattr(operator, method)(**arguments)

    return function


override_with(products.matmul, LinearOperator, _matmul)
_METHODS: list[tuple[Callable[..., Any], str]] = [
    (decompositions.cholesky, "cholesky"),
    (diagonals.diag_part, "diag_part"),
    (diagonals.trace, "trace"),
    (matrix_functions.det, "determinant"),
    (matrix_functions.logdet, "log_abs_determinant"),
    (products.adjoint, "adjoint"),
    (solvers.inv, "inverse"),
    (solvers.solve, "solve"),
]
for _public, _method in _METHODS:
    override_with(_public, LinearOperator, _calling(_method))
