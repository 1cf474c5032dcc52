"""Top-level names for linear algebra, random numbers and Fourier transforms."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook import audio as audio, linalg as linalg, random as random, signal as signal
    from tensorbrook._src.library.linalg.decompositions import eig as eig, eigvals as eigvals
    from tensorbrook._src.library.linalg.diagonals import eye as eye
    from tensorbrook._src.library.linalg.matrix_functions import (
        matrix_square_root as matrix_square_root,
    )
    from tensorbrook._src.library.linalg.norms import norm as norm
    from tensorbrook._src.library.linalg.products import (
        einsum as einsum,
        matmul as matmul,
        tensordot as tensordot,
    )
    from tensorbrook._src.library.random.stateless import (
        random_index_shuffle as random_index_shuffle,
    )
    from tensorbrook._src.library.signal.fourier_ops import (
        fftnd as fftnd,
        ifftnd as ifftnd,
        irfftnd as irfftnd,
        rfftnd as rfftnd,
    )

__getattr__, __dir__ = lazy_exports(__name__)
