"""The operation that a loader runs last."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.compat.v1.saved_model import (
        main_op as main_op,
        main_op_with_restore as main_op_with_restore,
    )


__getattr__, __dir__ = lazy_exports(__name__)
