"""Exchanging tensors with other libraries through DLPack."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.library.dlpack import from_dlpack as from_dlpack, to_dlpack as to_dlpack

__getattr__, __dir__ = lazy_exports(__name__)
