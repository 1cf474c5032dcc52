"""Where a process learns of its cluster."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.distribute.cluster.dask_cluster import (
        DaskClusterResolver as DaskClusterResolver,
    )
    from tensorbrook._src.distribute.cluster.resolvers import (
        ClusterResolver as ClusterResolver,
        SimpleClusterResolver as SimpleClusterResolver,
        TFConfigClusterResolver as TFConfigClusterResolver,
    )

__getattr__, __dir__ = lazy_exports(__name__)
