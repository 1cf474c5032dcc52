"""Top-level names for building models."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook import (
        nn as nn,
        quantization as quantization,
    )
    from tensorbrook._src.library.clipping import (
        clip_by_global_norm as clip_by_global_norm,
        clip_by_norm as clip_by_norm,
        clip_by_value as clip_by_value,
    )
    from tensorbrook._src.library.convolution import (
        conv as conv,
        conv2d_backprop_filter_v2 as conv2d_backprop_filter_v2,
        conv2d_backprop_input_v2 as conv2d_backprop_input_v2,
    )

__getattr__, __dir__ = lazy_exports(__name__)
