"""The older names of tf.distribute.coordinator."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.distribute.cluster.coordinator import (
        ClusterCoordinator as ClusterCoordinator,
        RemoteValue as RemoteValue,
    )
    from tensorbrook._src.distribute.cluster.per_worker import PerWorkerValues as PerWorkerValues

__getattr__, __dir__ = lazy_exports(__name__)
