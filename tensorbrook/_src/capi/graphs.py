"""TF_Graph and TF_Operation.

C programs read back exactly the NodeDefs that they gave, so those are kept. Each also becomes a
node of an ordinary graph, which knows the shapes and is what sessions run.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import itertools
import re
import threading
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from tensorbrook._src.capi import op_defs
from tensorbrook._src.capi.boundary import CData, Handle, export
from tensorbrook._src.core import errors
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.graph import graph as dataflow
from tensorbrook._src.saving.graphs.edges import Edge, parse_edge
from tensorbrook._src.saving.graphs.exporting import version_def
from tensorbrook._src.saving.graphs.library import Adjust
from tensorbrook._src.saving.graphs.reading import NodeReader
from tensorbrook._src.saving.graphs.resources import names_resource
from tensorbrook._src.saving.graphs.versions import MIN_CONSUMER_OF_FUNCTIONS

# The index that makes an Output stand for a control edge.
CONTROL = -1
_HEAVY_BYTES = 1 << 20
_NAME = re.compile(r"[A-Za-z0-9.][\w./>-]*", re.ASCII)


def require_valid_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise ValueError(f"{name!r} is not a valid name for an operation")


def unused_name(name: str, *taken: Container[str]) -> str:
    candidates = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(1)))
    return next(each for each in candidates if not any(each in names for names in taken))


class Port(NamedTuple):
    """One end of an edge."""

    op: Operation
    position: int

    @classmethod
    def from_c(cls, struct: CData) -> Any:
        return cls(Operation.from_c(struct.oper), struct.index)

    def to_c(self) -> tuple[CData, int]:
        return self.op.to_c(), self.position

    def _among(self, items: Sequence[Any], what: str) -> Any:
        if not 0 <= self.position < len(items):
            message = f"{self.op.name!r} has {len(items)} {what}s, and so no {what} {self.position}"
            raise errors.OutOfRangeError(None, None, message)
        return items[self.position]


class Input(Port):
    @property
    def source(self) -> Output:
        return self._among(self.op.inputs, "input")  # type: ignore[no-any-return]

    @property
    def type(self) -> int:
        """The DataType that the operation expects, which for most is not a reference."""
        types = self.op.declared_types("input_arg")
        return int(self._among(types, "input")) if types else self.source.type


class Output(Port):
    @property
    def tensor(self) -> dataflow.SymbolicTensor:
        return self._among(self.op.node.outputs, "output")  # type: ignore[no-any-return]

    @property
    def type(self) -> int:
        return int(self._among(self.op.output_types, "output"))

    @property
    def edge(self) -> str:
        """As a NodeDef names it."""
        if self.position == CONTROL:
            return f"^{self.op.name}"
        return f"{self.op.name}:{self.position}" if self.position else self.op.name


class Operation(Handle):
    def __init__(self, graph: Graph, node_def: Any, node: dataflow.Node) -> None:
        self.graph, self.node_def, self.node = graph, node_def, node
        self.name: str = node_def.name
        self.inputs: list[Output] = []
        self.consumers: list[Input] = []
        self.control_inputs: list[Operation] = []
        self.control_outputs: list[Operation] = []

    @property
    def op_def(self) -> Any:
        return self.graph.functions.op_def(self.node_def.op)

    def declared_types(self, side: str) -> list[int] | None:
        """None for an op that we lack, or a node that does not fit its op."""
        try:
            return op_defs.flat_types(getattr(self.op_def, side), self.node_def.attr)
        except errors.OpError:
            return None

    @functools.cached_property
    def output_types(self) -> list[int]:
        types = self.declared_types("output_arg")
        return [t.dtype.code for t in self.node.outputs] if types is None else types

    def wait_for(self, earlier: Operation) -> None:
        if earlier not in self.control_inputs:
            self.control_inputs.append(earlier)
            earlier.control_outputs.append(self)


class Graph(Handle, deleter="TF_DeleteGraph"):
    def __init__(self) -> None:
        # Held while the graph changes, and while more than one of its operations is read.
        self.lock = threading.RLock()
        self.operations: list[Operation] = []
        self.by_name: dict[str, Operation] = {}
        # Every name, and every part of one that ends before a slash.
        self.scopes: set[str] = set()
        self.dataflow = dataflow.Graph()
        self.functions = op_defs.FunctionTable()
        self.gradient_functions: dict[str, str] = {}
        self.versions = version_def()
        # What the nodes of the model that it was loaded from may do; see `guarded`.
        self.guard: Adjust = self.functions.adjust

    def close(self) -> None:
        is_heavy = self.is_heavy()
        while self.operations:
            self.operations.pop().release()
        vars(self).clear()
        if is_heavy:
            gc.collect()

    def is_heavy(self) -> bool:
        """Whether it, or a session on it, may hold much memory.

        Graphs are full of cycles, and Python times its collections by objects and not by bytes.
        """
        messages = [*self.functions.declared.values(), *(op.node_def for op in self.operations)]
        has_state = any(names_resource(operation.node) for operation in self.operations)
        return has_state or sum(message.ByteSize() for message in messages) > _HEAVY_BYTES

    @contextlib.contextmanager
    def guarded(self) -> Iterator[None]:
        """Locks it for adding nodes that come from a loaded model, and not from the program."""
        with self.lock:
            before, self.functions.adjust = self.functions.adjust, self.guard
            try:
                yield
            finally:
                self.functions.adjust = before

    def require_own(self, operations: Iterable[Operation]) -> None:
        for operation in operations:
            if operation.graph is not self:
                raise ValueError(f"The operation {operation.name!r} is from another graph")

    def tensors(self, outputs: Sequence[Output]) -> list[dataflow.SymbolicTensor]:
        self.require_own(output.op for output in outputs)
        return [output.tensor for output in outputs]

    def output(self, edge: Edge) -> Output:
        return Output(self.by_name[edge.node], edge.position)

    def extend(
        self,
        node_defs: Sequence[Any],
        functions: Sequence[Any] = (),
        strict: bool = True,
        vet: Callable[[dict[str, dataflow.Node]], None] = lambda nodes: None,
    ) -> None:
        """Adds FunctionDefs and NodeDefs, or on any error nothing. It keeps the NodeDefs.

        `NodeReader` explains `strict`. `vet` sees the new nodes by name, and may refuse them.
        """
        with self.lock:
            for node_def in node_defs:
                if node_def.name in self.by_name:
                    raise ValueError(f"The graph already has an operation named {node_def.name!r}")
            new = {each.signature.name for each in functions} - self.functions.declared.keys()
            try:
                for definition in functions:
                    self.functions.add(definition)
                with self.dataflow.all_or_nothing(), self.dataflow.as_default():
                    vet(nodes := self._read(node_defs, strict))
            except BaseException:
                self.functions.remove(new & self.functions.declared.keys())
                raise
            if functions:
                oldest = max(self.versions.min_consumer, MIN_CONSUMER_OF_FUNCTIONS)
                self.versions.min_consumer = oldest
            by_name = {node_def.name: node_def for node_def in node_defs}
            self._publish([Operation(self, by_name[name], node) for name, node in nodes.items()])

    def _read(self, node_defs: Sequence[Any], strict: bool) -> dict[str, dataflow.Node]:
        resolved = map(self.functions.resolved, node_defs)
        reader = NodeReader(self.dataflow, resolved, self.functions, strict)
        for edge in itertools.chain.from_iterable(reader.edges.values()):
            if edge.node in self.by_name:
                source = self.output(edge)
                reader.given[edge] = source.op.node if edge.is_control else source.tensor
        reader.read(reader.node_defs, {})
        return reader.nodes

    def _publish(self, added: list[Operation]) -> None:
        self.by_name |= {operation.name: operation for operation in added}
        for operation in added:
            node_def = operation.node_def
            if (op_def := self.functions.find_op_def(node_def.op)) is not None:
                op_defs.add_defaults(op_def, node_def.attr)
            operation.node.device = node_def.device
            self.scopes.update(itertools.accumulate(operation.name.split("/"), "{}/{}".format))
            for source in map(self.output, map(parse_edge, node_def.input)):
                if source.position == CONTROL:
                    operation.wait_for(source.op)
                else:
                    source.op.consumers.append(Input(operation, len(operation.inputs)))
                    operation.inputs.append(source)
        self.operations += added

    def to_proto(self) -> Any:
        with self.lock:
            pairs = self.gradient_functions.items()
            library = pb.FunctionDefLibrary(
                function=self.functions.declared.values(),
                gradient=[{"function_name": name, "gradient_func": grad} for name, grad in pairs],
            )
            nodes = [operation.node_def for operation in self.operations]
            return pb.GraphDef(node=nodes, library=library, versions=self.versions)


@export
def TF_NewGraph() -> Graph:
    return Graph()
