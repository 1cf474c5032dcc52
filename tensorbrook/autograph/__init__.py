"""Python control flow on tensors, inside traced functions."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.tracing.autograph.public import (
        set_verbosity as set_verbosity,
        to_code as to_code,
        to_graph as to_graph,
        trace as trace,
    )
    from tensorbrook.autograph import experimental as experimental

__getattr__, __dir__ = lazy_exports(__name__)
