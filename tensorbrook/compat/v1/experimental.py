"""tf.experimental as TensorFlow 1 spells it."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook.experimental import *

    # isort: split
    from tensorbrook._src.compat.v1.behavior import (
        output_all_intermediates as output_all_intermediates,
    )

    del dlpack, numpy

__getattr__, __dir__ = lazy_exports(
    __name__, unlisted={"tensorbrook.experimental": ("dlpack", "dtensor", "numpy")}
)
