"""Probability distributions."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.compat.v1.distributions.base import (
        FULLY_REPARAMETERIZED as FULLY_REPARAMETERIZED,
        NOT_REPARAMETERIZED as NOT_REPARAMETERIZED,
        Distribution as Distribution,
        RegisterKL as RegisterKL,
        ReparameterizationType as ReparameterizationType,
        kl_divergence as kl_divergence,
    )
    from tensorbrook._src.compat.v1.distributions.continuous import (
        Beta as Beta,
        Dirichlet as Dirichlet,
        Exponential as Exponential,
        Gamma as Gamma,
        Laplace as Laplace,
        Normal as Normal,
        StudentT as StudentT,
        Uniform as Uniform,
    )
    from tensorbrook._src.compat.v1.distributions.discrete import (
        Bernoulli as Bernoulli,
        Categorical as Categorical,
        Multinomial as Multinomial,
    )

__getattr__, __dir__ = lazy_exports(__name__)
