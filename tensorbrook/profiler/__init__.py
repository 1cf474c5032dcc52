"""Where a program's time goes."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook.profiler import experimental as experimental

__getattr__, __dir__ = lazy_exports(__name__)
