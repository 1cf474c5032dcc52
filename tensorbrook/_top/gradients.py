"""Top-level names."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.autodiff.gradient_tape import (
        GradientTape as GradientTape,
        UnconnectedGradients as UnconnectedGradients,
    )

__getattr__, __dir__ = lazy_exports(__name__)
