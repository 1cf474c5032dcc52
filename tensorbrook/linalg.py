"""Linear algebra on batches of matrices."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.library.linalg.norms import norm as norm, normalize as normalize
    from tensorbrook._src.library.linalg.products import (
        adjoint as adjoint,
        einsum as einsum,
        matmul as matmul,
        matrix_transpose as matrix_transpose,
        matvec as matvec,
        tensordot as tensordot,
    )

__getattr__, __dir__ = lazy_exports(__name__)
