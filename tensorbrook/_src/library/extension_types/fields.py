"""Converting a value to the type that a field is annotated with."""

from __future__ import annotations

import collections.abc
import contextlib
import types
import typing
from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.composite import CompositeTensor, TensorSpec, TypeSpec
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.core.tensor import Tensor

UNIONS = typing.Union, types.UnionType
_PLAIN = bool, int, float, str, bytes, type(None)


def _converted_tuple(value: Any, kinds: tuple[Any, ...], as_spec: bool) -> tuple[Any, ...]:
    if not isinstance(value, collections.abc.Sequence):
        raise TypeError(f"expected a tuple, but got {value!r}")
    kinds = kinds[:1] * len(value) if kinds[-1] is ... else kinds
    if len(kinds) != len(value):
        raise TypeError(f"expected a tuple of {len(kinds)}, but got {value!r}")
    return tuple(converted(*pair, as_spec) for pair in zip(value, kinds, strict=True))


def _converted_leaf(value: Any, kind: Any, as_spec: bool) -> Any:
    if kind is TensorShape or kind is dtypes.DType:
        return TensorShape(value) if kind is TensorShape else dtypes.as_dtype(value)
    if kind in _PLAIN:
        fits = isinstance(value, kind)
    elif not (isinstance(kind, type) and issubclass(kind, Tensor | CompositeTensor)):
        raise TypeError(f"a field cannot be a {kind!r}")
    elif as_spec:
        wanted = TensorSpec if kind is Tensor else TypeSpec
        fits = isinstance(value, wanted) and issubclass(value.value_type, kind)
    elif kind is Tensor:
        return convert(value)
    else:
        fits = isinstance(value, kind)
    if not fits:
        raise TypeError(f"expected {'the spec of ' * as_spec}a {kind.__name__}, but got {value!r}")
    return value


def converted(value: Any, kind: Any, as_spec: bool) -> Any:
    """`value` as a `kind`. With `as_spec`, specs stand in the places of tensors."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in UNIONS:
        for option in arguments:
            with contextlib.suppress(TypeError):
                return converted(value, option, as_spec)
        raise TypeError(f"expected a {kind}, but got {value!r}")
    if origin is tuple:
        return _converted_tuple(value, arguments, as_spec)
    if origin is collections.abc.Mapping:
        if not isinstance(value, collections.abc.Mapping):
            raise TypeError(f"expected a mapping, but got {value!r}")
        return dict(_converted_tuple(pair, arguments, as_spec) for pair in value.items())
    try:
        return _converted_leaf(value, kind, as_spec)
    except ValueError as error:
        raise TypeError(str(error)) from None
