"""The functions behind some of a tensor's operators. Keras 2 names them in its files."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.compat.keras.operators import (
        add as add,
        eq as eq,
        getitem as getitem,
        ne as ne,
        ragged_getitem as ragged_getitem,
    )

__getattr__, __dir__ = lazy_exports(__name__)
