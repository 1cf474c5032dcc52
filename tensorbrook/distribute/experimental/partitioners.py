"""Into how many shards a ParameterServerStrategy divides a variable."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.distribute.cluster.partitioners import (
        FixedShardsPartitioner as FixedShardsPartitioner,
        MaxSizePartitioner as MaxSizePartitioner,
        MinSizePartitioner as MinSizePartitioner,
        Partitioner as Partitioner,
    )

__getattr__, __dir__ = lazy_exports(__name__)
