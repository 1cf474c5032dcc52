"""The writer of SavedModels."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.compat.v1.saved_model import SavedModelBuilder as SavedModelBuilder


__getattr__, __dir__ = lazy_exports(__name__)
