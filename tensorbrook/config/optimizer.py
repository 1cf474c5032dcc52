"""Requests for compilation, and the switches of the graph passes."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.library.configuration import get_jit as get_jit, set_jit as set_jit
    from tensorbrook._src.passes.pipeline import (
        get_experimental_options as get_experimental_options,
        set_experimental_options as set_experimental_options,
    )

__getattr__, __dir__ = lazy_exports(__name__)
