"""Compiled programs in the cache, so that a new process skips the passes and the planning.

A program is pickled, which is as safe as the machine code beside it: the cache reads only what no
other user could have written. It refers to the source graph's constants, functions and states by
position, and holds none of them.
"""

from __future__ import annotations

import contextlib
import importlib
import io
import pickle
import sys
import types
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tensorbrook._src.core import context, registry
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact, HandleData
from tensorbrook._src.core.op import Effect, Op
from tensorbrook._src.graph.fingerprint import Fingerprint
from tensorbrook._src.graph.graph import Graph, Node, SymbolicTensor
from tensorbrook._src.runtime import code_cache

if TYPE_CHECKING:
    from tensorbrook._src.runtime.compiled import Program

# In elements. Where a graph has a larger constant, a larger folded value may be made of weights.
_LARGEST_FOLDED = 4096
_MOST_ARRAY_BYTES = 16 << 20
_OUR_MODULES = tuple(f"tensorbrook._src.{layer}." for layer in ("passes", "compiler", "runtime"))
_PLAIN_DATA = DType, Effect, Fact, HandleData, np.dtype, np.generic, range, slice, complex
_NAMED = type, types.FunctionType, types.BuiltinFunctionType


def _graph_from(
    name: str, nodes: Sequence[Any], inputs: Sequence[int], outputs: Sequence[int]
) -> Graph:
    graph, tensors = Graph(name), list[SymbolicTensor]()
    for op, operands, attrs, facts, node_name, graph.location, effect in nodes:
        node = Node(graph, op, [tensors[n] for n in operands], attrs, facts, node_name)
        node.effect = effect
        graph.nodes.append(node)
        tensors += node.outputs
    graph.location = None
    graph.arguments, graph.outputs = ([tensors[n] for n in ends] for ends in (inputs, outputs))
    return graph


def _node_at(graph: Graph, position: int) -> Node:
    return graph.nodes[position]


def _output_of(node: Node, position: int) -> SymbolicTensor:
    return node.outputs[position]


def _member(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)


def _view_of(constant: Array, offset: int, shape: Any, strides: Any, dtype: Any) -> Array:
    return np.ndarray(shape, dtype, np.ascontiguousarray(constant), offset, strides)


def _root(array: Array) -> int:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return id(array)


class _Writer(pickle.Pickler):
    """Raises PicklingError for whatever might be different in another process."""

    def __init__(self, file: io.BytesIO, source: Fingerprint) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._held = {id(each): position for position, each in enumerate(source.held)}
        self._positions: dict[Node, int] = {}
        self._large: dict[int, list[Array]] = {}
        for constant in source.constants:
            if constant.size > _LARGEST_FOLDED:
                self._large.setdefault(_root(constant), []).append(constant)
        self._bytes_left = _MOST_ARRAY_BYTES

    def persistent_id(self, obj: Any) -> int | None:
        return self._held.get(id(obj))

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, Graph):
            return _graph_from, self._flattened(obj)
        if isinstance(obj, Node):
            return _node_at, (obj.graph, self._positions[obj])
        if isinstance(obj, SymbolicTensor):
            return _output_of, (obj.op, obj.value_index)
        if isinstance(obj, Op):
            return _reduce_op(obj)
        if isinstance(obj, np.ndarray):
            return self._reduce_array(obj)
        if isinstance(obj, _PLAIN_DATA + _NAMED) or type(obj).__module__.startswith(_OUR_MODULES):
            return NotImplemented
        raise pickle.PicklingError(type(obj).__name__)

    def _flattened(self, graph: Graph) -> tuple[Any, ...]:
        """With numbers for edges, since following them would exceed the depth of recursion."""
        numbers: dict[int, int] = {}
        nodes = []
        for position, node in enumerate(graph.nodes):
            self._positions[node] = position
            operands = [numbers[id(tensor)] for tensor in node.inputs]
            attrs = {name: value for name, value in node.attrs.items() if name != "_gradient"}
            facts = [tensor.fact for tensor in node.outputs]
            nodes.append(
                (node.definition, operands, attrs, facts, node.name, node.location, node.effect)
            )
            for tensor in node.outputs:
                numbers[id(tensor)] = len(numbers)
        ends = ([numbers[id(t)] for t in each] for each in (graph.inputs, graph.outputs))
        return graph.name, nodes, *ends

    def _reduce_array(self, array: Array) -> Any:
        for constant in self._large.get(_root(array), ()):
            if constant.flags.c_contiguous and not constant.dtype.hasobject:
                start, (low, high) = constant.ctypes.data, np.lib.array_utils.byte_bounds(array)
                if start <= low and high <= start + constant.nbytes:
                    offset = array.ctypes.data - start
                    return _view_of, (constant, offset, array.shape, array.strides, array.dtype)
        self._bytes_left -= array.nbytes
        if self._bytes_left < 0 or (self._large and array.size > _LARGEST_FOLDED):
            raise pickle.PicklingError("a large value")
        return array.__reduce__()


def _reduce_op(op: Op) -> Any:
    if registry.OPS.entries.get(op.name) is op:
        return registry.find_without_loading_plugins, (op.name,)
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith(_OUR_MODULES):
            for name, value in vars(module).items():
                if value is op:
                    return _member, (module_name, name)
    raise pickle.PicklingError(op.name)


class _Reader(pickle.Unpickler):
    def __init__(self, content: bytes, source: Fingerprint) -> None:
        super().__init__(io.BytesIO(content))
        self._held = source.held

    def persistent_load(self, position: int) -> Any:
        return self._held[position]


def read(key: str, source: Fingerprint) -> Program | None:
    content = code_cache.read(key)
    if content is not None:
        with contextlib.suppress(Exception), context.scoped(handler=None):
            return _Reader(content, source).load()  # type: ignore[no-any-return]
    return None


def write(key: str, source: Fingerprint, program: Program) -> None:
    """Does nothing if the program holds something that cannot be stored."""
    file = io.BytesIO()
    try:
        _Writer(file, source).dump(program)
    except (pickle.PicklingError, AttributeError, LookupError, TypeError, RecursionError):
        return
    code_cache.write(key, file.getvalue())
