"""tf.data as TensorFlow 1 spells it."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook.data import *

    # isort: split
    from tensorbrook._src.data.session_iterators import (
        Iterator as Iterator,
        get_output_classes as get_output_classes,
        get_output_shapes as get_output_shapes,
        get_output_types as get_output_types,
        make_initializable_iterator as make_initializable_iterator,
        make_one_shot_iterator as make_one_shot_iterator,
    )

    del IteratorSpec

__getattr__, __dir__ = lazy_exports(__name__)
