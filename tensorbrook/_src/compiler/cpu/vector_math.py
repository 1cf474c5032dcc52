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
    exp_terms: int
    log_terms: int


_FORMATS = {
    "float": _Format("i32", 23, 127, (-104.0, 89.0), exp_terms=7, log_terms=4),
    "double": _Format("i64", 52, 1023, (-746.0, 710.0), exp_terms=13, log_terms=10),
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


def _nearest(x: Value, scale: float) -> tuple[Value, Value]:
    """`x * scale` rounded, as a float and as an integer, by adding a number with no fraction."""
    magic = x.like(1.5 * 2 ** _FORMATS[x.type.element].mantissa)
    shifted = x.multiply_add(scale, magic)
    return shifted - magic, _bits(shifted) - _bits(magic)


def _power_of_two(exponent: Value, element: str) -> Value:
    form = _FORMATS[element]
    return ((exponent + form.bias) << form.mantissa).convert("bitcast", element)


def _exp_parts(x: Value, extra: Value | None = None) -> tuple[Value, Value]:
    """n and q such that exp(x + extra) = 2**n * (1 + q)."""
    whole, exponent = _nearest(x, 1 / math.log(2))
    high, low = _LN2[x.type.element]
    rest = whole.multiply_add(-low, whole.multiply_add(-high, x))
    rest = rest if extra is None else rest + extra
    terms = [1 / math.factorial(k) for k in range(2, _FORMATS[x.type.element].exp_terms + 1)]
    return exponent, (rest * rest).multiply_add(_polynomial(rest, terms), rest)


def exp(x: Value, extra: Value | None = None) -> Value:
    low, high = _FORMATS[x.type.element].exp_range
    exponent, q = _exp_parts(x.at_least(low).at_most(high), extra)
    # In two halves, so that overflow and underflow happen in the last product.
    half = exponent >> 1
    first = _power_of_two(half, x.type.element)
    return q.multiply_add(first, first) * _power_of_two(exponent - half, x.type.element)


def expm1(x: Value) -> Value:
    exponent, q = _exp_parts(x.at_least(-50).at_most(_FORMATS[x.type.element].exp_range[1]))
    half_scale = _power_of_two(exponent - 1, x.type.element)
    result = q.multiply_add(half_scale, half_scale - 0.5) * 2
    return (x.intrinsic("fabs") < 1e-30).select(x, result)


def tanh(x: Value) -> Value:
    exponent, q = _exp_parts(x.intrinsic("fabs").at_most(20) * 2)
    scale = _power_of_two(exponent, x.type.element)
    grown = q.multiply_add(scale, scale - 1)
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
    size = x.intrinsic("fabs").at_most(10.2)
    t = 2 / (size + 2)
    # The square of `head` is exact, which matters in an exponent.
    head = (_bits(size) & -4096).convert("bitcast", "float")
    tail = exp(-(head * head), (head - size) * (head + size)) * (t * _polynomial(t - 0.5, _ERFC))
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
        result = Variable((quadrant & 2).equals(0).select(size, -size))
        with x.code.when((x.intrinsic("fabs") > 1e6).any()):  # Two parts of pi no longer suffice.
            result.set(from_c_library(name, x))
        return result.get()

    return function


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
    "tanh": tanh,
    "log": log,
    "log1p": log1p,
    "erf": erf,
    "erfc": erfc,
    "sin": _sine("sin", 0),
    "cos": _sine("cos", 1),
}
