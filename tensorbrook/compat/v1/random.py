"""tf.random as TensorFlow 1 spells it."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook.random import *

    # isort: split
    import tensorbrook as v2
    import tensorbrook._src.compat.v1.tensors as _tensors
    from tensorbrook._src.compat.v1.tensors import (
        multinomial as multinomial,
        stateless_multinomial as stateless_multinomial,
    )
    from tensorbrook._src.library.random.seeds import get_seed as get_seed

    poisson = _tensors.random_poisson
    set_random_seed = v2.random.set_seed
    del set_seed

__getattr__, __dir__ = lazy_exports(__name__)
