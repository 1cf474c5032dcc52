"""Top-level names."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.library.creation import (
        constant as constant,
        convert_to_tensor as convert_to_tensor,
    )

__getattr__, __dir__ = lazy_exports(__name__)
