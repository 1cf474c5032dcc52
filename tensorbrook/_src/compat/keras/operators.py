"""Python's operators as public functions, which Keras 2 records for its symbolic tensors."""

from __future__ import annotations

import importlib
import operator
from collections.abc import Callable
from typing import Any

from tensorbrook._src.core import operators, slicing
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.ragged import slicing as ragged_slicing
from tensorbrook._src.library.ragged.tensor import RaggedTensor

_WITH_REFLECTION = {
    "add": "__operators__.add",
    "sub": "math.subtract",
    "mul": "math.multiply",
    "truediv": "math.truediv",
    "floordiv": "math.floordiv",
    "mod": "math.floormod",
    "pow": "math.pow",
    "matmul": "linalg.matmul",
    "and": "math.logical_and",
    "or": "math.logical_or",
    "xor": "math.logical_xor",
}
_WITHOUT_REFLECTION = {
    "lt": "math.less",
    "le": "math.less_equal",
    "gt": "math.greater",
    "ge": "math.greater_equal",
    "eq": "__operators__.eq",
    "ne": "__operators__.ne",
    "neg": "math.negative",
    "abs": "math.abs",
    "invert": "math.logical_not",
    "getitem": "__operators__.getitem",
}


@api
def add(x: Any, y: Any, name: str | None = None) -> Any:
    return x + y if RaggedTensor in (type(x), type(y)) else operators.add(x, y)


@api
def eq(self: Any, other: Any) -> Any:
    return False if other is None else convert(self) == convert(other, self.dtype)


@api
def ne(self: Any, other: Any) -> Any:
    return True if other is None else convert(self) != convert(other, self.dtype)


@api
def getitem(tensor: Any, slice_spec: Any, var: Any = None) -> Tensor:
    return slicing.get_item(convert(tensor), _as_key(slice_spec))


@api
def ragged_getitem(rt_input: Any, key: Any) -> Any:
    if not isinstance(rt_input, RaggedTensor):
        raise TypeError(f"Expected a RaggedTensor, but got {rt_input!r}.")
    return ragged_slicing.get_item(rt_input, _as_key(key))


def _as_key(key: Any) -> Any:
    """Keras stores a tuple of slices as a list."""
    return tuple(key) if isinstance(key, list) else key


def _public(name: str, reflected: bool = False) -> Callable[..., Any]:
    find = operator.attrgetter(name)

    def method(*operands: Any) -> Any:
        function = find(importlib.import_module("tensorflow"))
        return function(*operands[:: -1 if reflected else 1])

    return method


def lend_operators() -> None:
    """Keras 2 copies the `__func__` of each of a tensor's operators to its symbolic tensors.

    Ours take short cuts that only real tensors can, so it is given the public functions.
    """
    lent = {
        **{f"__{name}__": _public(to) for name, to in _WITHOUT_REFLECTION.items()},
        **{f"__{name}__": _public(to) for name, to in _WITH_REFLECTION.items()},
        **{f"__r{name}__": _public(to, reflected=True) for name, to in _WITH_REFLECTION.items()},
    }
    ragged = {name: lent[name] for name in ("__add__", "__radd__", "__mul__", "__rmul__")}
    ragged["__getitem__"] = _public("__operators__.ragged_getitem")
    for kind, methods in (Tensor, lent), (RaggedTensor, ragged):
        for name, method in methods.items():
            getattr(kind, name).__func__ = method
