"""Distribution strategies."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.distribute.cluster.parameter_server import (
        ParameterServerStrategy as ParameterServerStrategy,
    )
    from tensorbrook._src.distribute.cluster.server import Server as Server
    from tensorbrook._src.distribute.default import (
        get_replica_context as get_replica_context,
        get_strategy as get_strategy,
        has_strategy as has_strategy,
        in_cross_replica_context as in_cross_replica_context,
    )
    from tensorbrook._src.distribute.mirrored import MirroredStrategy as MirroredStrategy
    from tensorbrook._src.distribute.multi_worker import (
        MultiWorkerMirroredStrategy as MultiWorkerMirroredStrategy,
    )
    from tensorbrook._src.distribute.one_device import OneDeviceStrategy as OneDeviceStrategy
    from tensorbrook._src.distribute.options import (
        InputContext as InputContext,
        InputOptions as InputOptions,
        InputReplicationMode as InputReplicationMode,
        ReduceOp as ReduceOp,
        RunOptions as RunOptions,
    )
    from tensorbrook._src.distribute.reductions import (
        HierarchicalCopyAllReduce as HierarchicalCopyAllReduce,
        NcclAllReduce as NcclAllReduce,
        ReductionToOneDevice as ReductionToOneDevice,
    )
    from tensorbrook._src.distribute.scopes import (
        experimental_set_strategy as experimental_set_strategy,
    )
    from tensorbrook._src.distribute.strategy import (
        ReplicaContext as ReplicaContext,
        Strategy as Strategy,
        StrategyExtended as StrategyExtended,
    )
    from tensorbrook._src.distribute.values import (
        DistributedDataset as DistributedDataset,
        DistributedIterator as DistributedIterator,
        DistributedValues as DistributedValues,
    )
    from tensorbrook.distribute import (
        cluster_resolver as cluster_resolver,
        coordinator as coordinator,
        experimental as experimental,
    )

__getattr__, __dir__ = lazy_exports(
    __name__,
    unlisted={"tensorbrook._src.compat.absent": ("TPUStrategy",)},
)
