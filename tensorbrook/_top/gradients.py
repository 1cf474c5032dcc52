"""Top-level names."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook import autodiff as autodiff
    from tensorbrook._src.autodiff.custom_gradient import (
        custom_gradient as custom_gradient,
        grad_pass_through as grad_pass_through,
        recompute_grad as recompute_grad,
    )
    from tensorbrook._src.autodiff.operands import UnconnectedGradients as UnconnectedGradients
    from tensorbrook._src.autodiff.registration import (
        RegisterGradient as RegisterGradient,
        no_gradient as no_gradient,
    )
    from tensorbrook._src.library.differentiation.gradient_tape import GradientTape as GradientTape
    from tensorbrook._src.library.differentiation.symbolic import (
        AggregationMethod as AggregationMethod,
        gradients as gradients,
        hessians as hessians,
    )

__getattr__, __dir__ = lazy_exports(__name__)
