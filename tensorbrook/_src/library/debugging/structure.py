"""Assertions on ranks, shapes and dtypes.

What is known to be wrong raises ValueError or TypeError at once. The rest is checked when the graph
runs, and raises InvalidArgumentError.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.sparse_tensor import SparseTensor
from tensorbrook._src.core.tensor import Tensor, dims, rank_of
from tensorbrook._src.library.debugging.assertions import Assert, already_holds
from tensorbrook._src.ops import building


def _prefix(message: Any) -> str:
    return f"{message}. " if isinstance(message, str) and message else ""


def _as_tensor(x: Any) -> Any:
    return x if isinstance(x, SparseTensor) else convert(x)


def _shape(x: Any) -> Tensor:
    return (
        building.cast(x.dense_shape, dtypes.int32) if isinstance(x, SparseTensor) else ops.Shape(x)
    )


def _expect(
    holds: Any, x: Any, demand: str, message: Any, data: Any = None, summarize: Any = None
) -> None:
    """`holds` is a bool if it is known now, and else a tensor."""
    if isinstance(holds, Tensor):
        notes = [] if message is None else [message]
        Assert(holds, data or [*notes, f"{demand}, but has shape", _shape(x)], summarize or -1)
    elif holds:
        already_holds()
    else:
        raise ValueError(f"{_prefix(message)}{demand}, but has shape {x.shape}.")


def _rank_argument(rank: Any) -> Any:
    tensor = convert(rank)
    if rank_of(tensor) not in (0, None):
        raise ValueError(f"A rank must be a scalar, but has shape {tensor.shape}.")
    return building.index_value(tensor)


def _check_rank(
    x: Any, compare: Callable[[Any, Any], Any], wording: str, ranks: Iterable[Any], message: Any
) -> None:
    x, wanted = _as_tensor(x), [_rank_argument(rank) for rank in ranks]
    actual = ops.Size(_shape(x)) if x.shape.rank is None else x.shape.rank
    holds = functools.reduce(operator.or_, (compare(actual, rank) for rank in wanted), False)
    _expect(holds, x, f"The tensor must have {wording} {' or '.join(map(str, wanted))}", message)


@api
def assert_rank(x: Any, rank: Any, message: Any = None, name: str | None = None) -> None:
    """Raises unless `x` has this rank."""
    _check_rank(x, operator.eq, "rank", [rank], message)


@api
def assert_rank_at_least(x: Any, rank: Any, message: Any = None, name: str | None = None) -> None:
    """Raises unless `x` has this rank or a higher one."""
    _check_rank(x, operator.ge, "rank at least", [rank], message)


@api
def assert_rank_in(x: Any, ranks: Any, message: Any = None, name: str | None = None) -> None:
    """Raises unless `x` has one of these ranks."""
    _check_rank(x, operator.eq, "rank", ranks, message)


@api
def assert_scalar(tensor: Any, message: Any = None, name: str | None = None) -> None:
    """Raises unless `tensor` is known to be a scalar."""
    tensor = convert(tensor)
    _expect(dims(tensor) == (), tensor, "The tensor must be a scalar", message)


def _parse_pattern(pattern: Any) -> tuple[list[Any], bool]:
    """The sizes, names and Nones of a pattern, and whether any axes may come before them."""
    try:
        symbols = list(pattern)
    except TypeError:
        raise ValueError(f"A shape must be given as an iterable, not as {pattern!r}.") from None
    is_ellipsis = [item is ... or (isinstance(item, str) and item == "*") for item in symbols]
    if any(is_ellipsis[1:]):
        raise ValueError(f"In {pattern!r}, `...` or '*' may only come first.")
    return [_parse_symbol(item) for item in symbols[sum(is_ellipsis) :]], any(is_ellipsis)


def _parse_symbol(symbol: Any) -> Any:
    if isinstance(symbol, str):
        return None if symbol == "." else int(symbol) if symbol.isdigit() else symbol
    return building.index_value(symbol) if isinstance(symbol, Tensor | np.integer) else symbol


@api
def assert_shapes(
    shapes: Any,
    data: Any = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> None:
    """Checks `(tensor, pattern)` pairs, such as `(x, ("N", 3))` and `(y, (..., "N"))`.

    In a pattern, a number is a size, None or "." is any size, and anything else is a name that
    stands for one size throughout. A scalar counts as a vector of length one.
    """
    named: dict[Any, Any] = {}
    for value, pattern in shapes.items() if isinstance(shapes, dict) else shapes:
        if pattern is None:
            continue
        x = _as_tensor(value)
        symbols, is_open = _parse_pattern(pattern)
        if not is_open:
            symbols = symbols or [1]
            assert_rank_in(x, [0, 1] if len(symbols) == 1 else [len(symbols)], message)
        elif len(symbols) > 1:
            assert_rank_at_least(x, len(symbols), message)
        for axis, symbol in enumerate(symbols, -len(symbols)):
            if symbol is None:
                continue
            actual = 1 if x.shape.rank == 0 else x.shape[axis]
            if actual is None:
                actual = building.joined([1], _shape(x))[axis]
            is_size = isinstance(symbol, int | Tensor)
            size = symbol if is_size else named.setdefault(symbol, actual)
            if size is not actual:
                known = "" if is_size or isinstance(size, Tensor) else f" = {size}"
                demand = f"Axis {axis} of a tensor like {pattern} must have size {symbol}{known}"
                _expect(actual == size, x, demand, message, data, summarize)


@api
def assert_type(tensor: Any, tf_type: Any, message: Any = None, name: str | None = None) -> None:
    """Raises TypeError unless `tensor` has this dtype."""
    found, wanted = _as_tensor(tensor).dtype, dtypes.as_dtype(tf_type)
    if found is not wanted:
        raise TypeError(f"{_prefix(message)}The tensor must be {wanted.name}, not {found.name}.")
    already_holds()


@api
def assert_integer(x: Any, message: Any = None, name: str | None = None) -> None:
    """Raises TypeError unless `x` has an integer dtype."""
    dtype = convert(x).dtype
    if not dtype.is_integer:
        raise TypeError(f"{_prefix(message)}The tensor must hold integers, not {dtype.name}.")
    already_holds()


def assert_same_float_dtype(tensors: Any = None, dtype: Any = None) -> DType:
    """The floating-point dtype that `tensors` and `dtype` share; float32 if there is none."""
    found = {tensor.dtype for tensor in tensors or () if tensor is not None}
    found |= set() if dtype is None else {dtypes.as_dtype(dtype)}
    if len(found) > 1 or not all(each.is_floating for each in found):
        raise ValueError(f"Expected one floating-point dtype, but got {sorted(found, key=int)}.")
    return found.pop() if found else dtypes.float32


def assert_proper_iterable(values: Any) -> None:
    """Raises TypeError unless `values` is a collection, which no tensor, array or string is."""
    if isinstance(values, Tensor | SparseTensor | np.ndarray | str | bytes) or not isinstance(
        values, Iterable
    ):
        raise TypeError(f"Expected a collection such as a list, not {type(values).__name__}.")


def is_numeric_tensor(tensor: Any) -> bool:
    """Whether this is a tensor of integers, floats or complex numbers."""
    return isinstance(tensor, Tensor) and tensor.dtype.is_numeric
