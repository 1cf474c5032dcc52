"""Functions on extension types."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.library.extension_types.records import as_dict as as_dict

__getattr__, __dir__ = lazy_exports(__name__)
