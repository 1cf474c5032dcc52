"""The types of the values that a strategy's replicas have."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.distribute.values import Mirrored as Mirrored, PerReplica as PerReplica

__getattr__, __dir__ = lazy_exports(__name__)
