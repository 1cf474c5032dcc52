"""The usual tags of meta graphs."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.saving.models.constants import (
        GPU as GPU,
        SERVING as SERVING,
        TPU as TPU,
        TRAINING as TRAINING,
    )


__getattr__, __dir__ = lazy_exports(__name__)
