"""Arithmetic, comparisons and elementary functions, element by element."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

from tensorbrook._src.core import dtypes, operators, shapes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert, convert_together
from tensorbrook._src.core.indexed_slices import IndexedSlices
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, dims, rank_of
from tensorbrook._src.library.math.wrapping import binary, unary
from tensorbrook._src.ops import building

subtract = binary("subtract", "Sub", "`x - y`.")
multiply = binary("multiply", "Mul", "`x * y`.")
realdiv = binary("realdiv", "RealDiv", "`x / y`, in the dtype of the arguments.")
floordiv = binary("floordiv", "FloorDiv", "`x / y`, rounded down.")
floormod = binary("floormod", "FloorMod", "The remainder of `x / y`, with the sign of `y`.")
truncatediv = binary("truncatediv", "TruncateDiv", "`x / y`, rounded toward zero.")
truncatemod = binary("truncatemod", "TruncateMod", "The remainder of `x / y`, signed as `x` is.")
pow = binary("pow", "Pow", "`x` to the power `y`.")
maximum = binary("maximum", "Maximum", "The larger of `x` and `y`; NaN if either is.")
minimum = binary("minimum", "Minimum", "The smaller of `x` and `y`; NaN if either is.")
squared_difference = binary("squared_difference", "SquaredDifference", "`abs(x - y)` squared.")
multiply_no_nan = binary("multiply_no_nan", "MulNoNan", "`x * y`, but 0 wherever `y` is 0.")
xdivy = binary("xdivy", "Xdivy", "`x / y`, but 0 wherever `x` is 0.")
xlogy = binary("xlogy", "Xlogy", "`x * log(y)`, but 0 wherever `x` is 0.")
xlog1py = binary("xlog1py", "Xlog1py", "`x * log1p(y)`, but 0 wherever `x` is 0.")

equal = binary("equal", "Equal", "`x == y`.")
not_equal = binary("not_equal", "NotEqual", "`x != y`.")
less = binary("less", "Less", "`x < y`.")
less_equal = binary("less_equal", "LessEqual", "`x <= y`.")
greater = binary("greater", "Greater", "`x > y`.")
greater_equal = binary("greater_equal", "GreaterEqual", "`x >= y`.")
logical_and = binary("logical_and", "LogicalAnd", "True where both `x` and `y` are.")
logical_or = binary("logical_or", "LogicalOr", "True where `x` or `y` is.")
logical_not = unary("logical_not", "LogicalNot", "True where `x` is false.")
is_nan = unary("is_nan", "IsNan", "True where `x` is NaN.")
is_inf = unary("is_inf", "IsInf", "True where `x` is infinite.")
is_finite = unary("is_finite", "IsFinite", "True where `x` is neither infinite nor NaN.")

negative = unary("negative", "Neg", "`-x`.")
sign = unary("sign", "Sign", "`x / abs(x)`, and 0 at 0.")
square = unary("square", "Square", "`x * x`.")
reciprocal = unary("reciprocal", "Reciprocal", "`1 / x`.")
floor = unary("floor", "Floor", "The largest whole number that is not above `x`.")
ceil = unary("ceil", "Ceil", "The smallest whole number that is not below `x`.")
rint = unary("rint", "Rint", "The nearest whole number; the even one in a tie.")

sqrt = unary("sqrt", "Sqrt", "The square root.")
rsqrt = unary("rsqrt", "Rsqrt", "`1 / sqrt(x)`.")
exp = unary("exp", "Exp", "e to the power `x`.")
expm1 = unary("expm1", "Expm1", "`exp(x) - 1`, accurate near 0.")
log = unary("log", "Log", "The natural logarithm.")
log1p = unary("log1p", "Log1p", "`log(1 + x)`, accurate near 0.")
sigmoid = unary("sigmoid", "Sigmoid", "`1 / (1 + exp(-x))`.")
sin = unary("sin", "Sin", "The sine of an angle in radians.")
cos = unary("cos", "Cos", "The cosine of an angle in radians.")
tan = unary("tan", "Tan", "The tangent of an angle in radians.")
asin = unary("asin", "Asin", "The inverse sine.")
acos = unary("acos", "Acos", "The inverse cosine.")
atan = unary("atan", "Atan", "The inverse tangent.")
sinh = unary("sinh", "Sinh", "The hyperbolic sine.")
cosh = unary("cosh", "Cosh", "The hyperbolic cosine.")
tanh = unary("tanh", "Tanh", "The hyperbolic tangent.")
asinh = unary("asinh", "Asinh", "The inverse hyperbolic sine.")
acosh = unary("acosh", "Acosh", "The inverse hyperbolic cosine.")
atanh = unary("atanh", "Atanh", "The inverse hyperbolic tangent.")
erf = unary("erf", "Erf", "The error function.")
erfc = unary("erfc", "Erfc", "`1 - erf(x)`, accurate for large `x`.")


@api
def add(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x + y`. Strings are joined."""
    return operators.add(x, y)


@api
def truediv(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x / y`. Integers are first converted to floats."""
    return operators.true_divide(x, y)


@api
def divide(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x / y`, as Python's operator gives it."""
    return operators.true_divide(x, y)


@api
def divide_no_nan(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x / y`, but 0 wherever `y` is 0. Integers are first converted to floats."""
    x, y = convert_together(x, y)
    if x.dtype is not y.dtype:
        raise TypeError(f"`x` and `y` must have the same dtype, got {x.dtype!r} != {y.dtype!r}.")
    return ops.DivNoNan(x / 1, y / 1) if x.dtype.is_integer else ops.DivNoNan(x, y)


@api
def abs(x: Any, name: str | None = None) -> Tensor:
    """The absolute value, which is real for a complex number."""
    return operators.absolute(x)


@api
def round(x: Any, name: str | None = None) -> Tensor:
    """The nearest whole number; the even one in a tie."""
    x = convert(x)
    if x.dtype.is_complex:
        raise TypeError(f"Cannot round {x.dtype.name}. Round its real and imaginary parts apart.")
    return x if x.dtype.is_integer else ops.Round(x)


@api
def atan2(y: Any, x: Any, name: str | None = None) -> Tensor:
    """The angle of the point `(x, y)`, in [-pi, pi]."""
    return ops.Atan2(y, x)


@api
def nextafter(x1: Any, x2: Any, name: str | None = None) -> Tensor:
    """The representable number next to `x1` in the direction of `x2`."""
    return ops.NextAfter(x1, x2)


@api
def logical_xor(x: Any, y: Any, name: str | None = "LogicalXor") -> Tensor:
    """True where exactly one of `x` and `y` is."""
    return ops.LogicalAnd(ops.LogicalOr(x, y), ops.LogicalNot(ops.LogicalAnd(x, y)))


@api
def reciprocal_no_nan(x: Any, name: str | None = None) -> Tensor:
    """`1 / x`, but 0 wherever `x` is 0."""
    return ops.DivNoNan(1, convert(x))


@api
def log_sigmoid(x: Any, name: str | None = None) -> Tensor:
    """`log(sigmoid(x))`, accurate for large arguments of either sign."""
    return -ops.Softplus(-convert(x))


@api
def scalar_mul(scalar: Any, x: Any, name: str | None = None) -> Tensor | IndexedSlices:
    """A scalar times a tensor, or times IndexedSlices, which stay sparse."""
    if not isinstance(x, IndexedSlices):
        x = convert(x)
    factor = convert(scalar, x.dtype)
    if rank_of(factor) != 0:
        raise ValueError(f"`scalar` must be a scalar, but has shape {factor.shape}.")
    product: Tensor | IndexedSlices = x * factor
    return product


def _summands(inputs: Any) -> list[Tensor]:
    listed = list(inputs) if isinstance(inputs, Iterable) else []
    if not listed:
        raise ValueError("`inputs` must be a list of at least one tensor.")
    return convert_together(*listed)


@api
def add_n(inputs: Any, name: str | None = None) -> Tensor:
    """The sum of a list of tensors of one shape and dtype."""
    tensors = _summands(inputs)
    return tensors[0] if len(tensors) == 1 else ops.AddN(tensors)


@api
def accumulate_n(
    inputs: Any, shape: Any = None, tensor_dtype: Any = None, name: str | None = None
) -> Tensor:
    """The sum of a list of tensors, which must be of `shape` and `tensor_dtype` if given."""
    tensors = _summands(inputs)
    merged, dtype = shapes.as_dims(shape), tensors[0].dtype
    for tensor in tensors:
        merged = shapes.merge(merged, dims(tensor))
        if tensor.dtype is not dtype:
            raise ValueError(f"`inputs` holds both {dtype.name} and {tensor.dtype.name} tensors.")
    if tensor_dtype is not None and tensor_dtype != dtype:
        raise TypeError(f"`tensor_dtype` is {tensor_dtype!r}, but the inputs are {dtype.name}.")
    return add_n(tensors)


@api
def polyval(coeffs: Any, x: Any, name: str | None = None) -> Tensor:
    """The polynomial with this list of coefficients, highest power first, at `x`."""
    if not isinstance(coeffs, list):
        raise ValueError(f"`coeffs` must be a list, not a {type(coeffs).__name__}.")
    if not coeffs:
        return ops.ZerosLike(x)
    x, total, *lower = convert_together(x, *coeffs)
    for coefficient in lower:
        total = total * x + coefficient
    return total


@api
def complex(real: Any, imag: Any, name: str | None = None) -> Tensor:
    """Complex numbers from their real and imaginary parts."""
    real, imag = convert_together(real, imag)
    if real.dtype is not imag.dtype or real.dtype not in (dtypes.float32, dtypes.float64):
        raise TypeError(
            "`real` and `imag` must both be float32 or both float64, "
            f"but are {real.dtype.name} and {imag.dtype.name}."
        )
    is_single = real.dtype is dtypes.float32
    return ops.Complex(real, imag, Tout=dtypes.complex64 if is_single else dtypes.complex128)


def _numbers(value: Any) -> Tensor:
    tensor = convert(value)
    if not tensor.dtype.is_numeric:
        raise TypeError(f"Expected a tensor of numbers, not one of dtype {tensor.dtype.name}.")
    return tensor


@api
def real(input: Any, name: str | None = None) -> Tensor:
    """The real part."""
    x = _numbers(input)
    return ops.Real(x, Tout=x.dtype.real_dtype) if x.dtype.is_complex else x


@api
def imag(input: Any, name: str | None = None) -> Tensor:
    """The imaginary part, which is 0 for a real number."""
    x = convert(input)
    return ops.Imag(x, Tout=x.dtype.real_dtype) if x.dtype.is_complex else ops.ZerosLike(x)


@api
def angle(input: Any, name: str | None = None) -> Tensor:
    """The angle from the positive real axis, in radians."""
    x = convert(input)
    if x.dtype.is_complex:
        return ops.Angle(x, Tout=x.dtype.real_dtype)
    return building.cast(x < 0, x.dtype) * math.pi


@api
def conj(x: Any, name: str | None = None) -> Tensor:
    """The complex conjugate."""
    return building.conj(_numbers(x))
