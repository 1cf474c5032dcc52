"""Elementary and special functions."""

import numpy as np
from numpy import inf, nan

from tests.conformance import normal, rejects, sample, uniform
from tests.maths.shorthand import complexes, each, floats, ints, positive

# Each function with an interval inside its domain.
ELEMENTARY = {
    **dict.fromkeys(["sqrt", "rsqrt", "log", "log1p"], (0.2, 3)),
    **dict.fromkeys(["exp", "expm1", "sigmoid", "tanh", "sinh", "cosh", "asinh"], (-3, 3)),
    **dict.fromkeys(["sin", "cos", "atan"], (-3, 3)),
    **dict.fromkeys(["tan", "asin", "acos", "atanh"], (-0.9, 0.9)),
    "acosh": (1.2, 4),
}
SPECIAL = {
    **dict.fromkeys(["erf", "erfc", "log_sigmoid"], (-3, 3)),
    **dict.fromkeys(["lgamma", "digamma"], (0.2, 15)),
    "erfinv": (-0.99, 0.99),
    "erfcinv": (0.01, 1.99),
    "ndtri": (0.01, 0.99),
    **{f"special.bessel_{kind}": (-4, 4) for kind in ["i0", "i0e", "i1", "i1e", "j0", "j1"]},
    **{f"special.bessel_{kind}": (0.3, 4) for kind in ["k0", "k0e", "k1", "k1e", "y0", "y1"]},
    **{f"special.{name}": (-3, 3) for name in ["dawsn", "fresnel_cos", "fresnel_sin"]},
    **{f"special.{name}": (0.3, 4) for name in ["expint", "spence"]},
}
EDGES = floats(0, 1, -1, 200, -200, inf, -inf, nan)
BACKWARD = ["InvGrad", "ReciprocalGrad", "SqrtGrad", "RsqrtGrad", "TanhGrad", "SigmoidGrad"]

SAMPLES = [
    *(
        sample(f"math.{name}", uniform(2, 3, low=low, high=high))
        for name, (low, high) in (ELEMENTARY | SPECIAL).items()
    ),
    *(sample(f"math.{name}", complexes(3)) for name in ELEMENTARY),
    *(
        sample(each(*ELEMENTARY, "erf", "erfc"), x).options(gradient=False)
        for x in [
            EDGES,
            uniform(3, dtype="float16"),
            uniform(3, dtype="bfloat16"),
            uniform(3, dtype="float64"),
            uniform(),
            uniform(0, 2),
        ]
    ),
    sample(each("sqrt", "rsqrt", "tanh", "sigmoid", "erf"), positive(3, dtype="bfloat16")),
    sample(lambda tf, x: 0 * (tf.sqrt(x) + tf.math.rsqrt(x) + tf.math.reciprocal(x)), floats(0, 4)),
    sample("math.log_sigmoid", floats(-100, 100)),
    rejects("sqrt", ints(4)),
    rejects("math.erf", complexes(2)),
    *(sample(f"raw_ops.{name}", y=positive(3), dy=floats(1, -2, 0)) for name in BACKWARD),
    rejects("raw_ops.TanhGrad", y=normal(3), dy=normal(2)),
    sample(each("lgamma", "digamma"), floats(-0.5, -2.25, 1, 2, 1e6)),
    sample(each("lgamma", "digamma", "erfinv", "ndtri"), EDGES).options(gradient=False),
    sample(each("lgamma", "digamma", "erfinv", "ndtri"), uniform(4, dtype="float64")),
    sample(each("lgamma", "bessel_i0e"), positive(3, dtype="float16")).options(gradient=False),
    sample(each("bessel_i0", "bessel_i0e", "bessel_i1", "bessel_i1e"), floats(0)).options(
        finite_differences=1
    ),
    sample("math.special.spence", floats(1)).options(finite_differences=1),
    sample("math.special.expint", floats(-1, 0)).options(gradient=False),
    *(
        sample(f"math.{name}", positive(2, 1), positive(3)).options(finite_differences=1)
        for name in ["igamma", "igammac"]
    ),
    sample(
        each("igamma", "igammac"), floats(0, 0, 1, -1, 1, 1), floats(0, 1, 0, 1, -1, inf)
    ).options(gradient=False),
    sample(
        "raw_ops.IgammaGradA",
        a=np.array([1e-3, 0.5, 3, 200, 40, 1]),
        x=np.array([0.2, 1e-6, 20, 190, 3, 0]),
    ).options(gradient=False, rtol=1e-7),
    sample(
        "raw_ops.RandomGammaGrad", alpha=floats(0.1, 2, 50, 1), sample=floats(1e-9, 3, 45, 0)
    ).options(gradient=False),
    sample(lambda tf, q: tf.math.zeta([[2.0], [3.5]], q), positive(3)),
    sample(lambda tf, x: tf.math.polygamma([[0.0], [1.0], [3.0]], x), positive(2)),
    sample("math.zeta", floats(1, 0.5, 2, 3, 2, 2.5), floats(1, 1, 0, -1, -1.5, -1.5)).options(
        gradient=False
    ),
    sample("math.polygamma", floats(1.5, -1, 1, 2, 1), floats(1, 1, -1.5, 0, 0)).options(
        gradient=False
    ),
    sample(lambda tf, x: tf.math.betainc([0.5, 2, 3], 1.5, x), uniform(3, low=0.1, high=0.9)),
    sample("math.betainc", positive(3), positive(3), floats(0, 1, 2)).options(gradient=False),
    rejects("math.betainc", positive(2), positive(1), uniform(2)),
    sample("math.lbeta", positive(2, 3)),
    sample("math.lbeta", positive(2, 0)).options(gradient=False),
    sample("math.sobol_sample", 3, 4),
    sample("math.sobol_sample", 40, np.int32(5), skip=1000, dtype="float64"),
    rejects("math.sobol_sample", 0, 4),
]
