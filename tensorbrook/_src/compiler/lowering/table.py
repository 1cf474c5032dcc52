"""Which ops the compiler takes, and the walk that lowers a graph of them."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from typing import Any, NamedTuple, TypeVar

from tensorbrook._src.compiler.builder import Builder
from tensorbrook._src.compiler.primitives import Extents, Program, View
from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.op import Attrs, bind_attrs, fits_in_memory
from tensorbrook._src.graph.graph import Graph, Node

F = TypeVar("F", bound=Callable[..., Any])


class Lowering(NamedTuple):
    # Takes a `NodeBuilder`, one view or list of views per input, and attributes by keyword.
    function: Callable[..., Any]
    # The inputs that must be known. They are passed as Python numbers and lists.
    constants: tuple[str, ...]
    # Says why it cannot take a node, or gives None.
    refuses: Callable[[Node], str | None] | None


_LOWERINGS: dict[str, Lowering] = {}


def lowers(
    *op_names: str,
    constants: tuple[str, ...] = (),
    refuses: Callable[[Node], str | None] | None = None,
) -> Callable[[F], F]:
    def register(function: F) -> F:
        _LOWERINGS.update(dict.fromkeys(op_names, Lowering(function, constants, refuses)))
        return function

    return register


class NodeBuilder(Builder):
    """A builder that knows the results of the node being lowered."""

    shapes: list[Any]
    dtype: DType
    attrs: Attrs

    @property
    def shape(self) -> Extents:
        return self.shapes[0]  # type: ignore[no-any-return]


def has_lowering(node: Node) -> bool:
    return node.type in _LOWERINGS


def is_compiled_dtype(dtype: DType) -> bool:
    return dtype.is_integer or dtype.is_bool or dtype is dtypes.float32 or dtype is dtypes.float64


def _constant_mask(node: Node) -> list[bool]:
    names = _LOWERINGS[node.type].constants if has_lowering(node) else node.definition.constants
    return [
        arg.name in names
        for arg in node.definition.signature.inputs
        for _ in range(arg.length(node.attrs))
    ]


def tensor_obstacle(node: Node) -> str | None:
    """Why a node's tensors rule out compiling it, whatever its op; None if they do not."""
    flags = _constant_mask(node) + [False] * len(node.outputs)
    for tensor, is_constant in zip((*node.inputs, *node.outputs), flags, strict=True):
        fact = tensor.fact
        shape, dtype = fact.shape, fact.dtype
        if dtype is dtypes.resource and fact.handle:
            shape, dtype = fact.handle
        if is_constant:
            if fact.value is None:
                return "an axis, shape or bound is known only at run time"
        elif not is_compiled_dtype(dtype):
            return f"{dtype.name} is not compiled"
        elif not shapes.is_static(shape):
            return "a shape is known only at run time"
        elif 0 in shape:
            return "a tensor is empty"
        elif not fits_in_memory(fact):
            return "a tensor is larger than memory"
    return None


def obstacle(node: Node) -> str | None:
    """Why a node cannot be lowered; None if it can."""
    if not has_lowering(node):
        return tensor_obstacle(node) or "the op has no lowering"
    refuses = _LOWERINGS[node.type].refuses
    return tensor_obstacle(node) or (refuses(node) if refuses else None)


def lower(graph: Graph, builder: NodeBuilder, steady: Collection[int] = ()) -> Program:
    """The primitives of a pure graph whose nodes have no `obstacle`.

    `steady` has the positions of the inputs that seldom change from run to run.
    """
    views: dict[int, View] = {}
    for position, tensor in enumerate(graph.inputs):
        shape: Any = tensor.fact.shape
        views[id(tensor)] = builder.input(position, tensor.dtype, shape, position in steady)

    def operand(tensor: Any, is_constant: bool = False) -> Any:
        if is_constant:
            return tensor.fact.value.tolist()
        if id(tensor) not in views:
            views[id(tensor)] = builder.constant(tensor.fact.value, tensor.dtype)
        return views[id(tensor)]

    for node in graph.nodes:
        if not node.inputs:
            continue
        builder.origin = re.sub(r"(_\d+)?(/.*)?$", "", node.name, count=1)
        builder.shapes = [output.fact.shape for output in node.outputs]
        builder.dtype, builder.attrs = node.outputs[0].dtype, node.attrs
        flat = list(map(operand, node.inputs, _constant_mask(node)))
        function = bind_attrs(_LOWERINGS[node.type].function, node.attrs)
        results = function(builder, *node.definition.signature.group(flat, node.attrs))
        results = [results] if isinstance(results, View) else results
        for output, view in zip(node.outputs, results, strict=True):
            assert (view.shape, view.dtype) == (output.fact.shape, output.dtype), node
            views[id(output)] = view
    return builder.finish([operand(output) for output in graph.outputs])
