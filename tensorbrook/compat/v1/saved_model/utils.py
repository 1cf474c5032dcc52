"""TensorInfo messages."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.compat.v1.signature_defs import (
        build_tensor_info as build_tensor_info,
        get_tensor_from_tensor_info as get_tensor_from_tensor_info,
    )


__getattr__, __dir__ = lazy_exports(__name__)
