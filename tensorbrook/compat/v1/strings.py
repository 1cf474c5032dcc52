"""tf.strings as TensorFlow 1 spells it."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook.strings import *

    # isort: split
    from tensorbrook._src.compat.v1.structured import (
        length as length,
        reduce_join as reduce_join,
        split as split,
        substr as substr,
        to_hash_bucket as to_hash_bucket,
        to_number as to_number,
    )


__getattr__, __dir__ = lazy_exports(__name__)
