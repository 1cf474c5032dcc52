"""Helpers for code that spans versions of Python and of TensorFlow."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    import tensorbrook
    from tensorbrook._src.compat.dimensions import (
        dimension_at_index as dimension_at_index,
        dimension_value as dimension_value,
    )
    from tensorbrook._src.compat.text import (
        as_bytes as as_bytes,
        as_str_any as as_str_any,
        as_text as as_text,
        bytes_or_text_types as bytes_or_text_types,
        complex_types as complex_types,
        integral_types as integral_types,
        path_to_str as path_to_str,
        real_types as real_types,
    )
    from tensorbrook.compat import v1 as v1

    as_str = as_text
    v2 = tensorbrook

__getattr__, __dir__ = lazy_exports(__name__)
