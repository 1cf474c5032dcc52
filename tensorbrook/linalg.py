"""Linear algebra on batches of matrices."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.library.clipping import global_norm as global_norm
    from tensorbrook._src.library.linalg.norms import norm as norm, normalize as normalize
    from tensorbrook._src.library.linalg.products import (
        adjoint as adjoint,
        cross as cross,
        einsum as einsum,
        matmul as matmul,
        matrix_transpose as matrix_transpose,
        matvec as matvec,
        tensordot as tensordot,
    )
    from tensorbrook._src.library.math.reductions import l2_normalize as l2_normalize

__getattr__, __dir__ = lazy_exports(__name__)
