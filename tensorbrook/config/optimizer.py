"""Requests for compilation."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.library.configuration import get_jit as get_jit, set_jit as set_jit

__getattr__, __dir__ = lazy_exports(__name__)
