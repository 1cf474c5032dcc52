"""What TensorFlow offers to Keras and to no other program."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.compat.keras.internal import (
        FuncGraph as FuncGraph,
        distribute as distribute,
        eager_context as eager_context,
        smart_cond as smart_cond,
        tf2 as tf2,
        tracking as tracking,
        types as types,
    )
    from tensorbrook._src.core.composite import CompositeTensor as CompositeTensor
    from tensorbrook._src.core.tensor import EagerTensor as EagerTensor

__getattr__, __dir__ = lazy_exports(__name__)
