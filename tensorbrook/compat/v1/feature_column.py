"""tf.feature_column as TensorFlow 1 spells it, with the layers that take columns."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook.feature_column import *

    # isort: split
    import tensorbrook._src.compat.v1.feature_columns.categorical as _categorical
    from tensorbrook._src.compat.v1.feature_columns.layers import (
        input_layer as input_layer,
        linear_model as linear_model,
    )

    categorical_column_with_vocabulary_file = (
        _categorical.categorical_column_with_vocabulary_file_v1
    )

__getattr__, __dir__ = lazy_exports(__name__)
