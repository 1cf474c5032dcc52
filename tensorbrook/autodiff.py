"""Reverse-mode and forward-mode differentiation."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.autodiff.forward import ForwardAccumulator as ForwardAccumulator
    from tensorbrook._src.library.differentiation.gradient_tape import GradientTape as GradientTape

__getattr__, __dir__ = lazy_exports(__name__)
