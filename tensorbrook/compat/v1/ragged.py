"""tf.ragged as TensorFlow 1 spells it."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook.ragged import *

    # isort: split
    import tensorbrook._src.compat.v1.structured as _structured
    from tensorbrook._src.compat.session_values import RaggedTensorValue as RaggedTensorValue

    constant_value = _structured.ragged_constant_value
    placeholder = _structured.ragged_placeholder

__getattr__, __dir__ = lazy_exports(__name__)
