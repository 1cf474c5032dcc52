"""The default step, and the means to write new kinds of summary."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.summary.recording import (
        summary_scope as summary_scope,
        write_raw_pb as write_raw_pb,
    )
    from tensorbrook._src.summary.writers import get_step as get_step, set_step as set_step

__getattr__, __dir__ = lazy_exports(__name__)
