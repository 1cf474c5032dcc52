"""tf.sets as TensorFlow 1 spells it."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook.sets import *

    # isort: split
    import tensorbrook as v2

    set_difference = v2.sets.difference
    set_intersection = v2.sets.intersection
    set_size = v2.sets.size
    set_union = v2.sets.union

__getattr__, __dir__ = lazy_exports(__name__)
