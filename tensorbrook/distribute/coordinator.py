"""Running steps on the workers of a ParameterServerStrategy."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    import tensorbrook._src.distribute.cluster.per_worker as _per_worker
    from tensorbrook._src.distribute.cluster.coordinator import (
        ClusterCoordinator as ClusterCoordinator,
        RemoteValue as RemoteValue,
    )
    from tensorbrook._src.distribute.cluster.per_worker import (
        experimental_get_current_worker_index as experimental_get_current_worker_index,
    )

    PerWorkerValue = _per_worker.PerWorkerValues

__getattr__, __dir__ = lazy_exports(__name__)
