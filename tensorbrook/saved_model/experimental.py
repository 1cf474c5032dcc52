"""Resources, fingerprints and variable policies of SavedModels."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.saving.models.fingerprints import (
        Fingerprint as Fingerprint,
        read_fingerprint as read_fingerprint,
    )
    from tensorbrook._src.saving.models.options import VariablePolicy as VariablePolicy
    from tensorbrook._src.state.resource import TrackableResource as TrackableResource

__getattr__, __dir__ = lazy_exports(__name__)
