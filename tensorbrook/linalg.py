"""Linear algebra on batches of matrices."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.library.clipping import global_norm as global_norm
    from tensorbrook._src.library.linalg.banded import (
        banded_triangular_solve as banded_triangular_solve,
        eigh_tridiagonal as eigh_tridiagonal,
        tridiagonal_matmul as tridiagonal_matmul,
        tridiagonal_solve as tridiagonal_solve,
    )
    from tensorbrook._src.library.linalg.decompositions import (
        cholesky as cholesky,
        eig as eig,
        eigh as eigh,
        eigvals as eigvals,
        eigvalsh as eigvalsh,
        lu as lu,
        lu_reconstruct as lu_reconstruct,
        matrix_rank as matrix_rank,
        qr as qr,
        svd as svd,
    )
    from tensorbrook._src.library.linalg.diagonals import (
        band_part as band_part,
        diag as diag,
        diag_part as diag_part,
        eye as eye,
        set_diag as set_diag,
        tensor_diag as tensor_diag,
        tensor_diag_part as tensor_diag_part,
        trace as trace,
    )
    from tensorbrook._src.library.linalg.matrix_functions import (
        det as det,
        expm as expm,
        logdet as logdet,
        logm as logm,
        slogdet as slogdet,
        sqrtm as sqrtm,
    )
    from tensorbrook._src.library.linalg.norms import norm as norm, normalize as normalize
    from tensorbrook._src.library.linalg.operators.base import (
        LinearOperator as LinearOperator,
        LinearOperatorAdjoint as LinearOperatorAdjoint,
        LinearOperatorComposition as LinearOperatorComposition,
        LinearOperatorFullMatrix as LinearOperatorFullMatrix,
        LinearOperatorInversion as LinearOperatorInversion,
        LinearOperatorLowerTriangular as LinearOperatorLowerTriangular,
    )
    from tensorbrook._src.library.linalg.operators.diagonal import (
        LinearOperatorDiag as LinearOperatorDiag,
        LinearOperatorIdentity as LinearOperatorIdentity,
        LinearOperatorScaledIdentity as LinearOperatorScaledIdentity,
    )
    from tensorbrook._src.library.linalg.operators.structured import (
        LinearOperatorBlockDiag as LinearOperatorBlockDiag,
        LinearOperatorKronecker as LinearOperatorKronecker,
        LinearOperatorLowRankUpdate as LinearOperatorLowRankUpdate,
        LinearOperatorToeplitz as LinearOperatorToeplitz,
    )
    from tensorbrook._src.library.linalg.products import (
        adjoint as adjoint,
        cross as cross,
        einsum as einsum,
        matmul as matmul,
        matrix_transpose as matrix_transpose,
        matvec as matvec,
        tensordot as tensordot,
    )
    from tensorbrook._src.library.linalg.solvers import (
        cholesky_solve as cholesky_solve,
        inv as inv,
        lstsq as lstsq,
        lu_matrix_inverse as lu_matrix_inverse,
        lu_solve as lu_solve,
        pinv as pinv,
        solve as solve,
        triangular_solve as triangular_solve,
    )
    from tensorbrook._src.library.math.reductions import l2_normalize as l2_normalize

__getattr__, __dir__ = lazy_exports(__name__)
