"""Top-level names for linear algebra and random numbers."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.library.linalg.norms import norm as norm
    from tensorbrook._src.library.linalg.products import (
        einsum as einsum,
        matmul as matmul,
        tensordot as tensordot,
    )
    from tensorbrook._src.library.random.stateless import (
        random_index_shuffle as random_index_shuffle,
    )

__getattr__, __dir__ = lazy_exports(__name__)
