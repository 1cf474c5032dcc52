"""The switch that makes tensors themselves behave as NumPy's arrays do."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.composite import CompositeTensor
from tensorbrook._src.core.conversion import is_tensor_like
from tensorbrook._src.core.tensor import EagerTensor, Operand, Tensor
from tensorbrook._src.library.numpy import elementwise, indexing, matrices, reductions, shaping
from tensorbrook._src.library.numpy.promotion import asarray, preferences, promoted
from tensorbrook._src.state.variable import Variable

Method = Callable[[Any, Any], Any]

_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor")
_PROMOTING = (
    *_ARITHMETIC,
    *(f"r{name}" for name in _ARITHMETIC),
    *("lt", "le", "gt", "ge", "eq", "ne"),
)
_PRIVATE_PACKAGE = __name__.partition("library")[0]
# By name: the operators as they are without the switch.
_strict: dict[str, Method] = {}
_assignable_part: Method = Variable.__getitem__


def _is_users(frame: Any) -> bool:
    """Whether an operator was used outside this package. A graph's own frames only pass it on."""
    while (module := frame.f_globals.get("__name__", "")).startswith(f"{_PRIVATE_PACKAGE}graph."):
        frame = frame.f_back
    return not module.startswith(_PRIVATE_PACKAGE)


# No operator is ever freed: CPython 3.13 may then call another closure in place of `__getitem__`.
@functools.cache
def _for_users(strict: Method, lenient: Method) -> Method:
    """An operator that is `lenient` in users' code. Library functions go on using `strict`.

    They are written for it, and would otherwise change their results' dtypes with the switch.
    """

    def method(x: Any, y: Any) -> Any:
        is_dense = is_tensor_like(y) or not isinstance(y, CompositeTensor)
        return (lenient if is_dense and _is_users(sys._getframe(1)) else strict)(x, y)

    return method


def _reflected_matmul(x: Any, y: Any) -> Tensor:
    return matrices.matmul(y, x)


@functools.cache
def _promoting(strict: Method) -> Method:
    return lambda x, y: strict(x, y) if y is None else strict(*promoted(x, y))


def _variable_subscript(variable: Variable, key: Any) -> Tensor:
    """What basic indices select can still be assigned to."""
    return (_assignable_part if indexing.is_plain(key) else indexing.subscript)(variable, key)


def _one_argument(several: tuple[Any, ...]) -> Any:
    """Methods take a shape or axes either as one sequence or as separate arguments."""
    return several[0] if len(several) == 1 else several


def _reshape(a: Tensor, *shape: Any, order: str = "C") -> Tensor:
    return shaping.reshape(a, _one_argument(shape), order)


def _transpose(a: Tensor, *axes: Any) -> Tensor:
    return shaping.transpose(a, _one_argument(axes) if axes else None)


def _tolist(a: Tensor) -> Any:
    if not isinstance(a, EagerTensor):
        raise ValueError("A tensor in a graph has no value to make a list of.")
    return a.__array__().tolist()


_MEMBERS = {
    "T": property(shaping.transpose),
    "size": property(shaping.size),
    "data": property(asarray),
    "astype": lambda a, dtype: asarray(a, dtypes.float32 if dtype is float else dtype),
    "clip": elementwise.clip,
    "flatten": shaping.flatten,
    "max": reductions.amax,
    "mean": reductions.mean,
    "min": reductions.amin,
    "ravel": shaping.ravel,
    "reshape": _reshape,
    "tolist": _tolist,
    "transpose": _transpose,
}


def experimental_enable_numpy_behavior(
    prefer_float32: bool = False, dtype_conversion_mode: str = "legacy"
) -> None:
    """Gives tensors NumPy's promotion of dtypes, its subscripts and some of its methods.

    With `prefer_float32`, Python's floats are single precision. With the mode "off", operators
    still refuse operands of different dtypes.
    """
    mode = dtype_conversion_mode.lower()
    if mode in ("all", "safe"):
        raise NotImplementedError(f"The mode {mode!r} needs weak tensors, which are not supported.")
    if mode not in ("legacy", "off"):
        raise ValueError(f"{dtype_conversion_mode!r} is not a mode of dtype conversion.")
    preferences.float32 = prefer_float32
    for name in (*_PROMOTING, "matmul", "rmatmul", "getitem"):
        _strict.setdefault(name, getattr(Operand, f"__{name}__"))
    lenient: dict[str, Method] = {"getitem": indexing.subscript}
    if mode == "legacy":
        lenient |= {name: _promoting(_strict[name]) for name in _PROMOTING}
        lenient |= {"matmul": matrices.matmul, "rmatmul": _reflected_matmul}
    for name, strict in _strict.items():
        method = _for_users(strict, lenient[name]) if name in lenient else strict
        setattr(Operand, f"__{name}__", method)
    Variable.__getitem__ = _variable_subscript  # type: ignore[method-assign]
    for name, member in _MEMBERS.items():
        setattr(Tensor, name, member)
