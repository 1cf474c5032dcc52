"""Functions of each element, or of each pair of elements."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from tensorbrook._src.core import dtypes, operators
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.flow.loops import while_loop
from tensorbrook._src.library.math import elementwise
from tensorbrook._src.library.math.reductions import reduce_all, reduce_any
from tensorbrook._src.library.numpy.promotion import as_inexact, asarray, promoted, refuse
from tensorbrook._src.ops import building
from tensorbrook._src.ops.building import cast
from tensorbrook._src.ops.elementwise import select

Unary = Callable[[Any], Tensor]
Binary = Callable[[Any, Any], Tensor]


def _named(function: Any, name: str, summary: str) -> Any:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = summary
    return function


def _unary(name: str, compute: Unary, summary: str, prepare: Unary = as_inexact) -> Unary:
    """By default, integers and bools become floats first."""
    function: Unary = _named(lambda x: compute(prepare(x)), name, summary)
    return function


def _binary(name: str, compute: Binary, summary: str, on_bools: Binary | None = None) -> Binary:
    def function(x1: Any, x2: Any) -> Tensor:
        x1, x2 = promoted(x1, x2)
        return (on_bools if on_bools and x1.dtype.is_bool else compute)(x1, x2)

    named: Binary = _named(function, name, summary)
    return named


def _on(dtype: dtypes.DType | None, compute: Binary) -> Binary:
    """`compute` on operands that are cast to `dtype`, or without one to floats."""
    if dtype is None:
        return lambda x, y: compute(as_inexact(x), as_inexact(y))
    return lambda x, y: compute(cast(x, dtype), cast(y, dtype))


def _arithmetic(name: str, compute: Binary, summary: str) -> Binary:
    """For functions that take bools as the numbers 0 and 1."""
    return _binary(name, compute, summary, _on(dtypes.int8, compute))


def truth(x: Any) -> Tensor:
    """True where `x` is not zero."""
    x = asarray(x)
    return x if x.dtype.is_bool else ops.NotEqual(x, 0)


def _logical(name: str, compute: Binary, summary: str) -> Binary:
    function: Binary = _named(lambda x1, x2: compute(truth(x1), truth(x2)), name, summary)
    return function


def _absolute(x: Tensor) -> Tensor:
    return x if x.dtype.is_unsigned or x.dtype.is_bool else operators.absolute(x)


def _cube_root(x: Tensor) -> Tensor:
    return ops.Sign(x) * ops.Abs(x) ** (1 / 3)


def _sinc(x: Tensor) -> Tensor:
    is_zero = ops.Equal(x, 0)
    angle = select(is_zero, 1, x) * math.pi
    return select(is_zero, 1, ops.Sin(angle) / angle)


def _sign_bit(x: Tensor) -> Tensor:
    if x.dtype.is_floating:
        return ops.Bitcast(x, type=dtypes.as_dtype(f"int{8 * x.dtype.size}")) < 0
    return x & False if x.dtype.is_bool else x < 0


def _test(name: str, test: Unary, summary: str, either_part: bool = True) -> Unary:
    """A test of floats. For complex numbers, it must hold for either part or for both."""

    def compute(x: Tensor) -> Tensor:
        if not x.dtype.is_complex:
            return test(x)
        first, second = test(elementwise.real(x)), test(elementwise.imag(x))
        return first | second if either_part else first & second

    return _unary(name, compute, summary)


absolute = _unary("absolute", _absolute, "The magnitude.", asarray)
fabs = _unary("fabs", _absolute, "The magnitude, as a float.")
positive = _unary("positive", asarray, "`+x`.", asarray)
negative = _unary("negative", elementwise.negative, "`-x`.", asarray)
square = _unary("square", elementwise.square, "`x * x`.", asarray)
reciprocal = _unary("reciprocal", elementwise.reciprocal, "`1 / x`.", asarray)
conjugate = _unary("conjugate", building.conj, "The complex conjugate.", asarray)
bitwise_not = _unary("bitwise_not", lambda x: ~x, "Every bit flipped.", asarray)
logical_not = _unary("logical_not", lambda x: ~x, "True where `x` is zero.", truth)
signbit = _unary("signbit", _sign_bit, "True where the sign is negative, as of -0.0.", asarray)
iscomplex = _unary("iscomplex", lambda x: truth(imag(x)), "True off the real axis.", asarray)
isreal = _unary("isreal", lambda x: ~iscomplex(x), "True on the real axis.", asarray)

floor = _unary("floor", elementwise.floor, "The largest whole number that is not above `x`.")
ceil = _unary("ceil", elementwise.ceil, "The smallest whole number that is not below `x`.")
fix = _unary("fix", lambda x: select(x < 0, ops.Ceil(x), ops.Floor(x)), "`x`, rounded toward 0.")
sqrt = _unary("sqrt", elementwise.sqrt, "The square root.")
cbrt = _unary("cbrt", _cube_root, "The cube root.")
exp = _unary("exp", elementwise.exp, "e to the power `x`.")
exp2 = _unary("exp2", lambda x: 2**x, "2 to the power `x`.")
expm1 = _unary("expm1", elementwise.expm1, "`exp(x) - 1`, accurate near 0.")
log = _unary("log", elementwise.log, "The natural logarithm.")
log2 = _unary("log2", lambda x: ops.Log(x) / math.log(2), "The logarithm to base 2.")
log10 = _unary("log10", lambda x: ops.Log(x) / math.log(10), "The logarithm to base 10.")
log1p = _unary("log1p", elementwise.log1p, "`log(1 + x)`, accurate near 0.")
sin = _unary("sin", elementwise.sin, "The sine of an angle in radians.")
cos = _unary("cos", elementwise.cos, "The cosine of an angle in radians.")
tan = _unary("tan", elementwise.tan, "The tangent of an angle in radians.")
sinc = _unary("sinc", _sinc, "`sin(pi x) / (pi x)`, and 1 at 0.")
arcsin = _unary("arcsin", elementwise.asin, "The inverse sine.")
arccos = _unary("arccos", elementwise.acos, "The inverse cosine.")
arctan = _unary("arctan", elementwise.atan, "The inverse tangent.")
sinh = _unary("sinh", elementwise.sinh, "The hyperbolic sine.")
cosh = _unary("cosh", elementwise.cosh, "The hyperbolic cosine.")
tanh = _unary("tanh", elementwise.tanh, "The hyperbolic tangent.")
arcsinh = _unary("arcsinh", elementwise.asinh, "The inverse hyperbolic sine.")
arccosh = _unary("arccosh", elementwise.acosh, "The inverse hyperbolic cosine.")
arctanh = _unary("arctanh", elementwise.atanh, "The inverse hyperbolic tangent.")
deg2rad = _unary("deg2rad", lambda x: x * (math.pi / 180), "Degrees as radians.")
rad2deg = _unary("rad2deg", lambda x: x * (180 / math.pi), "Radians as degrees.")
isnan = _test("isnan", elementwise.is_nan, "True where `x` is NaN.")
isinf = _test("isinf", elementwise.is_inf, "True where `x` is infinite.")
isfinite = _test("isfinite", elementwise.is_finite, "True for ordinary numbers.", False)
isposinf = _unary("isposinf", lambda x: ops.Equal(x, math.inf), "True at plus infinity.")
isneginf = _unary("isneginf", lambda x: ops.Equal(x, -math.inf), "True at minus infinity.")


def real(val: Any) -> Tensor:
    """The real part."""
    return elementwise.real(asarray(val))


def imag(val: Any) -> Tensor:
    """The imaginary part."""
    return elementwise.imag(asarray(val))


def iscomplexobj(x: Any) -> bool:
    """Whether the dtype of `x` is complex."""
    return asarray(x).dtype.is_complex


def isrealobj(x: Any) -> bool:
    """Whether the dtype of `x` is not complex."""
    return not iscomplexobj(x)


def angle(z: Any, deg: bool = False) -> Tensor:
    """The angle from the positive real axis, in radians or degrees."""
    radians = elementwise.angle(as_inexact(z))
    return rad2deg(radians) if deg else radians


def sign(x: Any, out: Any = None, where: Any = None, **kwargs: Any) -> Tensor:
    """`x / abs(x)`, and 0 at 0."""
    refuse(out=out, where=where, **kwargs)
    x = asarray(x)
    return ops.Minimum(x, 1) if x.dtype.is_unsigned else ops.Sign(x)


def around(a: Any, decimals: int = 0) -> Tensor:
    """`a` rounded to a number of decimal places; to the even neighbour in a tie."""
    given = asarray(a)
    if given.dtype.is_complex:
        return elementwise.complex(around(real(given), decimals), around(imag(given), decimals))
    if not given.dtype.is_floating and decimals >= 0:
        return given
    x, scale = as_inexact(given), 10.0 ** abs(decimals)
    rounded = ops.Rint(x * scale) / scale if decimals >= 0 else ops.Rint(x / scale) * scale
    return cast(rounded, given.dtype)


def _hypotenuse(x: Tensor, y: Tensor) -> Tensor:
    sides = ops.Pack([x + ops.ZerosLike(y), y + ops.ZerosLike(x)])
    return ops.EuclideanNorm(sides, 0)


def _step(x: Tensor, at_zero: Tensor) -> Tensor:
    return select(ops.Equal(x, 0), at_zero, ops.Maximum(ops.Sign(x), 0))


def _log_add_exp(x: Tensor, y: Tensor) -> Tensor:
    is_first = x >= y
    larger, smaller = select(is_first, x, y), select(is_first, y, x)
    # The difference of two equal infinities would be NaN.
    gap = select(ops.IsInf(larger) & ops.Equal(x, y), 0, smaller - larger)
    return larger + ops.Log1p(ops.Exp(gap))


def _log_add_exp2(x: Tensor, y: Tensor) -> Tensor:
    return _log_add_exp(x * math.log(2), y * math.log(2)) / math.log(2)


def _greatest_common_divisor(x: Tensor, y: Tensor) -> Tensor:
    if not x.dtype.is_integer:
        raise ValueError(f"Only integers have common divisors, and these are {x.dtype.name}.")

    def step(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
        is_done = ops.Equal(b, 0)
        return select(is_done, a, b), select(is_done, b, a % select(is_done, 1, b))

    zeros = ops.ZerosLike(x + y)
    pair = _absolute(x) + zeros, _absolute(y) + zeros
    divisor: Tensor = while_loop(lambda _, b: reduce_any(truth(b)), step, pair)[0]
    return divisor


def _least_common_multiple(x: Tensor, y: Tensor) -> Tensor:
    return _absolute(x // ops.Maximum(_greatest_common_divisor(x, y), 1) * y)


_or, _and = elementwise.logical_or, elementwise.logical_and
_xor, _divide = elementwise.not_equal, operators.true_divide

add = _binary("add", operators.add, "`x1 + x2`.", _or)
subtract = _binary("subtract", elementwise.subtract, "`x1 - x2`.")
multiply = _binary("multiply", elementwise.multiply, "`x1 * x2`.", _and)
true_divide = _binary("true_divide", _divide, "`x1 / x2`.", _on(None, _divide))
floor_divide = _arithmetic("floor_divide", elementwise.floordiv, "`x1 / x2`, rounded down.")
remainder = _arithmetic("remainder", elementwise.floormod, "`x1 % x2`, signed as `x2` is.")
power = _arithmetic("power", elementwise.pow, "`x1` to the power `x2`.")
float_power = _binary("float_power", _on(None, elementwise.pow), "`x1 ** x2`, in floats.")
maximum = _binary("maximum", elementwise.maximum, "The larger of the two; NaN if either is.", _or)
minimum = _binary("minimum", elementwise.minimum, "The smaller of the two; NaN if either is.", _and)
gcd = _binary("gcd", _greatest_common_divisor, "The greatest common divisor.")
lcm = _binary("lcm", _least_common_multiple, "The least common multiple.")
arctan2 = _binary("arctan2", _on(None, elementwise.atan2), "The angle of the point (`x2`, `x1`).")
hypot = _binary("hypot", _on(None, _hypotenuse), "`sqrt(x1 ** 2 + x2 ** 2)`, without overflow.")
heaviside = _binary("heaviside", _on(None, _step), "0 below zero, 1 above it, and `x2` at it.")
nextafter = _binary("nextafter", _on(None, elementwise.nextafter), "The next float toward `x2`.")
logaddexp = _binary("logaddexp", _on(None, _log_add_exp), "`log(exp(x1) + exp(x2))`.")
logaddexp2 = _binary("logaddexp2", _on(None, _log_add_exp2), "`log2(2 ** x1 + 2 ** x2)`.")
bitwise_and = _binary("bitwise_and", lambda x, y: x & y, "The bits that both have.")
bitwise_or = _binary("bitwise_or", lambda x, y: x | y, "The bits that either has.")
bitwise_xor = _binary("bitwise_xor", lambda x, y: x ^ y, "The bits that just one has.")
logical_and = _logical("logical_and", _and, "True where neither is zero.")
logical_or = _logical("logical_or", _or, "True where either is not zero.")
logical_xor = _logical("logical_xor", _xor, "True where just one is zero.")
equal = _binary("equal", elementwise.equal, "`x1 == x2`.")
not_equal = _binary("not_equal", elementwise.not_equal, "`x1 != x2`.")
less = _arithmetic("less", elementwise.less, "`x1 < x2`.")
less_equal = _arithmetic("less_equal", elementwise.less_equal, "`x1 <= x2`.")
greater = _arithmetic("greater", elementwise.greater, "`x1 > x2`.")
greater_equal = _arithmetic("greater_equal", elementwise.greater_equal, "`x1 >= x2`.")


def divmod(x1: Any, x2: Any) -> tuple[Tensor, Tensor]:
    """The quotient, rounded down, and the remainder."""
    return floor_divide(x1, x2), remainder(x1, x2)


def clip(a: Any, a_min: Any, a_max: Any) -> Tensor:
    """`a`, kept within bounds, of which one may be None."""
    if a_min is None and a_max is None:
        raise ValueError("At least one of `a_min` and `a_max` must be given.")
    raised = asarray(a) if a_min is None else maximum(a, a_min)
    return raised if a_max is None else minimum(raised, a_max)


def isclose(
    a: Any, b: Any, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False
) -> Tensor:
    """True where `a` is within `atol + rtol * abs(b)` of `b`. Integers must be equal."""
    a, b = promoted(a, b)
    close = ops.Equal(a, b)
    if a.dtype.is_floating or a.dtype.is_complex:
        close |= isfinite(b) & (_absolute(a - b) <= atol + rtol * _absolute(b))
    return close | (isnan(a) & isnan(b)) if equal_nan else close


def allclose(
    a: Any, b: Any, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False
) -> Tensor:
    """Whether `isclose` holds everywhere."""
    return reduce_all(isclose(a, b, rtol, atol, equal_nan))


def array_equal(a1: Any, a2: Any) -> Tensor:
    """Whether the two have the same shape and elements."""

    def same_vectors(x: Tensor, y: Tensor) -> Tensor:
        length = ops.Minimum(ops.Size(x), ops.Size(y))
        return ops.Equal(ops.Size(x), ops.Size(y)) & reduce_all(ops.Equal(x[:length], y[:length]))

    a1, a2 = promoted(a1, a2)
    same_shape = same_vectors(ops.Shape(a1), ops.Shape(a2))
    return same_shape & same_vectors(ops.Reshape(a1, [-1]), ops.Reshape(a2, [-1]))


def polyval(p: Any, x: Any) -> Tensor:
    """The polynomial with the coefficients `p`, highest power first, at `x`."""
    p, x = promoted(p, x)
    total = ops.ZerosLike(x)
    for coefficient in [p] if p.shape.rank == 0 else p:
        total = total * x + coefficient
    return total
