"""Parts of tf.distribute that TensorFlow may still change."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.distribute.central_storage import (
        CentralStorageStrategy as CentralStorageStrategy,
    )
    from tensorbrook._src.distribute.cluster.parameter_server import (
        ParameterServerStrategy as ParameterServerStrategy,
    )
    from tensorbrook._src.distribute.cluster.preemption import (
        PreemptionCheckpointHandler as PreemptionCheckpointHandler,
        TerminationConfig as TerminationConfig,
    )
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
    from tensorbrook.distribute.experimental import (
        coordinator as coordinator,
        partitioners as partitioners,
    )

__getattr__, __dir__ = lazy_exports(
    __name__, unlisted={"tensorbrook._src.compat.absent": ("TPUStrategy",)}
)
