"""Graphs: nodes in program order, which is also an order in which they can run."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NoReturn, Protocol

import numpy as np

from tensorbrook._src.core import context, dispatch, errors, shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.named_gradients import gradient_named
from tensorbrook._src.core.op import Attrs, Effect, Op
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.dataflow import Dataflow, name_operators
from tensorbrook._src.graph.interfaces import protos, sessions

# Values this small are computed while tracing, since shapes and axes are made of them.
TRACED_VALUE_LIMIT = 256
_NO_ANNOTATIONS: Mapping[str, bytes] = {}


class Callee(Protocol):
    """The value of a `func` attribute: a graph, and the means to run it on arrays."""

    graph: Graph
    compile_at_once: bool

    def run(self, values: Sequence[Any]) -> list[Any]: ...


class SymbolicTensor(Tensor):
    """An output of a node."""

    __slots__ = ("fact", "op", "value_index")

    def __init__(self, node: Node, index: int, fact: Fact) -> None:
        self.op = node
        self.value_index = index
        self.fact = fact
        self.dtype = fact.dtype

    @property
    def _dims(self) -> Shape:
        return self.fact.shape

    @property
    def _fact(self) -> Fact:
        return self.fact

    @property
    def graph(self) -> Graph:
        return self.op.graph

    @property
    def name(self) -> str:
        return f"{self.op.name}:{self.value_index}"

    @property
    def device(self) -> str:
        return self.op.device

    def eval(self, feed_dict: Any = None, session: Any = None) -> Any:
        """The value in `session`, or else in the default session."""
        return sessions().run_element(self, feed_dict, session)

    def __hash__(self) -> int:
        """Outside functions, tensors are the keys of feeds."""
        return super().__hash__() if self.graph.building_function else id(self)

    def _compares_by_identity(self) -> bool:
        """TensorFlow 1 programs expect that of `==`. Our own functions never do."""
        caller = sys._getframe(2).f_globals.get("__name__", "")
        return not self.graph.building_function and not caller.startswith("tensorbrook.")

    def __eq__(self, other: Any) -> Any:
        return self is other if self._compares_by_identity() else super().__eq__(other)

    def __ne__(self, other: Any) -> Any:
        return self is not other if self._compares_by_identity() else super().__ne__(other)

    def consumers(self) -> list[Node]:
        return [node for node in self.graph.nodes if any(t is self for t in node.inputs)]

    def set_shape(self, shape: Any) -> None:
        old = self.fact
        merged = shapes.merge(old.shape, shapes.as_dims(shape))
        self.fact = Fact(merged, old.dtype, value=old.value, partial=old.partial, handle=old.handle)

    def _no_value(self, action: str) -> NoReturn:
        raise errors.OperatorNotAllowedInGraphError(
            f"{action} is not allowed: {self!r} has no value until its graph runs. "
            f"{self.graph.advice}"
        )

    def __int__(self) -> int:
        """For programs that call `int` on whatever `tf.get_static_value` finds a value for."""
        if self.fact.value is None:
            raise TypeError(f"{self!r} has no value until its graph runs. Use tf.cast for int().")
        return int(self.fact.value.item())

    def __bool__(self) -> bool:
        self._no_value("Using a symbolic tf.Tensor as a Python bool")

    def __iter__(self) -> Iterator[Tensor]:
        if self._dims is None or self._dims[:1] == (None,):
            self._no_value("Iterating over a symbolic tf.Tensor of unknown length")
        return super().__iter__()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        raise NotImplementedError(
            f"Cannot convert a symbolic tf.Tensor ({self.name}) to a NumPy array. "
            "Use TensorFlow's functions on it, not NumPy's."
        )

    def __repr__(self) -> str:
        return f"<tf.Tensor {self.name!r} shape={self.shape} dtype={self.dtype.name}>"

    def __str__(self) -> str:
        return f'Tensor("{self.name}", shape={self.shape}, dtype={self.dtype.name})'


name_operators(SymbolicTensor)


class Node:
    """One use of an op in a graph."""

    __slots__ = (
        "annotations",
        "attrs",
        "control_inputs",
        "definition",
        "device",
        "effect",
        "graph",
        "inputs",
        "location",
        "name",
        "outputs",
    )

    def __init__(
        self,
        graph: Graph,
        definition: Op,
        inputs: Sequence[SymbolicTensor],
        attrs: Attrs,
        facts: Sequence[Fact],
        name: str,
    ) -> None:
        self.graph = graph
        self.definition = definition
        self.inputs = tuple(inputs)
        self.attrs = attrs
        self.name = name
        self.location = graph.location or errors.user_location()
        self.outputs = [SymbolicTensor(self, index, fact) for index, fact in enumerate(facts)]
        self.effect = definition.effect
        self.device = graph.device_name
        # The private attributes of a node from a file, serialized.
        self.annotations: Mapping[str, bytes] = _NO_ANNOTATIONS
        self.control_inputs = list(graph.waiting_for)
        if not definition.is_memoized and (callees := self.callees()):
            pure = all(callee.graph.is_pure() for callee in callees)
            self.effect = definition.effect if pure else Effect.EXTERNAL
            self.control_inputs += [n for callee in callees for n in callee.graph.waits_outside]
            graph.devices_named.update(*(callee.graph.devices_named for callee in callees))

    @property
    def type(self) -> str:
        return self.definition.name

    @property
    def node_def(self) -> Any:
        return protos().node_def_of(self)

    @property
    def op_def(self) -> Any:
        return protos().op_def_of(self)

    def run(self, feed_dict: Any = None, session: Any = None) -> None:
        """Runs in `session`, or else in the default session."""
        sessions().run_element(self, feed_dict, session)

    def colocation_groups(self) -> list[bytes]:
        if "_class" in self.annotations:
            return sorted(self.get_attr("_class"))
        return [f"loc:@{self.name}".encode()]

    def values(self) -> tuple[SymbolicTensor, ...]:
        return tuple(self.outputs)

    def callees(self) -> list[Callee]:
        return [
            callee
            for name, attr in self.definition.signature.attrs.items()
            if attr.kind == "func"
            for callee in (self.attrs[name] if attr.is_list else [self.attrs[name]])
        ]

    def get_attr(self, name: str) -> Any:
        return protos().attr_of(self, name)

    def __repr__(self) -> str:
        return f"<tf.Operation {self.name!r} type={self.type}>"


Operation = Node


class Graph(Dataflow):
    """A function of tensors. While it is the default, ops add nodes to it and do not run.

    Its inputs are its `arguments`, and then one placeholder for each tensor in `captures`: those
    from outside that its nodes use. Nodes with effects run in the order in which they were added,
    unless it is a TensorFlow 1 graph: there only edges say what runs, and in what order.
    """

    def __init__(self, name: str | None = None) -> None:
        super().__init__(keeps_program_order=name is not None)
        self.name = name or "graph"
        # False for the graph that a user makes with `tf.Graph()`.
        self.building_function = name is not None
        # The nodes of enclosing graphs that its own wait for.
        self.waits_outside: list[Node] = []
        self.arguments: list[SymbolicTensor] = []
        self.outputs: list[SymbolicTensor] = []
        # Its arguments' specs and its outputs, nested as a concrete function has them.
        self.structured_input_signature: Any = None
        self.structured_outputs: Any = None
        self.captures: list[Tensor] = []
        self.capture_placeholders: list[SymbolicTensor] = []
        # The variables that it uses, by id, for the tapes around a call to watch.
        self.variables: dict[int, Any] = {}
        # The graph that was being traced when this one was begun.
        self.outer = None if name is None else current_graph()
        # While set, new nodes point to this line and not to the caller's.
        self.location: errors.Location | None = None
        # While the first call is being traced: what it passed, by the id of each argument.
        self.first_arguments: dict[int, Tensor] = {}
        # What to tell a user whose Python code needs the value of one of its tensors.
        self.advice = "Use tf.cond or tf.while_loop, or let AutoGraph convert this function."
        # Whether the branches and loops traced in it skip the interpreter.
        self.compile_at_once = False
        # Prepares a Python callable to be traced in it: AutoGraph, where that is on.
        self.convert_callable: Callable[[Any], Any] = unconverted
        self._gradient_overrides: dict[str, str] = {}
        self._captured: dict[int, tuple[Tensor, SymbolicTensor]] = {}

    @property
    def inputs(self) -> list[SymbolicTensor]:
        return self.arguments + self.capture_placeholders

    @property
    def trainable_variables(self) -> tuple[Any, ...]:
        return tuple(variable for variable in self.variables.values() if variable.trainable)

    @property
    def external_captures(self) -> list[Tensor]:
        return list(self.captures)

    @property
    def internal_captures(self) -> list[SymbolicTensor]:
        return list(self.capture_placeholders)

    def is_pure(self) -> bool:
        return all(node.effect is Effect.NONE for node in self.nodes)

    @contextlib.contextmanager
    def as_default(self) -> Iterator[Graph]:
        """Traces into this graph. Tapes outside it see only the op that later calls it."""
        state = context.local.state
        recorders = state.recorders if state.handler is self else ()
        with context.scoped(handler=self, recorders=recorders):
            yield self

    @contextlib.contextmanager
    def gradient_override_map(self, op_type_map: dict[str, str]) -> Iterator[None]:
        """Gives new nodes of these types the gradient functions registered under other names."""
        if not isinstance(op_type_map, dict):
            raise TypeError(f"`op_type_map` must be a dict of names, not {op_type_map!r}.")
        before = self._gradient_overrides
        self._gradient_overrides = before | op_type_map
        try:
            yield
        finally:
            self._gradient_overrides = before

    def add_node(
        self,
        op: Op,
        inputs: Sequence[SymbolicTensor],
        attrs: Attrs,
        facts: Sequence[Fact],
        name: str | None = None,
    ) -> Node:
        """Appends a node whose attributes are complete and whose outputs are already inferred."""
        self.require_open()
        name = self._claim_name(name or self._default_name(op.name))
        node = Node(self, op, inputs, attrs, facts, name)
        if node.control_inputs:
            self._pass_on_foreign_waits(node)
        self.nodes.append(node)
        self._by_name[node.name] = node
        return node

    def _pass_on_foreign_waits(self, node: Node) -> None:
        """What a node of a branch waits for outside it, the op that holds the branch waits for."""
        waits = dict.fromkeys(node.control_inputs)
        node.control_inputs = [other for other in waits if other.graph is self]
        if self.outer is not None:
            self.waits_outside += [other for other in waits if other.graph is not self]

    def _placeholder(self, fact: Fact, name: str) -> SymbolicTensor:
        attrs = {"dtype": fact.dtype, "shape": fact.shape}
        node = self.add_node(ops.Placeholder, (), attrs, [fact], name)
        node.control_inputs.clear()
        return node.outputs[0]

    def add_argument(self, fact: Fact, name: str = "Placeholder") -> SymbolicTensor:
        self.arguments.append(self._placeholder(fact, name))
        return self.arguments[-1]

    def constant(self, value: Array, dtype: DType) -> SymbolicTensor:
        fact = Fact(value.shape, dtype, value=value)
        return self.add_node(ops.Const, (), {"value": value, "dtype": dtype}, [fact]).outputs[0]

    def capture(self, tensor: Tensor) -> SymbolicTensor:
        """The tensor of this graph that stands for `tensor`."""
        if type(tensor) is SymbolicTensor and tensor.op.graph is self:
            return tensor
        if id(tensor) not in self._captured:
            self._require_in_scope(tensor)
            fact = tensor._fact
            if fact.value is not None and not tensor.dtype.is_differentiable:
                inside = self.constant(fact.value, tensor.dtype)
                inside.op.control_inputs.clear()  # Later uses share it.
            else:
                # An input even if its value is known, so that a gradient can reach it.
                inside = self._placeholder(fact, "captured")
                self.captures.append(tensor)
                self.capture_placeholders.append(inside)
            self._captured[id(tensor)] = tensor, inside
        return self._captured[id(tensor)][1]

    def _require_in_scope(self, tensor: Tensor) -> None:
        owner = tensor.graph if type(tensor) is SymbolicTensor else None
        if owner is not None and not self.building_function and self.outer is owner.outer is None:
            raise ValueError(f"{tensor!r} must be from the same graph as the op that uses it.")
        while isinstance(owner, Subgraph):
            owner = owner.outer
            if owner is self:
                raise errors.InaccessibleTensorError(
                    f"{tensor!r} was made inside a branch or a loop body, and cannot be used "
                    "outside it. Return it, or assign it to a variable that is defined before. "
                    "To collect values in a loop, use a tf.TensorArray in place of a list."
                )

    def share_captures(self, captures: Sequence[Tensor]) -> None:
        """Makes `captures`, which include its own, its last inputs."""
        self.capture_placeholders = [self.capture(tensor) for tensor in captures]
        self.captures = list(captures)

    def variable_accessed(self, variable: Any) -> None:
        self.variables[id(variable)] = variable

    def variable_created(self) -> None:
        """Called before a variable is made while this graph is being traced. It may refuse."""
        if self.outer is not None:
            self.outer.variable_created()

    def execute(self, op: Op, inputs: Sequence[Tensor], attrs: Attrs) -> list[Tensor]:
        own = [self.capture(tensor) for tensor in inputs]
        try:
            attrs = op.signature.resolve([tensor.dtype for tensor in own], attrs)
            facts = op.infer([tensor.fact for tensor in own], attrs)
        except (TypeError, ValueError, errors.OpError) as error:
            location = self.location or errors.user_location()
            if isinstance(error, errors.OpError):
                raise dispatch.run_time_error(error, op, own, location) from None
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(dispatch.describe_failure(error, op, own, location)) from None
        if op.node_state is not None and "_state" not in attrs:
            attrs = {**attrs, "_state": op.node_state()}
        if op.name in self._gradient_overrides:
            attrs = {**attrs, "_gradient": gradient_named(self._gradient_overrides[op.name])}
        node = self.add_node(op, own, attrs, facts)
        infer_values(node, TRACED_VALUE_LIMIT)
        return list(node.outputs)


class Subgraph(Graph):
    """A branch or a loop body, which is traced as the graph around it is."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        if (outer := self.outer) is not None:
            self.building_function = outer.building_function
            self.location, self.advice = outer.location, outer.advice
            self.compile_at_once = outer.compile_at_once
            self.convert_callable = outer.convert_callable
            self._gradient_overrides = outer._gradient_overrides
            self.scope = f"{outer.scope}{name}/"

    def open(self) -> None:
        """Like entering `as_default`, for code that cannot be put in a `with` block."""
        state = context.local.state
        self._before = state.handler, state.recorders
        state.handler, state.recorders = self, ()

    def close(self) -> None:
        state = context.local.state
        state.handler, state.recorders = self._before
        del self._before


def unconverted(function: Any) -> Any:
    return function


def current_graph() -> Graph | None:
    handler = context.local.state.handler
    return handler if isinstance(handler, Graph) else None


def infer_values(node: Node, limit: int) -> None:
    """Fills in the values of a node's outputs, if they are fixed and have few enough elements."""
    facts = [tensor.fact for tensor in node.outputs]
    for fact in facts:
        if fact.partial is not None and None not in fact.partial and shapes.is_static(fact.shape):
            fact.value = np.array(fact.partial).astype(fact.dtype.numpy).reshape(fact.shape)
    if node.effect is not Effect.NONE or not node.definition.is_memoized or not node.inputs:
        return
    values = [tensor.fact.value for tensor in node.inputs]
    if any(value is None or value.size > limit for value in values):
        return
    for fact in facts:
        count = shapes.element_count(fact.shape)
        if fact.value is not None or count is None or count > limit or fact.dtype.is_opaque:
            return
    try:
        results = context.quiet().run(node.definition.bind_kernel(node.attrs), *values)
    except dispatch.KERNEL_ERRORS:
        return  # The error belongs to run time, and to a run that reaches this node.
    results = [results] if node.definition.signature.has_one_output else results
    for fact, result in zip(facts, results or (), strict=True):
        fact.value = dispatch.as_value(result, fact.dtype)


def signature_fact(tensor: Tensor) -> Fact:
    """What a function may assume of an argument like `tensor`: all but its value."""
    fact = tensor._fact
    return Fact(fact.shape, fact.dtype, handle=fact.handle)
