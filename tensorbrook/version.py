"""The TensorFlow release whose behaviour tensorbrook follows."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.version import (
        COMPILER_VERSION as COMPILER_VERSION,
        GIT_VERSION as GIT_VERSION,
        GRAPH_DEF_VERSION as GRAPH_DEF_VERSION,
        GRAPH_DEF_VERSION_MIN_CONSUMER as GRAPH_DEF_VERSION_MIN_CONSUMER,
        GRAPH_DEF_VERSION_MIN_PRODUCER as GRAPH_DEF_VERSION_MIN_PRODUCER,
        VERSION as VERSION,
    )

__getattr__, __dir__ = lazy_exports(__name__)
