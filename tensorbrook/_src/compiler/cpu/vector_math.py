"""Transcendental functions on whole vectors, which LLVM would otherwise call lane by lane.

Each is within a few units in the last place, and keeps NaN, infinities and signed zeros.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tensorbrook._src.compiler.cpu.ir import Value, Variable


class _Format(NamedTuple):
    integer: str
    mantissa: int
    bias: int
    # Beyond these, exp is zero or infinite.
    exp_range: tuple[float, float]
    # (exp(x) - 1 - x) / x**2, up to half of ln 2: a minimax fit for floats, and else the series.
    exp_terms: Sequence[float]
    log_terms: int


_FLOAT_EXP = 0.49999994, 0.16666521, 0.04166839, 0.008368716, 0.0013814602
_DOUBLE_EXP = [1 / math.factorial(k) for k in range(2, 14)]
_FORMATS = {
    "float": _Format("i32", 23, 127, (-104.0, 89.0), _FLOAT_EXP, log_terms=4),
    "double": _Format("i64", 52, 1023, (-746.0, 710.0), _DOUBLE_EXP, log_terms=10),
}
# ln 2 in two parts. The first has so few bits that its product with any exponent is exact.
_LN2 = {
    "float": (0.693359375, -2.1219444005469057e-4),
    "double": (0.6931471803691238, 1.9082149292705877e-10),
}
_HALF_PI = 1.5707963267341256, 6.077100506506192e-11
# Relative minimax fits: erf(x) / x as a ratio of polynomials in x * x on [0, 3.9], and
# exp(x * x) erfc(x) / t as a polynomial in t - 1/2, where t = 2 / (2 + x), on [0, 10.1].
_ERF_TOP = 1.1283791, 0.1896657, 0.05266794, 0.003738298, 0.0002850611, 2.066482e-06
_ERF_BOTTOM = 1.0, 0.50141966, 0.1138185, 0.014914182, 0.0011573645, 3.8270053e-05
_ERFC = (
    *(0.51079136, 0.68716097, 0.5589392, 0.1457409, -0.171868),
    *(-0.1030005, 0.09532821, 0.048324548, -0.059096377),
)


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    result = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = result.multiply_add(x, coefficient)
    return result


def _bits(x: Value) -> Value:
    return x.convert("bitcast", _FORMATS[x.type.element].integer)


def _nearest(x: Value, scale: float, offset: int = 0) -> tuple[Value, Value]:
    """`x * scale` rounded, by adding a number with no fraction.

    It comes as a float, and as an integer whose low bits are `offset` more than that.
    """
    magic = x.like(1.5 * 2 ** _FORMATS[x.type.element].mantissa + offset)
    shifted = x.multiply_add(scale, magic)
    return shifted - magic, _bits(shifted)


def _split_exponent(x: Value, offset: int) -> tuple[Value, Value]:
    """n and r such that x is n ln 2 + r. n is as `_nearest` gives it."""
    whole, exponent = _nearest(x, 1 / math.log(2), offset)
    high, low = _LN2[x.type.element]
    return exponent, whole.multiply_add(-low, whole.multiply_add(-high, x))


def _small_exp(r: Value) -> Value:
    return _polynomial(r, [1, 1, *_FORMATS[r.type.element].exp_terms])


def _small_expm1(r: Value) -> Value:
    return (r * r).multiply_add(_polynomial(r, _FORMATS[r.type.element].exp_terms), r)


def _scale_and_rest(x: Value, offset: int = 0) -> tuple[Value, Value]:
    """2**(n + offset) and r. One step beyond the normal numbers, the first is zero or infinite."""
    form = _FORMATS[x.type.element]
    exponent, rest = _split_exponent(x, form.bias + offset)
    return (exponent << form.mantissa).convert("bitcast", x.type.element), rest


def exp(x: Value) -> Value:
    element, form = x.type.element, _FORMATS[x.type.element]
    low, high = form.exp_range
    exponent, rest = _split_exponent(x.at_least(low).at_most(high), 2 * form.bias)
    # The scale is in two halves, so that overflow and underflow happen in the last product.
    first = (exponent >> 1) << form.mantissa
    second = (exponent << form.mantissa) - first
    return _small_exp(rest) * first.convert("bitcast", element) * second.convert("bitcast", element)


def sigmoid(x: Value) -> Value:
    limit = (_FORMATS[x.type.element].bias + 1) * math.log(2)
    scale, rest = _scale_and_rest((-x).at_least(-50).at_most(limit))
    return 1 / _small_exp(rest).multiply_add(scale, 1)


def expm1(x: Value) -> Value:
    half_scale, rest = _scale_and_rest(
        x.at_least(-50).at_most(_FORMATS[x.type.element].exp_range[1]), offset=-1
    )
    result = _small_expm1(rest).multiply_add(half_scale, half_scale - 0.5) * 2
    return (x.intrinsic("fabs") < 1e-30).select(x, result)


def tanh(x: Value) -> Value:
    scale, rest = _scale_and_rest(x.intrinsic("fabs").at_most(20) * 2)
    grown = _small_expm1(rest).multiply_add(scale, scale - 1)
    return (grown / (grown + 2)).intrinsic("copysign", x)


def log(x: Value) -> Value:
    element = x.type.element
    form = _FORMATS[element]
    # x = 2**exponent * (1 + f), with 1 + f between the roots of a half and of two.
    exponent = (_bits(x) - _bits(x.like(math.sqrt(0.5)))) >> form.mantissa
    f = (_bits(x) - (exponent << form.mantissa)).convert("bitcast", element) - 1
    whole = exponent.convert("trunc", "i32").convert("sitofp", element)
    s = f / (f + 2)
    square = s * s
    series = square * _polynomial(square, [2 / (2 * k + 3) for k in range(form.log_terms)])
    high, low = _LN2[element]
    result = whole.multiply_add(high, f - (s * (f - series) - whole * low))
    result = (x < math.inf).select(result, x)
    return (x <= 0).select(x.equals(0).select(x.like(-math.inf), math.nan), result)


def log1p(x: Value) -> Value:
    rounded = x + 1
    # The second term restores what adding one rounded away.
    correction = (x - (rounded - 1)) / rounded
    result = log(rounded) + ((rounded > 0) & (x < math.inf)).select(correction, 0)
    return x.equals(0).select(x, result)


def erf(x: Value) -> Value:
    if x.type.bits == 64:
        return from_c_library("erf", x)
    square = x * x
    ratio = x * _polynomial(square, _ERF_TOP) / _polynomial(square, _ERF_BOTTOM)
    one = x.like(1).intrinsic("copysign", x)
    return (square > 3.9**2).select(one, ratio.at_most(1).at_least(-1))


def erfc(x: Value) -> Value:
    if x.type.bits == 64:
        return from_c_library("erfc", x)
    size = x.intrinsic("fabs").at_most(9.38)  # There the scale is zero.
    t = 2 / (size + 2)
    # The square of `head` is exact, which matters in an exponent.
    head = (_bits(size) & -4096).convert("bitcast", "float")
    scale, rest = _scale_and_rest(-(head * head))
    rest = (head - size).multiply_add(head + size, rest)
    tail = _small_exp(rest) * scale * (t * _polynomial(t - 0.5, _ERFC))
    return (x < 0).select(2 - tail, tail)


def _sine(name: str, quarter_turns: int) -> Callable[[Value], Value]:
    def function(x: Value) -> Value:
        if x.type.bits == 64:
            return from_c_library(name, x)
        wide = x.convert("fpext", "double")
        whole, turns = _nearest(wide, 2 / math.pi)
        rest = whole.multiply_add(-_HALF_PI[1], whole.multiply_add(-_HALF_PI[0], wide))
        angle, quadrant = (
            rest.convert("fptrunc", "float"),
            turns.convert("trunc", "i32") + quarter_turns,
        )
        square = angle * angle
        odd = _polynomial(square, [(-1) ** k / math.factorial(2 * k + 1) for k in range(5)])
        even = _polynomial(square, [(-1) ** k / math.factorial(2 * k) for k in range(6)])
        size = (quadrant & 1).equals(0).select(angle * odd, even)
        is_far = x.intrinsic("fabs") > 1e6  # Two parts of pi no longer suffice.
        return _unless(is_far, (quadrant & 2).equals(0).select(size, -size), name, x)

    return function


def power(x: Value, y: Value) -> Value:
    if x.type.bits == 64 or x.type.lanes == 1:
        return from_c_library("pow", x, y)
    exponent = log(x.convert("fpext", "double")) * y.convert("fpext", "double")
    result = exp(exponent).convert("fptrunc", "float")
    return _unless((_bits(x) < 0) | result.differs(result), result, "pow", x, y)


def remainder(x: Value, y: Value) -> Value:
    """In doubles it is exact, while the quotient has no more bits than a float."""
    if x.type.bits == 64 or x.type.lanes == 1:
        return from_c_library("fmod", x, y)
    top, bottom = (each.convert("fpext", "double") for each in (x, y))
    whole = (top / bottom).intrinsic("trunc")
    result = (top - whole * bottom).convert("fptrunc", "float").intrinsic("copysign", x)
    is_hard = whole.intrinsic("fabs").compare("uge", 2**24) | result.differs(result)
    return _unless(is_hard, result, "fmod", x, y)


def _unless(is_hard: Value, quick: Value, name: str, *operands: Value) -> Value:
    """The C library's answer in the lanes that are hard."""
    result = Variable(quick)
    with quick.code.when(is_hard.any()):
        result.set(is_hard.select(from_c_library(name, *operands), quick))
    return result.get()


def from_c_library(name: str, *operands: Value) -> Value:
    kind, code = operands[0].type, operands[0].code
    symbol = name + "f" * (kind.bits == 32)
    result = code.undefined(kind)
    for lane in range(kind.lanes):
        arguments = (operand.lane(lane) for operand in operands)
        result = result.with_lane(lane, code.call_external(kind.times(1), symbol, *arguments))
    return result


FUNCTIONS: dict[str, Callable[[Value], Value]] = {
    "exp": exp,
    "expm1": expm1,
    "sigmoid": sigmoid,
    "tanh": tanh,
    "log": log,
    "log1p": log1p,
    "erf": erf,
    "erfc": erfc,
    "sin": _sine("sin", 0),
    "cos": _sine("cos", 1),
}
