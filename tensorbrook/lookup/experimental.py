"""Tables that can be changed."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.library.lookup.tables import (
        DenseHashTable as DenseHashTable,
        MutableHashTable as MutableHashTable,
    )

__getattr__, __dir__ = lazy_exports(__name__)
