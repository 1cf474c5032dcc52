"""Options of AutoGraph."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.tracing.autograph.conversion import Feature as Feature
    from tensorbrook._src.tracing.autograph.public import (
        do_not_convert as do_not_convert,
        set_loop_options as set_loop_options,
    )

__getattr__, __dir__ = lazy_exports(__name__)
