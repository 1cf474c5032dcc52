"""A list or an optional as dense tensors: its length, and rows with room for all its elements.

Such a variant is the output of a `PACKED` node, which rewrites look through. The node stays, and
makes the real list, only where something else takes it.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.core import dispatch, dtypes, shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact, HandleData
from tensorbrook._src.core.op import Op
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.graph import Node
from tensorbrook._src.ops.building import int_vector
from tensorbrook._src.ops.list_values import TensorList
from tensorbrook._src.ops.optionals import OptionalValue
from tensorbrook._src.passes.control.rows import Extents, extents, is_zeros, producer, zeros
from tensorbrook._src.passes.driver import rewrite


class Dense(NamedTuple):
    shape: Extents
    dtype: DType


class Buffer(NamedTuple):
    """The form of a list. An optional is a list of at most one element, of several parts."""

    declared: HandleData | None  # None for an optional.
    capacity: int = 1
    # The forms of an element's parts; None until one has been written.
    parts: tuple[Form, ...] | None = None
    # The most elements that it may hold; -1 if there is no limit.
    limit: int = -1
    # Whether some elements may be unset. Their rows are zeros.
    has_gaps: bool = False
    # Whether the rows past its length may be other than zeros.
    has_shrunk: bool = False
    # Whether it was made empty, as the lists are in which gradients keep values.
    is_history: bool = False
    # Float32 for the `flow` of TensorFlow 1's mutable array.
    dtype: DType = dtypes.variant


Form = Dense | Buffer


class Value(NamedTuple):
    """A tensor as dense components: itself, or a list's length and then its rows."""

    form: Form
    components: list[Tensor]


def leaves(form: Form) -> list[Dense]:
    """The forms of a value's components."""
    if isinstance(form, Dense):
        return [form]
    rows = (leaf for part in form.parts or () for leaf in leaves(part))
    return [Dense((), dtypes.int32), *(Dense((form.capacity, *s), dtype) for s, dtype in rows)]


def holds_versions(form: Form) -> bool:
    """Whether its elements, or theirs, are lists that may be one list at different times."""
    inner = (
        [] if isinstance(form, Dense) else [p for p in form.parts or () if isinstance(p, Buffer)]
    )
    return any((part.declared and not part.is_history) or holds_versions(part) for part in inner)


def split(parts: Sequence[Form], components: Sequence[Any]) -> list[Value]:
    rest = iter(components)
    return [Value(part, list(itertools.islice(rest, len(leaves(part))))) for part in parts]


def _as_python(form: Form, arrays: Sequence[Any]) -> Any:
    if isinstance(form, Dense):
        return arrays[0]
    length, parts = int(arrays[0]), form.parts or ()

    def element(index: int) -> list[Any]:
        values = split(parts, [rows[index, ...] for rows in arrays[1:]])
        return [_as_python(*value) for value in values]

    if form.declared is None:
        types = tuple(part.dtype for part in parts)
        return OptionalValue(element(0), types) if length else OptionalValue()
    empty = TensorList(form.declared, length, form.limit)
    if not parts:
        return empty
    if isinstance(parts[0], Buffer):
        return empty.updated({index: element(index)[0] for index in range(length)}, length)
    rows = {index: arrays[1][index, ...] for index in range(length)}
    full = empty.updated(rows, length)
    if not form.has_gaps or shapes.is_static(form.declared.shape):
        return full
    # An unset element may yet take another shape, so zeros go back to being unset.
    return full.zeros_like().updated({i: row for i, row in rows.items() if row.any()}, length)


def _unpacked_arrays(components: list[Array], *, form: Buffer) -> Any:
    pairs = zip(components, leaves(form), strict=True)
    return _as_python(form, [np.broadcast_to(array, leaf.shape) for array, leaf in pairs])


# A component may have a shape that broadcasts to the one that the form gives it.
PACKED = Op(
    "_Packed",
    "components: T -> output: dtype",
    "T: list(type) >= 1; dtype: type; form: tensor",
    shape=lambda components, *, form: Fact((), handle=form.declared),
    kernel=_unpacked_arrays,
)


def is_buffered_dtype(dtype: DType) -> bool:
    return dtype.is_integer or dtype.is_bool or dtype in (dtypes.float32, dtypes.float64)


def is_plain(*tensors: Tensor) -> bool:
    """Whether they are such as buffers are made of."""
    return all(
        is_buffered_dtype(t.dtype) and shapes.is_static(t._dims) and 0 not in extents(t)
        for t in tensors
    )


def pack(value: Value) -> Tensor:
    form, components = value
    if isinstance(form, Dense):
        return components[0]
    attrs = {"T": tuple(t.dtype for t in components), "dtype": form.dtype, "form": form}
    return dispatch.apply(PACKED, components, attrs)[0]


def unpack(tensor: Any) -> Value | None:
    """None unless it is a packed list, or a tensor of static shape."""
    node = producer(tensor, PACKED.name)
    if node is None:
        is_dense = tensor.dtype is not dtypes.variant and shapes.is_static(tensor._dims)
        return Value(Dense(extents(tensor), tensor.dtype), [tensor]) if is_dense else None
    if "_superseded" in node.attrs:
        return None
    form = node.attrs["form"]
    components = [
        part if extents(part) == shape else ops.BroadcastTo(part, int_vector(shape))
        for part, (shape, _) in zip(node.inputs, leaves(form), strict=True)
    ]
    return Value(form, components)


def supersede(tensor: Any) -> None:
    """Notes that a mutable array has changed since `tensor` stood for it."""
    node = producer(tensor, PACKED.name)
    if node and tensor.dtype is not dtypes.variant:
        node.attrs = {**node.attrs, "_superseded": True}


@rewrite(PACKED.name)
def leave_rows_repeated(node: Node) -> Sequence[Tensor] | None:
    """A real list can hold one array many times, so a repeated row is not written out."""
    sources = [
        t.op.inputs[t.op.type == "Fill"] if producer(t, "Fill", "BroadcastTo") else t
        for t in node.inputs
    ]
    if all(source is t for source, t in zip(sources, node.inputs, strict=True)):
        return None
    return [pack(Value(node.attrs["form"], list(sources)))]


def joined(a: Form, b: Form) -> Form | None:
    """The form that can hold the values of both, if there is one."""
    if isinstance(a, Dense) or isinstance(b, Dense):
        return a if a == b else None
    if (a.declared, a.limit, a.dtype) != (b.declared, b.limit, b.dtype):
        return None
    parts: Any = a.parts or b.parts
    if a.parts and b.parts:
        parts = tuple(map(joined, a.parts, b.parts))
        if len(a.parts) != len(b.parts) or None in parts:
            return None
    return a._replace(
        capacity=max(a.capacity, b.capacity),
        parts=parts,
        has_gaps=a.has_gaps or b.has_gaps,
        has_shrunk=a.has_shrunk or b.has_shrunk,
        is_history=a.is_history and b.is_history,
    )


def widened(value: Value, form: Form) -> Value:
    """The same value in a form that its own has been `joined` into."""
    return Value(form, list(_widened(value, form, ())))


def _widened(value: Value, form: Any, leading: Extents) -> Iterator[Tensor]:
    old, (first, *rows) = value
    yield first
    if isinstance(old, Dense):
        return
    if old.parts is None:
        yield from (zeros((*leading, *shape), dtype) for shape, dtype in leaves(form)[1:])
        return
    for part, wider in zip(split(old.parts, rows), form.parts, strict=True):
        for tensor in _widened(part, wider, (*leading, old.capacity)):
            yield _padded(tensor, len(leading), form.capacity)


def _padded(rows: Tensor, axis: int, capacity: int) -> Tensor:
    shape = list(extents(rows))
    missing, shape[axis] = capacity - shape[axis], capacity
    if not missing:
        return rows
    if is_zeros(rows):
        return zeros(shape, rows.dtype)
    return ops.Pad(rows, int_vector([[0, missing * (a == axis)] for a in range(len(shape))]))
