"""Rewrites of the ops on lists, optionals and TensorFlow 1's arrays into ops on their buffers.

Each declines what a buffer cannot say, such as elements of different shapes, and all that the op
itself would refuse. The op then gets a real list.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import HandleData
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.graph.graph import Node, SymbolicTensor
from tensorbrook._src.ops.building import int_vector
from tensorbrook._src.ops.lists import declared_contents, shape_argument
from tensorbrook._src.passes.control import buffers, rows
from tensorbrook._src.passes.control.buffers import Buffer, Dense, Form, Value, pack
from tensorbrook._src.passes.control.claims import claim
from tensorbrook._src.passes.control.rows import extents
from tensorbrook._src.passes.driver import Rewrite

_CANNOT_READ = "Cannot read element {index} of a list of {length} elements"
_CANNOT_SET = "Cannot set element {index} of a list of {length} elements"


class _DeclinedError(Exception):
    pass


def _require(condition: object) -> None:
    if not condition:
        raise _DeclinedError


def _known(tensor: Tensor) -> Any:
    value = static_value(tensor)
    _require(value is not None)
    return value


def _unpacked(tensor: Tensor) -> Value:
    value = buffers.unpack(tensor)
    if value is None:
        raise _DeclinedError
    return value


class _List:
    """A buffer, which the methods change into the list that an op gives."""

    def __init__(self, form: Buffer, length: Tensor, contents: Sequence[Tensor] = ()) -> None:
        self.form, self.length, self.rows = form, length, list(contents)

    @classmethod
    def of(cls, tensor: Tensor, dtype: DType | None = None, is_optional: bool = False) -> _List:
        form, (length, *contents) = _unpacked(tensor)
        if not isinstance(form, Buffer) or (form.declared is None) != is_optional:
            raise _DeclinedError
        _require(dtype is None or (form.declared and form.declared.dtype is dtype))
        return cls(form, length, contents)

    @classmethod
    def unset(cls, declared: HandleData, length: int, **traits: Any) -> _List:
        _require(length >= 0)
        _require(declared.dtype is dtypes.variant or buffers.is_buffered_dtype(declared.dtype))
        form = Buffer(declared, max(length, 1), has_gaps=length > 0, **traits)
        return cls(form, int_vector(length))

    def packed(self) -> Tensor:
        return pack(Value(self.form, [self.length, *self.rows]))

    def widen(self, other: Buffer) -> None:
        form: Any = buffers.joined(self.form, other)
        _require(form)
        value = buffers.widened(Value(self.form, [self.length, *self.rows]), form)
        self.form, self.rows = form, value.components[1:]

    def admit(self, parts: Sequence[Form]) -> None:
        for part in parts:
            if isinstance(part, Dense):
                _require(buffers.is_buffered_dtype(part.dtype) and 0 not in part.shape)
                declared = self.form.declared
                _require(declared is None or shapes.compatible(declared.shape, part.shape))
        self.widen(self.form._replace(parts=tuple(parts)))

    def grow(self, length: Tensor) -> None:
        known = static_value(length)
        if known is not None and known > self.form.capacity:
            self.widen(self.form._replace(capacity=max(int(known), 2 * self.form.capacity)))
        _require(claim(length <= self.form.capacity))
        if self.form.limit >= 0:
            _require(claim(length <= self.form.limit))
        self.length = length

    def dense_rows(self, element_shape: Shape) -> Tensor:
        """The rows of a list of tensors, of whose shape the op knows `element_shape`."""
        assert self.form.declared is not None
        declared, dtype = self.form.declared
        if self.form.parts is None:
            _require(shapes.compatible(element_shape, declared))
            shape: Any = shapes.merge(element_shape, declared)
            _require(shapes.is_static(shape))
            self.admit([Dense(shape, dtype)])
        _require(dtype is not dtypes.variant)
        _require(shapes.compatible(element_shape, extents(self.rows[0])[1:]))
        return self.rows[0]

    def element(self, index: Tensor, message: str = _CANNOT_READ) -> list[Tensor]:
        _require(self.form.parts)
        index, found = rows.checked(index, self.length, message), []
        for each in self.rows:
            # A shape that was kept, or the number of steps of an inner loop, must stay a constant.
            is_count = self.form.is_history and each.dtype.is_integer and len(extents(each)) <= 2
            row = rows.common_row(each) if is_count else None
            found.append(ops.GatherV2(each, index, 0) if row is None else row)
        return [pack(value) for value in buffers.split(self.form.parts or (), found)]

    def read(self, index: Tensor, result: Tensor, message: str = _CANNOT_READ) -> Tensor:
        if result.dtype is not dtypes.variant:
            self.dense_rows(result._dims)
        return self.element(index, message)[0]

    def store(self, index: Tensor, item: Tensor) -> None:
        value = _unpacked(item)
        self.admit([value.form])
        assert self.form.parts is not None
        pairs = zip(self.rows, buffers.widened(value, self.form.parts[0]).components, strict=True)
        self.rows = [rows.with_row(each, index, row) for each, row in pairs]

    def write(self, index: Tensor, item: Tensor, may_grow: bool) -> None:
        _require(index._dims == ())
        if may_grow:
            _require(not self.form.has_shrunk)
            self.form = self.form._replace(has_gaps=True, is_history=False)
            self.grow(ops.Maximum(self.length, index + 1))
        self.store(rows.checked(index, self.length, _CANNOT_SET), item)

    def scatter(self, indices: Tensor, tensor: Tensor, may_grow: bool) -> None:
        picks, length = _known(indices).tolist(), int(_known(self.length))
        _require(picks and len(set(picks)) == len(picks) and min(picks) >= 0)
        _require(shapes.is_static(tensor._dims) and not self.form.has_shrunk)
        _require(may_grow or max(picks) < length)
        length = max(length, max(picks) + 1)
        self.admit([Dense(extents(tensor)[1:], tensor.dtype)])
        self.length = int_vector(length)
        self.form = self.form._replace(has_gaps=len(picks) < length, is_history=False)
        if picks == list(range(length)):
            self.form, self.rows = self.form._replace(capacity=length), [tensor]
        else:
            self.widen(self.form._replace(capacity=length))
            places = int_vector([[pick] for pick in picks])
            self.rows = [ops.TensorScatterUpdate(self.rows[0], places, tensor)]

    def stacked(self, element_shape: Shape) -> Tensor:
        contents, length = self.dense_rows(element_shape), static_value(self.length)
        if length is None:
            return contents[: self.length]
        _require(length > 0)
        return rows.sliced(contents, 0, 0, int(length))

    def gathered(self, indices: Tensor, result: Tensor) -> Tensor:
        _require(shapes.is_static(indices._dims) and 0 not in extents(indices))
        contents = self.dense_rows(result._dims and result._dims[1:])
        return rows.rows_at(contents, rows.checked(indices, self.length, _CANNOT_READ))


LIST_REWRITES: list[Rewrite] = []
# Right only if, in the end, no array's handle or flow is left in the graph.
ARRAY_REWRITES: list[Rewrite] = []


def _rewrites(*roots: str, among: list[Rewrite] = LIST_REWRITES) -> Callable[[Any], Any]:
    """Registers a function of a node and its inputs, which gives one tensor or a list."""

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        def attempt(node: Node) -> Any:
            try:
                result = function(node, *node.inputs)
            except _DeclinedError:
                return None
            return result if isinstance(result, list) else [result]

        among.append(Rewrite(attempt, roots))
        return function

    return register


def _declared(node: Node, element_shape: Tensor) -> HandleData:
    return declared_contents(_known(element_shape), node.attrs["element_dtype"])


def _list(node: Node) -> _List:
    return _List.of(node.inputs[0], node.attrs.get("element_dtype"))


@_rewrites("EmptyTensorList")
def _empty(node: Node, shape: Tensor, limit: Tensor) -> Tensor:
    traits = {"limit": int(_known(limit)), "is_history": True}
    return _List.unset(_declared(node, shape), 0, **traits).packed()


@_rewrites("TensorListReserve")
def _reserve(node: Node, shape: Tensor, length: Tensor) -> Tensor:
    return _List.unset(_declared(node, shape), int(_known(length))).packed()


@_rewrites("TensorListFromTensor")
def _from_tensor(node: Node, tensor: Tensor, shape: Tensor) -> Tensor:
    _require(shapes.is_static(tensor._dims))
    return _scatter(node, tensor, int_vector(range(extents(tensor)[0])), shape)  # type: ignore[no-any-return]


@_rewrites("TensorListScatter", "TensorListScatterV2")
def _scatter(node: Node, tensor: Tensor, indices: Tensor, shape: Tensor, *count: Tensor) -> Tensor:
    length = int(_known(*count)) if count else -1
    items = _List.unset(_declared(node, shape), 0 if length == -1 else length)
    items.scatter(indices, tensor, may_grow=length == -1)
    return items.packed()


@_rewrites("TensorListScatterIntoExistingList")
def _scatter_into(node: Node, _: Tensor, tensor: Tensor, indices: Tensor) -> Tensor:
    items = _list(node)
    items.scatter(indices, tensor, may_grow=True)
    return items.packed()


_rewrites("TensorListLength")(lambda node, _: _list(node).length)
_rewrites("TensorListGetItem")(lambda node, _, i, shape: _list(node).read(i, node.outputs[0]))
_rewrites("TensorListGather")(lambda node, _, i, shape: _list(node).gathered(i, node.outputs[0]))


@_rewrites("TensorListElementShape")
def _element_shape(node: Node, _: Tensor) -> Tensor:
    declared: Any = _list(node).form.declared
    return ops.Cast(shape_argument(declared.shape), DstT=node.attrs["shape_type"])


@_rewrites("TensorListSetItem")
def _set(node: Node, _: Tensor, index: Tensor, item: Tensor) -> Tensor:
    items = _list(node)
    items.write(index, item, node.attrs["resize_if_index_out_of_bounds"])
    return items.packed()


@_rewrites("TensorListPushBack")
def _push(node: Node, _: Tensor, item: Tensor) -> Tensor:
    items = _list(node)
    index = items.length
    items.grow(index + 1)
    items.store(index, item)
    return items.packed()


@_rewrites("TensorListPopBack")
def _pop(node: Node, _: Tensor, shape: Tensor) -> list[Tensor]:
    items = _list(node)
    index = items.length - 1
    last = items.read(index, node.outputs[1], "Cannot pop from an empty list")
    items.form, items.length = items.form._replace(has_shrunk=True), index
    return [items.packed(), last]


@_rewrites("TensorListResize")
def _shrink(node: Node, _: Tensor, length: Tensor) -> Tensor:
    items = _list(node)
    _require(length._dims == ())
    if length is not items.length:
        _require(claim((length >= 0) & (length <= items.length)))
        items.form, items.length = items.form._replace(has_shrunk=True), length
    return items.packed()


@_rewrites("TensorListStack")
def _stack(node: Node, _: Tensor, shape: Tensor) -> Tensor:
    items, (result,) = _list(node), node.outputs
    if (count := node.attrs["num_elements"]) != -1:
        _require(claim(ops.Equal(items.length, count)))
        items.length = int_vector(count)
    return items.stacked(result._dims and result._dims[1:])


@_rewrites("TensorListConcat", "TensorListConcatV2")
def _concat(node: Node, source: SymbolicTensor, *others: Tensor) -> list[Tensor]:
    # The gradient of a loop ends its lists of sparse rows with an element that has none.
    push = rows.producer(source, "TensorListPushBack")
    ends_empty = push is not None and (push.inputs[1]._dims or (None,))[0] == 0
    items = _List.of(push.inputs[0] if push and ends_empty else source, node.attrs["element_dtype"])
    _require(items.form.parts)
    stacked = items.stacked(node.outputs[0]._dims)
    _require(shapes.is_static(stacked._dims))
    count, each, *rest = extents(stacked)
    lengths = int_vector([each] * count + [0] * ends_empty, dtypes.int64)
    return [rows.reshaped(stacked, (count * each, *rest)), lengths]


def _zeros_like(value: Value) -> list[Tensor]:
    form, (first, *rest) = value
    if isinstance(form, Dense):
        return [rows.zeros(extents(first), first.dtype)]
    return [
        first,
        *(t for part in buffers.split(form.parts or (), rest) for t in _zeros_like(part)),
    ]


@_rewrites("ZerosLike")
def _zeros(node: Node, x: Tensor) -> Tensor:
    _require(x.dtype is dtypes.variant)
    value = _unpacked(x)
    assert isinstance(value.form, Buffer)
    return pack(Value(value.form._replace(has_gaps=True, limit=-1), _zeros_like(value)))


def _add(a: Value, b: Value) -> list[Tensor]:
    """Of one form. An element that one of them has not set has length 0 there."""
    (first, *rest), (second, *others) = a.components, b.components
    if isinstance(a.form, Dense):
        _require(first.dtype.is_floating or rows.is_zeros(first) or rows.is_zeros(second))
        return [
            second if rows.is_zeros(first) else first if rows.is_zeros(second) else first + second
        ]
    pairs = zip(*(buffers.split(a.form.parts or (), each) for each in (rest, others)), strict=True)
    length = first if first is second else ops.Maximum(first, second)
    return [length, *(tensor for pair in pairs for tensor in _add(*pair))]


@_rewrites("AddN")
def _add_all(node: Node, *inputs: Tensor) -> Tensor:
    _require(inputs[0].dtype is dtypes.variant)
    total, *terms = map(_unpacked, inputs)
    for term in terms:
        first, second = total.form, term.form
        assert isinstance(first, Buffer) and isinstance(second, Buffer)
        if first.declared and second.declared:
            _require(first.declared.dtype is second.declared.dtype)
            if total.components[0] is not term.components[0]:
                _require(claim(ops.Equal(total.components[0], term.components[0])))
            second = second._replace(declared=first.declared, limit=first.limit)
        form: Any = buffers.joined(first, second)
        _require(form)
        total = Value(form, _add(buffers.widened(total, form), buffers.widened(term, form)))
    return pack(total)


_rewrites("OptionalNone")(lambda node: _List(Buffer(None), int_vector(0)).packed())
_rewrites("OptionalHasValue")(lambda node, x: _List.of(x, is_optional=True).length > 0)


@_rewrites("OptionalFromValue")
def _optional(node: Node, *components: Tensor) -> Tensor:
    values = list(map(_unpacked, components))
    contents = [rows.reshaped(t, (1, *extents(t))) for value in values for t in value.components]
    _require(all(buffers.is_buffered_dtype(t.dtype) for t in contents))
    form = Buffer(None, parts=tuple(value.form for value in values))
    return _List(form, int_vector(1), contents).packed()


@_rewrites("OptionalGetValue")
def _optional_value(node: Node, optional: Tensor) -> list[Tensor]:
    items = _List.of(optional, is_optional=True)
    values = items.element(int_vector(0), "The optional has no value")
    _require([t.dtype for t in values] == [t.dtype for t in node.outputs])
    _require(all(map(shapes.compatible, *([t._dims for t in ts] for ts in (values, node.outputs)))))
    return values


@_rewrites("TensorArrayV3", among=ARRAY_REWRITES)
def _array(node: Node, size: Tensor) -> list[Tensor]:
    _require(not node.attrs["dynamic_size"])
    declared = HandleData(node.attrs["element_shape"], node.attrs["dtype"])
    items = _List.unset(declared, int(_known(size)), dtype=dtypes.float32)
    return [node.outputs[0], items.packed()]


@_rewrites("TensorArrayWriteV3", "TensorArrayScatterV3", among=ARRAY_REWRITES)
def _array_write(node: Node, handle: Tensor, index: Tensor, value: Tensor, flow: Tensor) -> Tensor:
    items = _List.of(flow, value.dtype)
    (items.write if node.type == "TensorArrayWriteV3" else items.scatter)(index, value, False)
    buffers.supersede(flow)
    return items.packed()


@_rewrites("TensorArrayReadV3", "TensorArrayGatherV3", among=ARRAY_REWRITES)
def _array_read(node: Node, handle: Tensor, index: Tensor, flow: Tensor) -> Tensor:
    items = _List.of(flow, node.attrs["dtype"])
    read = items.read if node.type == "TensorArrayReadV3" else items.gathered
    return read(index, node.outputs[0])


_rewrites("TensorArraySizeV3", among=ARRAY_REWRITES)(lambda node, _, flow: _List.of(flow).length)
_rewrites("TensorArrayCloseV3", among=ARRAY_REWRITES)(lambda node, handle: [])
