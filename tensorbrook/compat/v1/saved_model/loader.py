"""Loading a SavedModel into a session."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    import tensorbrook._src.saving.models.files as _files
    from tensorbrook._src.compat.v1.saved_model import load as load

    maybe_saved_model_directory = _files.contains_saved_model

__getattr__, __dir__ = lazy_exports(__name__)
