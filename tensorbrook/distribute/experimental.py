"""Parts of tf.distribute that TensorFlow may still change."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.distribute.experimental import (
        MultiWorkerMirroredStrategy as MultiWorkerMirroredStrategy,
    )
    from tensorbrook._src.distribute.options import (
        CollectiveCommunication as CollectiveCommunication,
        CollectiveHints as CollectiveHints,
        CommunicationImplementation as CommunicationImplementation,
        CommunicationOptions as CommunicationOptions,
        ValueContext as ValueContext,
    )

__getattr__, __dir__ = lazy_exports(__name__)
