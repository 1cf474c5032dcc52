"""NodeDefs to nodes: what importing a graph and converting a function share."""

from __future__ import annotations

import collections
import contextlib
import functools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from tensorbrook._src.core import dtypes, errors, plugins, registry, shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Fact, HandleData
from tensorbrook._src.core.op import Effect, Op
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.signature import REQUIRED
from tensorbrook._src.formats.protos import tensors
from tensorbrook._src.graph.graph import (
    TRACED_VALUE_LIMIT,
    Graph,
    Node,
    SymbolicTensor,
    infer_values,
)
from tensorbrook._src.saving.graphs import attributes, versions
from tensorbrook._src.saving.graphs.edges import Edge, dependencies_first, parse_edge
from tensorbrook._src.saving.graphs.unrunnable import UnrunnableOp

if TYPE_CHECKING:
    from tensorbrook._src.saving.graphs.library import FunctionLibrary

MAX_OUTPUTS = 1 << 20
_BACK_EDGE_SOURCES = ("NextIteration", "RefNextIteration")


def declared_fact(fact: Fact, attrs: Any, position: int = 0) -> Fact:
    """A fact with what a file's private attributes add to it."""
    shape, handle = fact.shape, fact.handle
    if not shapes.is_static(shape) and "_output_shapes" in attrs:
        for declared in attrs["_output_shapes"].list.shape[position : position + 1]:
            # Tools that edit graphs leave stale shapes behind; inference has the last word.
            with contextlib.suppress(ValueError):
                shape = shapes.merge(shape, tensors.shape_from_proto(declared))
    if handle is None and fact.dtype is dtypes.resource and "_handle_dtypes" in attrs:
        listed = attrs["_handle_shapes"].list.shape if "_handle_shapes" in attrs else ()
        handle = handle_data(zip(listed, attrs["_handle_dtypes"].list.type, strict=False))
    return Fact(shape, fact.dtype, value=fact.value, partial=fact.partial, handle=handle)


def handle_data(shapes_and_types: Iterable[tuple[Any, int]]) -> HandleData | None:
    """What a variable holds. A table's handle lists two items, and has no such data."""
    match list(shapes_and_types):
        case [(shape, code)] if code:
            return HandleData(tensors.shape_from_proto(shape), tensors.dtype_from_enum(code))
    return None


def dtype_or_variant(code: int) -> DType:
    """A dtype that we lack passes only between nodes that cannot run, so any other will do."""
    try:
        return tensors.dtype_from_enum(code)
    except TypeError:
        return dtypes.variant


class NodeReader:
    """Adds NodeDefs to a graph.

    strict: a node that breaks its op's rules raises ValueError now. Otherwise it fails when a run
        reaches it, as one that we lack the means to run always does.
    """

    def __init__(
        self, graph: Graph, node_defs: Iterable[Any], library: FunctionLibrary, strict: bool
    ) -> None:
        self._graph, self._library, self._strict = graph, library, strict
        self.node_defs: dict[str, Any] = {}
        for node_def in node_defs:
            if self.node_defs.setdefault(node_def.name, node_def) is not node_def:
                raise ValueError(f"The name of node {node_def.name!r} is not unique")
        self.edges = {
            name: [parse_edge(text) for text in node_def.input]
            for name, node_def in self.node_defs.items()
        }
        self.nodes: dict[str, Node] = {}
        # What takes the place of some edges: a function's arguments, or an input map.
        self.given: dict[Edge, Any] = {}
        # The edges that leave a function; None stands in for the dtype of a control edge.
        self.results: list[tuple[Edge, DType | None]] = []
        self._back_edges: list[tuple[Node, list[Edge]]] = []

    def _is_back_edge(self, name: str, edge: Edge) -> bool:
        is_merge = self.node_defs[name].op in ("Merge", "RefMerge")
        source = self.node_defs.get(edge.node) if is_merge else None
        return source is not None and source.op in _BACK_EDGE_SOURCES and edge not in self.given

    def _sources(self, name: str) -> Iterable[str]:
        for edge in self.edges[name]:
            if edge in self.given:
                continue
            if edge.node not in self.node_defs:
                raise ValueError(f"Node {name!r} has the unknown input node {edge.node!r}")
            if not self._is_back_edge(name, edge):
                yield edge.node

    def read(self, roots: Iterable[str], new_names: dict[str, str]) -> None:
        """Adds the `roots` and all that they depend on."""
        for name in dependencies_first(roots, self._sources):
            self._add(name, new_names.get(name, name))
        for merge, edges in self._back_edges:
            merge.inputs = tuple(map(self.tensor, edges))

    def tensor(self, edge: Edge) -> SymbolicTensor:
        if edge in self.given:
            return self.given[edge]  # type: ignore[no-any-return]
        node = self.nodes[edge.node]
        outputs, position = node.outputs, edge.position
        if edge.argument is not None:
            position += self._first_output(node, edge)
        if position >= len(outputs):
            raise ValueError(f"Node {edge.node!r} has only {len(outputs)} outputs")
        return outputs[position]

    def _first_output(self, node: Node, edge: Edge) -> int:
        op_name, first = self.node_defs[edge.node].op, 0
        if op_name in self._library.definitions and not isinstance(node.definition, UnrunnableOp):
            names = [arg.name for arg in self._library.definitions[op_name].signature.output_arg]
            if edge.argument in names:
                return names.index(edge.argument)
        for arg in node.definition.signature.outputs:
            if arg.name == edge.argument:
                return first
            first += arg.length(node.attrs)
        raise ValueError(f"Node {edge.node!r} has no output {edge.argument!r}")

    def _add(self, name: str, new_name: str) -> None:
        node_def, graph = self.node_defs[name], self._graph
        edges = [edge for edge in self.edges[name] if not edge.is_control]
        forward = [edge for edge in edges if not self._is_back_edge(name, edge)]
        inputs = [self.tensor(edge) for edge in forward]
        is_loop_head = len(forward) < len(edges)
        inputs += inputs[:1] * (len(edges) - len(forward))
        try:
            op, attrs = self._op_and_attrs(node_def, inputs)
            facts = op.infer([tensor.fact for tensor in inputs], attrs)
        except (TypeError, ValueError, errors.OpError) as error:
            op = self._unrunnable(node_def, inputs, error)
            attrs = op.attrs
            facts = op.infer([tensor.fact for tensor in inputs], attrs)
        if is_loop_head and facts:
            facts[0].shape = None  # Later steps may change it.
        # Outputs that were guessed from their names may be in any order.
        is_in_order = not isinstance(op, UnrunnableOp) or list(op.attrs) == ["Tin", "T_output"]
        for position, fact in enumerate(facts if is_in_order else ()):
            if not shapes.is_static(fact.shape) or fact.dtype is dtypes.resource:
                facts[position] = declared_fact(fact, node_def.attr, position)
        node = self.nodes[name] = graph.add_node(op, inputs, attrs, facts, new_name + "/")
        if op.name != "PlaceholderWithDefault":
            infer_values(node, TRACED_VALUE_LIMIT)
        node.control_inputs += [
            self.given.get(edge) or self.nodes[edge.node]
            for edge in self.edges[name]
            if edge.is_control and not self._is_back_edge(name, edge)
        ]
        if is_loop_head:
            self._back_edges.append((node, edges))

    def _op_and_attrs(self, node_def: Any, inputs: Sequence[SymbolicTensor]) -> tuple[Op, Any]:
        library = self._library
        facts = [tensor.fact for tensor in inputs]
        if node_def.op in library.definitions:
            callee = library.function(node_def.op, facts)
            op = ops.StatefulPartitionedCall
            attrs: dict[str, Any] = {
                "Tin": [tensor.dtype for tensor in callee.graph.inputs],
                "Tout": [tensor.dtype for tensor in callee.graph.outputs],
                "f": callee,
            }
        else:
            op = _find_op(node_def.op)
            attrs = self._attrs(op, node_def, facts)
            versions.upgrade(node_def.op, attrs, library.producer)
        library.adjust(node_def, attrs)
        for arg in op.signature.inputs:
            length = arg.number_attr or arg.type_list_attr
            if length and attrs.setdefault(length, op.signature.attrs[length].default) is REQUIRED:
                raise ValueError(f"Attribute {length!r} is required")
        expected = sum(arg.length(attrs) for arg in op.signature.inputs)
        if expected != len(inputs):
            raise ValueError(f"It has {len(inputs)} inputs, but the op takes {expected}")
        attrs = op.signature.resolve([tensor.dtype for tensor in inputs], attrs)
        if sum(arg.length(attrs) for arg in op.signature.outputs) > MAX_OUTPUTS:
            raise ValueError(f"It has more than {MAX_OUTPUTS} outputs")
        if op is ops.Const and attrs["value"].dtype != attrs["dtype"].numpy:
            raise ValueError(f"Its value is not of dtype {attrs['dtype'].name}")
        if op.node_state is not None:
            attrs.setdefault("_state", op.node_state())
        return op, attrs

    def _attrs(self, op: Op, node_def: Any, facts: list[Fact]) -> dict[str, Any]:
        attrs, declared = {}, op.signature.attrs
        for name in node_def.attr:
            if name.startswith("_"):
                continue
            if name not in declared:
                raise errors.unimplemented(f"The attribute {name!r} is not supported")
            attr = declared[name]
            try:
                value = attributes.decode(attr, node_def.attr[name])
                if attr.kind == "type":
                    attr.normalize(value)
            except TypeError as error:  # A dtype that we lack, for this op or altogether.
                raise errors.unimplemented(str(error)) from None
            if attr.kind == "func":
                items = value if attr.is_list else [value]
                callees = [self._library.function(item.name, facts) for item in items]
                value = callees if attr.is_list else callees[0]
            attrs[name] = value
        return attrs

    def _unrunnable(
        self, node_def: Any, inputs: Sequence[SymbolicTensor], error: Exception
    ) -> UnrunnableOp:
        message = f"Node {node_def.name!r} of op {node_def.op}: {error}"
        if self._strict and not isinstance(error, errors.OpError):
            raise ValueError(message) from None
        kind: Any = (
            type(error) if isinstance(error, errors.OpError) else errors.InvalidArgumentError
        )
        uses = self._uses[node_def.name]
        is_waited_for = any(edge.is_control for edge, _ in uses)
        return UnrunnableOp(
            node_def.op,
            kind(None, None, message),
            [tensor.dtype for tensor in inputs],
            self._guess_outputs(node_def, [use for use in uses if not use[0].is_control]),
            Effect.EXTERNAL if is_waited_for or not uses else Effect.NONE,
            (node_def, self._library),
        )

    @functools.cached_property
    def _uses(self) -> dict[str, list[tuple[Edge, DType | None]]]:
        """By node: each edge that leaves it, with the dtype that the other end expects."""
        uses = collections.defaultdict(list)
        for edge, dtype in self.results:
            uses[edge.node].append((edge, dtype))
        for name, edges in self.edges.items():
            expected = iter(self._declared_dtypes(self.node_defs[name], len(edges)))
            for edge in edges:
                uses[edge.node].append((edge, None if edge.is_control else next(expected, None)))
        return uses

    def _declared_dtypes(self, node_def: Any, most: int) -> list[DType]:
        """The dtypes of a node's inputs, as far as its attributes tell."""
        if (function := self._library.definitions.get(node_def.op)) is not None:
            return [dtype_or_variant(arg.type) for arg in function.signature.input_arg]
        op, attrs = registry.find(versions.current_name(node_def.op)), node_def.attr
        found: list[Any] = []
        for arg in op.signature.inputs if op else ():
            if arg.type_list_attr:
                codes = attrs[arg.type_list_attr].list.type if arg.type_list_attr in attrs else ()
                found += map(dtype_or_variant, codes)
                continue
            dtype = arg.dtype
            if arg.type_attr and op:
                default = op.signature.attrs[arg.type_attr].default
                dtype = default if isinstance(default, DType) else None
                if arg.type_attr in attrs:
                    dtype = dtype_or_variant(attrs[arg.type_attr].type)
            is_counted = arg.number_attr and arg.number_attr in attrs
            found += [dtype] * (min(attrs[arg.number_attr].i, most) if is_counted else 1)
        return found

    def _guess_outputs(
        self, node_def: Any, uses: list[tuple[Edge, DType | None]]
    ) -> dict[str, list[DType]]:
        """The outputs of a node without a signature: those that other nodes use."""
        attrs = node_def.attr
        named = (attrs[name].type for name in ("dtype", "T") if name in attrs)
        usual = dtype_or_variant(next(named, dtypes.float32.code))
        outputs: dict[str, list[DType]] = {}
        if not any(edge.argument for edge, _ in uses):
            count = len(attrs["_output_shapes"].list.shape) if "_output_shapes" in attrs else 1
            outputs["output"] = [usual] * count
        for edge, dtype in uses:
            if edge.position >= MAX_OUTPUTS:
                raise ValueError(f"Node {edge.node!r} has more than {MAX_OUTPUTS} outputs")
            found = outputs.setdefault(edge.argument or "output", [])
            found += [usual] * (edge.position + 1 - len(found))
            found[edge.position] = dtype or found[edge.position]
        return outputs


def _find_op(name: str) -> Op:
    op = registry.find(versions.current_name(name))
    if op is None:
        message = (
            f"tensorbrook does not implement the op {name}, and no plug-in that is loaded "
            f"defines it.{plugins.refusals()}"
        )
        raise errors.NotFoundError(None, None, message)
    return op
