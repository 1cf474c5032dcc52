"""NumPy's random functions, on tensors."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.library.numpy.random import (
        poisson as poisson,
        rand as rand,
        randint as randint,
        randn as randn,
        random as random,
        seed as seed,
        standard_normal as standard_normal,
        uniform as uniform,
    )

__getattr__, __dir__ = lazy_exports(__name__)
