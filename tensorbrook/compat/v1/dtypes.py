"""tf.dtypes as TensorFlow 1 spells it."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook.dtypes import *

    # isort: split
    import tensorbrook as v2

    as_string = v2.as_string

__getattr__, __dir__ = lazy_exports(__name__)
