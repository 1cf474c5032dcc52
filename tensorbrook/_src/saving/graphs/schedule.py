"""Which nodes a run needs, which loop each belongs to, and in what order they go."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from tensorbrook._src.core import errors
from tensorbrook._src.core.op import Effect
from tensorbrook._src.core.registry import ops
from tensorbrook._src.graph.graph import Graph, Node, SymbolicTensor
from tensorbrook._src.ops.graph_only import GraphOnlyOp
from tensorbrook._src.saving.graphs.edges import dependencies_first
from tensorbrook._src.saving.graphs.resources import names_resource

MAX_LOOP_DEPTH = 16


def role(node: Node) -> str | None:
    """For the ops that have no kernel: "Switch", "Merge", "Enter" and so on."""
    return node.type.removeprefix("Ref") if isinstance(node.definition, GraphOnlyOp) else None


def is_loop_head(node: Node) -> bool:
    """Whether a node merges the first value of a loop variable with the later ones."""
    return role(node) == "Merge" and any(role(t.op) == "NextIteration" for t in node.inputs)


def _writes(node: Node) -> bool:
    return node.effect in (Effect.WRITES, Effect.EXTERNAL) and not names_resource(node)


class Frame:
    """A loop. Its Enter and Exit nodes count as nodes of the frame around it."""

    def __init__(self, name: str, parent: Frame | None) -> None:
        self.name, self.parent = name, parent
        self.depth: int = 0 if parent is None else parent.depth + 1
        if self.depth > MAX_LOOP_DEPTH:
            raise errors.unimplemented(f"Loops are nested more than {MAX_LOOP_DEPTH} deep")
        self.enters: list[Node] = []
        self.exits: list[Node] = []
        self.heads: list[Node] = []
        self.conditions: list[Node] = []
        self.children: dict[str, Frame] = {}
        self.writes = False

    def __repr__(self) -> str:
        return f"the loop {self.name!r}"


Step = Node | Frame


class Schedule:
    """The part of a graph that `roots` need, when the tensors in `fed` are given."""

    def __init__(self, graph: Graph, roots: Iterable[Node], fed: Iterable[SymbolicTensor]) -> None:
        self._fed = set(map(id, fed))
        self._is_ordered = graph.keeps_program_order
        needed, pending = set(), list(roots)
        while pending:
            if (node := pending.pop()) not in needed:
                needed.add(node)
                pending += self._sources(node)
        self._positions = {node: i for i, node in enumerate(graph.nodes) if node in needed}
        self.top = Frame("", None)
        # By node: the frame in which its outputs exist.
        self.frames: dict[Node, Frame] = {}
        for node in self._positions:
            self.frames[node] = self._place(node)

    def _sources(self, node: Node) -> Iterator[Node]:
        yield from (tensor.op for tensor in node.inputs if id(tensor) not in self._fed)
        for other in node.control_inputs:
            if other.definition is not ops.Placeholder or id(other.outputs[0]) not in self._fed:
                yield other

    def _place(self, node: Node) -> Frame:
        found = {self.frames[source] for source in self._sources(node) if source in self.frames}
        if any(id(tensor) in self._fed for tensor in node.inputs):
            found.add(self.top)
        if len(found) > 1:
            raise errors.invalid_argument(f"{node!r} has inputs from different loops")
        frame, kind = found.pop() if found else self.top, role(node)
        if kind == "Enter":
            name = node.attrs["frame_name"]
            frame = frame.children.get(name) or frame.children.setdefault(name, Frame(name, frame))
            frame.enters.append(node)
        elif kind in ("Exit", "LoopCond", "NextIteration") or is_loop_head(node):
            if frame.parent is None:
                raise errors.invalid_argument(f"{node!r} is not inside a loop")
            if kind == "Exit":
                frame.exits.append(node)
                return frame.parent
            if kind != "NextIteration":
                (frame.conditions if kind == "LoopCond" else frame.heads).append(node)
        enclosing: Frame | None = frame
        while enclosing is not None and _writes(node):
            enclosing.writes, enclosing = True, enclosing.parent
        return frame

    def _dependencies(self, step: Step, frame: Frame) -> list[Step]:
        if isinstance(step, Frame):
            return list(step.enters)
        if role(step) == "Exit":
            return [self.frames[step.inputs[0].op]]
        return [source for source in self._sources(step) if not self._is_given(source, frame)]

    def _is_given(self, node: Node, frame: Frame) -> bool:
        return self.frames[node] is frame and (role(node) == "Enter" or is_loop_head(node))

    def steps(self, frame: Frame, roots: Iterable[Node]) -> list[Step]:
        """What `roots` need in one pass of a frame, in order. An inner loop is a single step."""
        dependencies: dict[Step, list[Step]] = {}

        def visit(step: Step) -> list[Step]:
            return dependencies.setdefault(step, self._dependencies(step, frame))

        starts: list[Step] = [root for root in roots if not self._is_given(root, frame)]
        nodes = [step for step in dependencies_first(starts, visit) if isinstance(step, Node)]
        nodes.sort(key=self._positions.__getitem__)
        order = dependencies_first(list[Step](nodes), dependencies.__getitem__)
        if self._is_ordered:
            return order
        # Writes go as late as they can, so whatever does not wait for one sees the old value.
        ranks: dict[Step, int] = {}
        for step in order:
            rank = max((ranks[other] + ranks[other] % 2 for other in dependencies[step]), default=0)
            ranks[step] = rank + (step.writes if isinstance(step, Frame) else _writes(step))
        return sorted(order, key=ranks.__getitem__)
