"""The entry point of scripts."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    import tensorbrook._src.compat.v1.flags as _flags
    from tensorbrook._src.compat.v1.app import run as run

    flags = _flags

__getattr__, __dir__ = lazy_exports(__name__)
