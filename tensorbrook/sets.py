"""Set operations on the innermost rows of tensors."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.library.sparse.sets import (
        difference as difference,
        intersection as intersection,
        size as size,
        union as union,
    )

__getattr__, __dir__ = lazy_exports(__name__)
