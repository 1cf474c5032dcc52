"""The public functions that act element by element, and so on the values of composite tensors."""

from __future__ import annotations

from types import ModuleType

from tensorbrook._src.library import clipping, creation
from tensorbrook._src.library.arrays import shaping
from tensorbrook._src.library.debugging import assertions
from tensorbrook._src.library.image import augmentation, colors
from tensorbrook._src.library.math import (
    bitwise,
    casting,
    elementwise,
    special,
)
from tensorbrook._src.library.nn import activations, losses
from tensorbrook._src.library.overriding import Function
from tensorbrook._src.library.strings import elementwise as strings


def _functions(names: dict[ModuleType, str]) -> list[Function]:
    return [getattr(module, name) for module, own in names.items() for name in own.split()]


# The functions that treat each element of their first argument on its own.
UNARY = _functions(
    {
        activations: "elu gelu leaky_relu relu relu6 selu silu softplus softsign",
        assertions: "check_numerics",
        augmentation: "random_brightness stateless_random_brightness",
        bitwise: "invert",
        casting: "cast saturate_cast",
        clipping: "clip_by_value",
        colors: "adjust_brightness adjust_gamma convert_image_dtype",
        creation: "ones_like zeros_like",
        elementwise: """abs acos acosh angle asin asinh atan atanh ceil conj cos cosh erf erfc
            exp expm1 floor imag is_finite is_inf is_nan log log1p log_sigmoid logical_not
            negative real reciprocal reciprocal_no_nan rint round rsqrt sigmoid sign sin sinh
            sqrt square tan tanh""",
        shaping: "bitcast",
        special: """bessel_i0 bessel_i0e bessel_i1 bessel_i1e bessel_j0 bessel_j1 bessel_k0
            bessel_k0e bessel_k1 bessel_k1e bessel_y0 bessel_y1 dawsn digamma erfcinv erfinv
            expint fresnel_cos fresnel_sin lgamma ndtri spence""",
        strings: """as_string length lower regex_full_match regex_replace strip substr
            to_hash_bucket to_hash_bucket_fast to_hash_bucket_strong to_number unicode_script
            unicode_transcode upper""",
    }
)
# Those that broadcast their first two arguments against each other.
BINARY = _functions(
    {
        bitwise: "bitwise_and bitwise_or bitwise_xor left_shift right_shift",
        elementwise: """add atan2 complex divide divide_no_nan equal floordiv floormod greater
            greater_equal less less_equal logical_and logical_or logical_xor maximum minimum
            multiply multiply_no_nan nextafter not_equal pow realdiv scalar_mul
            squared_difference subtract truediv truncatediv truncatemod xdivy xlog1py xlogy""",
        losses: "sigmoid_cross_entropy_with_logits",
        special: "zeta",
    }
)
COMPARING_ASSERTIONS = _functions(
    {
        assertions: """assert_equal assert_greater assert_greater_equal assert_less
            assert_less_equal assert_near assert_none_equal"""
    }
)
