"""tf.linalg as TensorFlow 1 spells it."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook.linalg import *

    # isort: split
    import tensorbrook as v2
    from tensorbrook._src.compat.v1.tensors import norm as norm

    transpose = v2.linalg.matrix_transpose
    del banded_triangular_solve, eig, eigvals

__getattr__, __dir__ = lazy_exports(__name__)
