"""The names of a SavedModel's files and collections."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.saving.models.constants import (
        ASSETS_DIRECTORY as ASSETS_DIRECTORY,
        ASSETS_KEY as ASSETS_KEY,
        DEBUG_DIRECTORY as DEBUG_DIRECTORY,
        DEBUG_INFO_FILENAME_PB as DEBUG_INFO_FILENAME_PB,
        LEGACY_INIT_OP_KEY as LEGACY_INIT_OP_KEY,
        MAIN_OP_KEY as MAIN_OP_KEY,
        SAVED_MODEL_FILENAME_PB as SAVED_MODEL_FILENAME_PB,
        SAVED_MODEL_FILENAME_PBTXT as SAVED_MODEL_FILENAME_PBTXT,
        SAVED_MODEL_SCHEMA_VERSION as SAVED_MODEL_SCHEMA_VERSION,
        VARIABLES_DIRECTORY as VARIABLES_DIRECTORY,
        VARIABLES_FILENAME as VARIABLES_FILENAME,
    )


__getattr__, __dir__ = lazy_exports(__name__)
