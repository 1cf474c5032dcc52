"""The ops that While, If and Case become, and the means to take a loop apart and build another."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.core import dispatch
from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.op import Effect, Op
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.graph.graph import (
    Callee,
    Graph,
    Node,
    SymbolicTensor,
    current_graph,
    signature_fact,
)
from tensorbrook._src.graph.replay import Environment, nested_nodes, replay_nodes
from tensorbrook._src.passes.control.rows import common_row, extents, producer
from tensorbrook._src.passes.driver import RewritingGraph

Runner = Callable[[Sequence[Any]], list[Any]]


class Origin(NamedTuple):
    """What stays the same however often a loop or a branch is rebuilt."""

    callee: Callee  # The first of the op that it came from.
    interpret: Callable[[Graph], Runner]
    # Whether its lists have room for more steps than it may take.
    overallocates: bool = False


class Block:
    """A body or a branch. It is interpreted only to raise the error that native code has met."""

    compile_at_once = False

    def __init__(self, graph: Graph, origin: Origin) -> None:
        self.graph, self.origin = graph, origin

    @functools.cached_property
    def _runner(self) -> Runner:
        return self.origin.interpret(self.graph)

    def run(self, values: Sequence[Any]) -> list[Any]:
        return self._runner(values)


def _run_loop(
    state: list[Array],
    scanned: list[Array],
    fixed: list[Any],
    *,
    body: Block,
    steps: int,
    backwards: bool,
) -> list[Array]:
    count = len(state)
    if not steps:
        while state[0]:
            state = body.run(state + fixed)
        return state
    stacks = [np.empty((steps, *extents(t)), t.dtype.numpy) for t in body.graph.outputs[count:]]
    for step in range(steps)[:: -1 if backwards else 1]:
        results = body.run(state + [rows[step, ...] for rows in scanned] + fixed)
        state = results[:count]
        for stack, row in zip(stacks, results[count:], strict=True):
            stack[step] = row
    return state + stacks


def _loop_shapes(carried: Sequence[Any], *others: Any, body: Block, steps: int) -> list[Any]:
    stacked = body.graph.outputs[len(carried) :]
    return [fact.shape for fact in carried] + [(steps, *extents(tensor)) for tensor in stacked]


# The body takes the carried values, one row of each scanned tensor, and the fixed values. It gives
# the carried values for the next step, and one row of each stack. With `backwards`, the first step
# has the last rows. If `steps` is 0, the loop runs while its first carried value is true, and has
# no rows.
LOOP = Op(
    "_Loop",
    "carried: Tcarried, scanned: Tscanned, fixed: Tfixed -> finals: Tcarried, stacks: Tstacked",
    "Tcarried: list(type) >= 0; Tscanned: list(type) >= 0; Tfixed: list(type) >= 0; "
    "Tstacked: list(type) >= 0; body: func; steps: int; backwards: bool",
    shape=_loop_shapes,
    kernel=_run_loop,
)

# Runs the first branch if `cond` is true. The outputs of the two have the same static shapes.
BRANCH = Op(
    "_Branch",
    "cond: bool, input: Tin -> output: Tout",
    "Tin: list(type) >= 0; Tout: list(type) >= 0; branches: list(func) >= 2",
    shape=lambda cond, inputs, *, branches: [t._dims for t in branches[0].graph.outputs],
    kernel=lambda cond, inputs, *, branches: branches[not cond].run(inputs),
)


def is_control(node: Node) -> bool:
    return node.definition is LOOP or node.definition is BRANCH


def origin_of(node: Node) -> Origin:
    block = node.callees()[0]
    assert isinstance(block, Block)
    return block.origin


def is_view(node: Node) -> bool:
    """Whether it costs nothing beside the op that uses it, but would cost memory anywhere else."""
    if node.type in ("Slice", "StridedSlice"):
        return all(tensor.fact.value is not None for tensor in node.inputs[1:])
    return node.type in ("Const", "Fill", "BroadcastTo")


def changes_state(graph: Graph) -> bool:
    """Whether it has an effect other than reading variables and drawing random numbers."""
    effects = Effect.WRITES, Effect.EXTERNAL
    return any(node.definition.effect in effects for node in nested_nodes(graph))


def written_inputs(node: Node) -> set[int]:
    """The positions of the variables among its inputs that a node, or one inside it, changes."""
    if not is_control(node):
        return set() if node.definition.update is None else {0}
    found = set()
    for block in node.callees():
        written = {id(n.inputs[p]) for n in block.graph.nodes for p in written_inputs(n)}
        arguments = enumerate(block.graph.arguments, node.definition is BRANCH)
        found |= {position for position, tensor in arguments if id(tensor) in written}
    return found


def _dtypes(tensors: Sequence[Tensor]) -> tuple[Any, ...]:
    return tuple(tensor.dtype for tensor in tensors)


def _used(graph: Graph) -> set[int]:
    return {id(t) for node in graph.nodes for t in node.inputs} | set(map(id, graph.outputs))


def _keep_arguments(graph: Graph, arguments: list[SymbolicTensor]) -> None:
    dropped = {tensor.op for tensor in graph.arguments} - {tensor.op for tensor in arguments}
    graph.nodes = [node for node in graph.nodes if node not in dropped]
    graph.arguments = arguments


def apply_branch(
    cond: Tensor, inputs: Sequence[Tensor], graphs: Sequence[Graph], origin: Origin
) -> list[Tensor]:
    """Adds the branch to the default graph, without the inputs that neither side uses."""
    used = set().union(*map(_used, graphs))
    kept = [p for p in range(len(inputs)) if any(id(g.arguments[p]) in used for g in graphs)]
    for graph in graphs:
        _keep_arguments(graph, [graph.arguments[position] for position in kept])
    inputs = [inputs[position] for position in kept]
    blocks = tuple(Block(graph, origin) for graph in graphs)
    attrs = {"Tin": _dtypes(inputs), "Tout": _dtypes(graphs[0].outputs), "branches": blocks}
    return dispatch.apply(BRANCH, [cond, *inputs], attrs)


class Operand(NamedTuple):
    outside: SymbolicTensor
    inside: SymbolicTensor


class Loop:
    """The parts of a `LOOP` node."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.origin = origin_of(node)
        self.body: Graph = node.attrs["body"].graph
        self.steps: int = node.attrs["steps"]
        self.backwards: bool = node.attrs["backwards"]
        operands = list(map(Operand, node.inputs, self.body.arguments))
        self.carried: list[Operand]
        self.scanned: list[Operand]
        self.fixed: list[Operand]
        self.carried, self.scanned, self.fixed = LOOP.signature.group(operands, node.attrs)
        self.nexts = self.body.outputs[: len(self.carried)]
        self.stacked = self.body.outputs[len(self.carried) :]

    @functools.cached_property
    def _users(self) -> dict[int, list[Node | None]]:
        users: dict[int, list[Node | None]] = {}
        for node in self.body.nodes:
            for tensor in node.inputs:
                users.setdefault(id(tensor), []).append(node)
        for tensor in self.body.outputs:
            users.setdefault(id(tensor), []).append(None)
        return users

    def users(self, tensor: Tensor) -> list[Node | None]:
        """The body's nodes that take a tensor, with None for each time that it is an output."""
        return self._users.get(id(tensor), [])


class Draft:
    """A loop being built. Its methods take the default graph to be the one around it."""

    def __init__(self, graph: RewritingGraph, origin: Origin, steps: int, backwards: bool) -> None:
        self.graph, self.origin = graph, origin
        self.steps, self.backwards = steps, backwards
        self.carried: list[Operand] = []
        self.fixed: list[Operand] = []
        self._scanned: list[Operand] = []
        self._stacked: dict[int, Tensor] = {}
        self._entered: dict[tuple[int, bool], Tensor] = {}
        self._nexts: dict[int, Tensor] = {}
        self._finals: dict[int, Tensor] = {}
        self._stacks: dict[int, Tensor] = {}

    def _argument(self, operands: list[Operand], outside: Any, is_row: bool = False) -> Tensor:
        fact = signature_fact(outside)
        fact.shape = extents(outside)[1:] if is_row else fact.shape
        operands.append(Operand(outside, self.graph.add_argument(fact)))
        return operands[-1].inside

    def carry(self, initial: Tensor) -> Tensor:
        return self._argument(self.carried, initial)

    def update(self, argument: Tensor, value: Tensor) -> None:
        self._nexts[id(argument)] = value

    def next_of(self, argument: Tensor) -> Tensor:
        return self._nexts[id(argument)]

    def fix(self, value: Tensor) -> Tensor:
        """The body's tensor for one from outside. What is only a pattern is made again inside."""
        if (known := static_value(value)) is not None:
            return self.graph.constant(known, value.dtype)
        if (id(value), False) not in self._entered:
            if pattern := producer(value, "Fill", "BroadcastTo"):
                inputs = [self.fix(tensor) for tensor in pattern.inputs]
                with self.graph.as_default():
                    inside = getattr(ops, pattern.type)(*inputs)
            else:
                inside = self._argument(self.fixed, value)
            self._entered[id(value), False] = inside
        return self._entered[id(value), False]

    def scan(self, rows: Tensor) -> Tensor:
        """The body's tensor for this step's row."""
        if (id(rows), True) not in self._entered:
            row = common_row(rows)
            inside = self._argument(self._scanned, rows, True) if row is None else self.fix(row)
            self._entered[id(rows), True] = inside
        return self._entered[id(rows), True]

    def stack(self, value: Tensor) -> None:
        self._stacked[id(value)] = value

    def finish(self) -> None:
        """Adds the loop to the default graph, without the operands that it does not use."""
        body = self.graph
        body.finish(
            [*(self.next_of(each.inside) for each in self.carried), *self._stacked.values()]
        )
        assert not body.captures
        used = _used(body)
        groups = [self.carried] + [
            [each for each in operands if id(each.inside) in used]
            for operands in (self._scanned, self.fixed)
        ]
        outputs = iter(_apply_loop(body, groups, self.origin, self.steps, self.backwards))
        self._finals = {id(each.inside): next(outputs) for each in self.carried}
        self._stacks = dict(zip(self._stacked, outputs, strict=True))

    def final(self, argument: Tensor) -> Tensor:
        return self._finals[id(argument)]

    def stack_of(self, value: Tensor) -> Tensor:
        return self._stacks[id(value)]


def _apply_loop(
    body: Graph, groups: Sequence[Sequence[Operand]], origin: Origin, steps: int, backwards: bool
) -> list[Tensor]:
    """`groups` are the carried, scanned and fixed operands, which become the body's arguments."""
    operands = [each for group in groups for each in group]
    _keep_arguments(body, [each.inside for each in operands])
    types = [_dtypes([each.outside for each in group]) for group in groups]
    types.append(_dtypes(body.outputs[len(groups[0]) :]))
    attrs: dict[str, Any] = dict(zip(LOOP.signature.attrs, types, strict=False))
    attrs |= {"body": Block(body, origin), "steps": steps, "backwards": backwards}
    return dispatch.apply(LOOP, [each.outside for each in operands], attrs)


def carry_more(
    node: Node, body: Graph, inputs: Sequence[Any], positions: Sequence[int]
) -> list[Tensor]:
    """A loop like `node` that also carries the fixed inputs at `positions`.

    Their next values are the last outputs of `body`, and their final ones the last results.
    """
    loop, operands = Loop(node), list(map(Operand, inputs, body.arguments))
    count, stacked = len(loop.carried), len(loop.stacked)
    scanned_end = count + len(loop.scanned)
    groups = [
        operands[:count] + [operands[position] for position in positions],
        operands[count:scanned_end],
        [operands[p] for p in range(scanned_end, len(operands)) if p not in positions],
    ]
    outputs = body.outputs
    body.outputs = outputs[:count] + outputs[count + stacked :] + outputs[count : count + stacked]
    results = _apply_loop(body, groups, loop.origin, loop.steps, loop.backwards)
    return results[:count] + results[len(groups[0]) :] + results[count : len(groups[0])]


class Revision(Draft):
    """A draft that starts from a loop's operands. Those at positions `ended` are carried no more.

    A pass adds to `environment` the tensors that it replaces, copies the other nodes, and finishes.
    """

    def __init__(
        self, loop: Loop, ended: Collection[int] = (), outer: Environment | None = None
    ) -> None:
        """`outer`, for a loop that is copied to another graph, has the operands that it keeps."""
        graph = RewritingGraph.like(current_graph(), loop.body.name)
        super().__init__(graph, loop.origin, loop.steps, loop.backwards)
        self._loop = loop
        self._kept = [position for position in range(len(loop.carried)) if position not in ended]
        entries: list[Callable[[Tensor], Tensor]]
        entries = [self.fix if p in ended else self.carry for p in range(len(loop.carried))]
        entries += [self.scan] * len(loop.scanned) + [self.fix] * len(loop.fixed)
        self.environment: Environment = {}
        for enter, given, inside in zip(
            entries, loop.node.inputs, loop.body.arguments, strict=True
        ):
            if outer is None or id(given) in outer:
                self.environment[id(inside)] = enter(given if outer is None else outer[id(given)])

    def __getitem__(self, tensor: Tensor) -> Tensor:
        """The new body's tensor for one of the old."""
        return self.environment[id(tensor)]

    def copy(self, nodes: Sequence[Node]) -> None:
        with self.graph.as_default():
            replay_nodes(nodes, self.environment)

    def close(self, stacked: Sequence[Tensor]) -> dict[int, Tensor]:
        """Finishes with stacks of these old tensors. Gives the last carried values, by position."""
        arguments = {position: self[self._loop.carried[position].inside] for position in self._kept}
        for position, argument in arguments.items():
            self.update(argument, self[self._loop.nexts[position]])
        for tensor in stacked:
            self.stack(self[tensor])
        self.finish()
        return {position: self.final(argument) for position, argument in arguments.items()}

    def outputs(self, finals: dict[int, Tensor]) -> list[Tensor]:
        """What replaces the old loop's outputs, if it kept all of its stacks."""
        stacks = [self.stack_of(self[tensor]) for tensor in self._loop.stacked]
        return [finals[position] for position in range(len(finals))] + stacks
