"""Python's builtins for tensors that have no value yet."""

from __future__ import annotations

import builtins
import functools
from collections.abc import Callable
from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import convert, convert_together
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, rank_of, static_value
from tensorbrook._src.graph.graph import current_graph
from tensorbrook._src.ops import building
from tensorbrook._src.state.tensor_array import TensorArray
from tensorbrook._src.tracing.autograph.branches import is_traced
from tensorbrook._src.tracing.autograph.cursors import Counter, Zipped, cursor_for


def _len(value: Any, /) -> Any:
    if isinstance(value, TensorArray):
        return value.size()
    if not is_traced(value):
        return len(value)
    if value.dtype is dtypes.variant:
        return ops.TensorListLength(value)
    if value.shape.rank == 0:
        raise ValueError(f"len() needs a tensor of rank 1 or more, but got {value!r}.")
    known = value.shape[0]
    return ops.Shape(value)[0] if known is None else known


def _number(builtin: type, dtype: DType) -> Callable[..., Any]:
    def overload(*args: Any, **kwargs: Any) -> Any:
        if not args or not is_traced(args[0]):
            return builtin(*args, **kwargs)
        if [*args[1:], *kwargs.values()] not in ([], [10]):
            raise NotImplementedError("int() of a tensor supports only base 10.")
        tensor = convert(args[0])
        if tensor.dtype is dtypes.string:
            return ops.StringToNumber(tensor, out_type=dtype)
        return building.cast(tensor, dtype)

    return overload


def _extreme(builtin: Callable[..., Any], pairwise: str, reduction: str) -> Callable[..., Any]:
    def overload(*args: Any, **kwargs: Any) -> Any:
        values = args[0] if len(args) == 1 and isinstance(args[0], list | tuple) else args
        if not any(map(is_traced, values)):
            return builtin(*args, **kwargs)
        if kwargs.get("key") is not None:
            return builtin(*args, **kwargs)  # The keys may well be Python values.
        tensors = convert_together(*values)
        if values is args and len(args) == 1:
            if rank_of(tensors[0]) not in (None, 1):
                raise ValueError(f"{builtin.__name__}() of one tensor needs a vector: {args[0]!r}.")
            return getattr(ops, reduction)(tensors[0], 0)
        if any(rank_of(tensor) for tensor in tensors):
            raise ValueError(f"{builtin.__name__}() needs scalars. Use tf.{pairwise.lower()}.")
        return functools.reduce(getattr(ops, pairwise), tensors)

    return overload


def _truth_of_rows(builtin: Callable[..., Any], reduction: str) -> Callable[..., Any]:
    def overload(iterable: Any, /) -> Any:
        if is_traced(iterable):
            return getattr(ops, reduction)(building.cast(convert(iterable), dtypes.bool), 0)
        if isinstance(iterable, list | tuple) and any(map(is_traced, iterable)):
            flags = [ops.ToBool(x) if is_traced(x) else convert(bool(x)) for x in iterable]
            return getattr(ops, reduction)(ops.Pack(flags), 0)
        return builtin(iterable)

    return overload


def _range(*args: Any) -> Any:
    if not any(map(is_traced, args)) or len(args) > 3:
        return range(*args)
    bounds = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
    dtype = max((arg.dtype for arg in args if is_traced(arg)), key=lambda each: each.size)
    start, stop, step = (building.cast(convert(bound, hint=dtype), dtype) for bound in bounds)
    # Unlike tf.range, Python's is empty when the stop lies behind the start.
    known = static_value(step)
    if known is None:
        stop = ops.SelectV2(step > 0, ops.Maximum(start, stop), ops.Minimum(start, stop))
    else:
        stop = (ops.Maximum if known > 0 else ops.Minimum)(start, stop)
    return ops.Range(start, stop, step)


def _needs_cursor(iterable: Any) -> bool:
    """Python can unroll a tensor of known length, which also gives Python numbers as indices."""
    if is_traced(iterable):
        return iterable.shape.rank != 0 and (iterable.shape[0] is None or _is_range(iterable))
    has_cursor = cursor_for.dispatch(type(iterable)) is not cursor_for.dispatch(object)
    return has_cursor and current_graph() is not None


def _is_range(tensor: Any) -> bool:
    return getattr(getattr(tensor, "op", None), "definition", None) is ops.Range


def _enumerate(iterable: Any, start: Any = 0) -> Any:
    if _needs_cursor(iterable) or is_traced(start):
        return Zipped(Counter(start), iterable)
    return enumerate(iterable, start)


def _zip(*iterables: Any, strict: bool = False) -> Any:
    if not strict and any(map(_needs_cursor, iterables)):
        return Zipped(*iterables)
    return zip(*iterables, strict=strict)


def _sorted(iterable: Any, /, *, key: Any = None, reverse: bool = False) -> Any:
    if not is_traced(iterable):
        return sorted(iterable, key=key, reverse=reverse)
    tensor = convert(iterable)
    if rank_of(tensor) not in (None, 1):
        raise ValueError(f"sorted() needs a vector, but got {tensor!r}. Use tf.sort.")
    keys: Tensor = tensor if key is None else key(tensor)
    # TopK puts the earlier of two equals first, so both directions are stable.
    keys = keys if reverse else ops.ReverseV2(keys, [0])
    order = ops.TopKV2.many(keys, ops.Size(keys))[1]
    if not reverse:
        order = ops.Size(keys) - 1 - ops.ReverseV2(order, [0])
    return ops.GatherV2(tensor, order, 0)


def print_when_run(*values: Any, **options: Any) -> None:
    """`print`, each time that the graph runs and with the values of its tensors."""
    traced = {i: convert(value) for i, value in enumerate(values) if is_traced(value)}
    if current_graph() is None:
        print(*values, **options)
        return

    def run(tensors: list[Tensor]) -> list[Tensor]:
        known = dict(zip(traced, (tensor.numpy() for tensor in tensors), strict=True))
        items = (known.get(i, value) for i, value in enumerate(values))
        print(*(item.decode() if isinstance(item, bytes) else item for item in items), **options)
        return []

    ops.PyFunc.many(list(traced.values()), token="print", Tout=(), _function=run)


def _or_own(name: str, overload: Callable[..., Any]) -> Callable[..., Any]:
    """First asks the iterable, which a dataset or its iterator answers with `_traced_builtin`."""
    position = int(name in ("map", "filter"))

    def choose(*args: Any, **kwargs: Any) -> Any:
        own = getattr(type(args[position]), "_traced_builtin", None) if args[position:] else None
        if own is not None and current_graph() is not None:
            others = *args[:position], *args[position + 1 :], *kwargs.values()
            if (result := own(args[position], name, *others)) is not NotImplemented:
                return result
        return overload(*args, **kwargs)

    return choose


_ON_ITERABLES: dict[str, Callable[..., Any]] = {
    "len": _len,
    "any": _truth_of_rows(any, "Any"),
    "all": _truth_of_rows(all, "All"),
    "enumerate": _enumerate,
    "zip": _zip,
    "map": map,
    "filter": filter,
    "next": next,
}

# By the id of the builtin. `abs`, `sum` and `pow` work on tensors as they are.
OVERLOADS: dict[int, Any] = {
    id(builtins.int): _number(int, dtypes.int32),
    id(builtins.float): _number(float, dtypes.float32),
    id(builtins.min): _extreme(min, "Minimum", "Min"),
    id(builtins.max): _extreme(max, "Maximum", "Max"),
    id(builtins.range): _range,
    id(builtins.sorted): _sorted,
}
OVERLOADS |= {id(getattr(builtins, n)): _or_own(n, each) for n, each in _ON_ITERABLES.items()}
