"""tf.lookup as TensorFlow 1 spells it."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook.lookup import *

    # isort: split
    from tensorbrook._src.compat.v1.lookup import (
        StaticHashTable as StaticHashTable,
        StaticVocabularyTable as StaticVocabularyTable,
    )


__getattr__, __dir__ = lazy_exports(__name__)
