"""The part of a graph that some results need, as a function that the passes understand.

Edges become program order, references become resources, and Switch, Merge and frames become If
and While.
"""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.core import context, dispatch, dtypes, errors, shapes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.op import Effect
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.graph import (
    Graph,
    Node,
    Subgraph,
    SymbolicTensor,
    current_graph,
    signature_fact,
)
from tensorbrook._src.graph.replay import Environment, rebound_attrs
from tensorbrook._src.ops.reference_variables import ReferenceOp
from tensorbrook._src.saving.graphs import guards
from tensorbrook._src.saving.graphs.guards import ALWAYS, Guard
from tensorbrook._src.saving.graphs.resources import Resources, names_resource
from tensorbrook._src.saving.graphs.schedule import Frame, Schedule, Step, role
from tensorbrook._src.saving.graphs.unrunnable import UnrunnableOp
from tensorbrook._src.tracing import calls as calls  # It gives calls their gradient.
from tensorbrook._src.tracing.control import branch_gradient, functional, loop_gradient

branch_gradient.install()
loop_gradient.install()


class _Value(NamedTuple):
    """What a tensor of the original graph has become."""

    tensor: Any
    guard: Guard = ALWAYS
    # For a reference: the dtype of the variable, whose handle `tensor` is.
    refers_to: dtypes.DType | None = None

    def read(self) -> Tensor:
        if self.refers_to is None:
            return self.tensor  # type: ignore[no-any-return]
        return ops.ReadVariableOp(self.tensor, dtype=self.refers_to)


_DEAD = _Value(None, None)


@dataclasses.dataclass
class _Job:
    """What all the passes of one pruning share."""

    schedule: Schedule
    resources: Resources
    # False if a constant is fed, since shapes may have been inferred from its value.
    keeps_shapes: bool
    # For the closures of custom gradients.
    environment: Environment = dataclasses.field(default_factory=dict)


class _Pass:
    """Lowers one pass through a frame into the default graph, from the `given` values."""

    def __init__(self, job: _Job, frame: Frame, given: dict[int, _Value]) -> None:
        self._job, self._frame = job, frame
        self._given = given
        self._values = dict(given)
        # When each step runs, for its control edges.
        self._alive: dict[Step, Guard] = {}
        self._predicates = guards.Predicates()
        # The run of nodes with one guard that is being collected, and the values set during it.
        self._branch: Subgraph | None = None
        self._branch_guard: Guard = ALWAYS
        self._set_in_branch: list[int] = []
        self._last_use: dict[int, int] = {}
        self._position = 0

    def run(self, wanted: Sequence[SymbolicTensor], targets: Iterable[Node] = ()) -> list[Tensor]:
        roots = [tensor.op for tensor in wanted if id(tensor) not in self._given]
        steps = self._job.schedule.steps(self._frame, [*roots, *targets])
        for position, step in enumerate(steps):
            used = step.inputs if isinstance(step, Node) else [n.outputs[0] for n in step.enters]
            self._last_use |= dict.fromkeys(map(id, used), position)
        self._last_use |= dict.fromkeys(map(id, wanted), len(steps))
        for self._position, step in enumerate(steps):
            if isinstance(step, Frame):
                self._lower_loop(step)
            else:
                self._lower_node(step)
        self._position = len(steps)
        self._close_branch()
        return [self._result(tensor) for tensor in wanted]

    def _result(self, tensor: SymbolicTensor) -> Tensor:
        value = self._values[id(tensor)]
        message = f"{tensor.name} has no value, because its branch was not taken"
        if value.guard is None:
            raise errors.invalid_argument(message)
        if value.guard:
            ops.Assert.many(self._predicates.holds(value.guard), [convert(message)])
        return value.read()

    def _set(self, tensor: SymbolicTensor, value: _Value) -> None:
        if id(tensor) not in self._given:
            self._values[id(tensor)] = value
            self._set_in_branch.append(id(tensor))
            if value.refers_to is None:
                self._job.environment[id(tensor)] = value.tensor

    def _inputs(self, node: Node) -> list[_Value]:
        return [self._values[id(tensor)] for tensor in node.inputs]

    def _under(self, guard: Guard) -> contextlib.AbstractContextManager[Any]:
        """Makes the graph for nodes with this guard the default."""
        if guard != self._branch_guard:
            self._close_branch()
            if guard:
                self._branch, self._branch_guard = Subgraph("guarded"), guard
        return contextlib.nullcontext() if self._branch is None else self._branch.as_default()

    def _close_branch(self) -> None:
        branch, keys, self._set_in_branch = self._branch, self._set_in_branch, []
        if branch is None:
            return
        condition = self._predicates.holds(self._branch_guard)
        self._branch, self._branch_guard = None, ALWAYS
        keys = [
            key
            for key in keys
            if self._last_use.get(key, -1) >= self._position
            and getattr(self._values[key].tensor, "graph", None) is branch
        ]
        results = guards.run_if(condition, branch, [self._values[key].tensor for key in keys])
        for key, result in zip(keys, results, strict=True):
            self._values[key] = self._values[key]._replace(tensor=result)

    def _lower_node(self, node: Node) -> None:
        kind = role(node)
        if kind == "Merge":
            self._lower_merge(node)
            return
        waits = [self._alive.get(other, ALWAYS) for other in node.control_inputs]
        guard = guards.all_of([*(value.guard for value in self._inputs(node)), *waits])
        self._alive[node] = guard = ALWAYS if kind == "ControlTrigger" else guard
        outputs = [_DEAD] * len(node.outputs) if guard is None else self._outputs(node, guard)
        for tensor, value in zip(node.outputs, outputs, strict=True):
            self._set(tensor, value._replace(guard=guards.all_of([guard, value.guard])))

    def _outputs(self, node: Node, guard: Guard) -> list[_Value]:
        kind, op = role(node), node.definition
        if names_resource(node):
            handle = self._job.resources.handle(node)
            if id(handle) in self._job.resources.variables:
                context.variable_accessed(self._job.resources.variables[id(handle)])
            return [_Value(handle, refers_to=node.attrs["dtype"] if kind else None)]
        if kind == "ControlTrigger" or op is ops.NoOp:
            return []
        if kind == "Switch":
            return self._switch_outputs(node)
        if op is ops.Placeholder:
            tensor = node.outputs[0]
            raise errors.InvalidArgumentError(
                None,
                node,
                f"You must feed a value for placeholder tensor {node.name!r} with dtype "
                f"{tensor.dtype.name} and shape {shapes.format_shape(tensor._dims)}",
            )
        if self._only_forwards(node):
            return self._inputs(node)
        # A constant can be anywhere, and the shapes in later branches may depend on it.
        with contextlib.nullcontext() if op is ops.Const else self._under(guard):
            return self._compute(node)

    def _only_forwards(self, node: Node) -> bool:
        if role(node) is not None:
            return not isinstance(node.definition, ReferenceOp)
        if node.definition is not ops.Identity:
            return False
        # A variable's snapshot shares its memory in TensorFlow, and so sees later updates.
        source = node.inputs[0].op
        is_snapshot = names_resource(source) and not node.control_inputs
        value = self._inputs(node)[0]
        return is_snapshot or (bool(value.guard) and value.refers_to is None)

    def _switch_outputs(self, node: Node) -> list[_Value]:
        if node.inputs[1].op in self._frame.conditions:
            return self._inputs(node)[:1] * 2
        if getattr(self._inputs(node)[1].tensor, "graph", None) is self._branch is not None:
            self._close_branch()
        if self._inputs(node)[1].refers_to is not None:
            self._close_branch()
        data, predicate = self._inputs(node)
        test = predicate.read()
        return [data._replace(guard=self._predicates.guard(test, side)) for side in (False, True)]

    def _compute(self, node: Node) -> list[_Value]:
        op, values, graph = node.definition, self._inputs(node), current_graph()
        assert graph is not None
        graph.location = node.location
        try:
            if isinstance(op, ReferenceOp):
                return _apply_to_references(node, op, values)
            attrs = rebound_attrs(node.attrs, self._job.environment)
            if op.node_state is not None:
                attrs = {**attrs, "_state": self._job.resources.state(node)}
            results: Any = dispatch.apply(op, [value.read() for value in values], attrs)
            graph.rename(graph.nodes[-1], node.name)
            if self._job.keeps_shapes:
                for new, old in zip(results, node.outputs, strict=True):
                    if new._dims != old._dims and shapes.compatible(new._dims, old._dims):
                        new.set_shape(old._dims)
        except (TypeError, ValueError, errors.OpError) as error:
            # Constants that reach a branch may break its rules, though it is never taken.
            failure = (
                error if isinstance(error, errors.OpError) else errors.invalid_argument(str(error))
            )
            types = {"output": [tensor.dtype for tensor in node.outputs]}
            failing = UnrunnableOp(op.name, failure, (), types, Effect.EXTERNAL)
            results = dispatch.apply(failing, (), failing.attrs)
        return [_Value(result) for result in results]

    def _lower_merge(self, node: Node) -> None:
        self._close_branch()
        alive = [pair for pair in enumerate(self._inputs(node)) if pair[1].guard is not None]
        if not alive:
            self._alive[node], outputs = None, [_DEAD, _DEAD]
        else:
            guard = self._alive[node] = self._predicates.any_of([v.guard for _, v in alive])
            # A variable is read only where it is alive: elsewhere it may have no value.
            if len(alive) > 1:
                alive = [(i, self._read_where_alive(value)) for i, value in alive]
            wants_index = id(node.outputs[1]) in self._last_use
            position, merged = alive.pop()
            index: Any = convert(np.int32(position)) if wants_index else None
            for position, value in reversed(alive):
                condition = self._predicates.holds(value.guard)
                merged = _Value(guards.choose(condition, value.tensor, merged.tensor))
                if wants_index:
                    index = ops.SelectV2(condition, np.int32(position), index)
            outputs = [merged._replace(guard=guard), _Value(index, guard)]
        for tensor, value in zip(node.outputs, outputs, strict=True):
            self._set(tensor, value)

    def _read_where_alive(self, value: _Value) -> _Value:
        if value.refers_to is None:
            return value
        with (branch := Subgraph("read")).as_default():
            read = value.read()
        (result,) = guards.run_if(self._predicates.holds(value.guard), branch, [read])
        return _Value(result, value.guard)

    def _lower_loop(self, frame: Frame) -> None:
        """Gives a value to the input of each of the loop's Exit nodes."""
        guard = guards.all_of([self._values[id(enter.outputs[0])].guard for enter in frame.enters])
        finals = [_DEAD] * len(frame.heads)
        if guard is not None:
            with self._under(guard):
                entered = {id(t): self._values[id(t)] for n in frame.enters for t in n.outputs}
                finals = _apply_loop(self._job, frame, entered)
        by_head = dict(zip(frame.heads, finals, strict=True))
        for node in frame.exits:
            self._set(node.inputs[0], by_head[_head_of(node, frame)]._replace(guard=guard))


def _apply_to_references(node: Node, op: ReferenceOp, values: list[_Value]) -> list[_Value]:
    inputs = []
    for arg, value in zip(op.signature.inputs, values, strict=True):
        if arg.name in op.references and value.refers_to is None:
            raise ValueError(f"Input {arg.name!r} of {node!r} must be a reference variable")
        inputs.append(value.tensor if arg.name in op.references else value.read())
    (result,) = op.apply_to_handles(inputs, node.attrs)
    is_reference = op.signature.outputs[0].name in op.references
    return [_Value(result, refers_to=values[0].refers_to if is_reference else None)]


def _head_of(exit_node: Node, frame: Frame) -> Node:
    """The loop variable whose last value an Exit gives."""
    node = exit_node.inputs[0].op
    while node.type == "Identity" or role(node) in ("Switch", "Identity"):
        node = node.inputs[0].op
    if node not in frame.heads:
        raise errors.unimplemented(f"{exit_node!r} does not give a variable of {frame!r}")
    return node


def _apply_loop(job: _Job, frame: Frame, entered: dict[int, _Value]) -> list[_Value]:
    """Adds a While op, and gives the last value of each of the frame's variables."""
    edges = [sorted(head.inputs, key=lambda t: role(t.op) != "Enter") for head in frame.heads]
    if len(frame.conditions) != 1 or any(len(e) != 2 or id(e[0]) not in entered for e in edges):
        raise errors.invalid_argument(f"The structure of {frame!r} is malformed")
    outside = {key: value._replace(guard=ALWAYS) for key, value in entered.items()}
    state = [outside[id(first)] for first, _ in edges]
    # A reference goes round the loop unchanged.
    carried = [i for i, head in enumerate(frame.heads) if head.type == "Merge"]

    def evaluate(wanted: Sequence[SymbolicTensor], current: Sequence[Tensor]) -> list[Tensor]:
        for position, tensor in zip(carried, current, strict=True):
            state[position] = _Value(tensor)
        heads = {id(head.outputs[0]): v for head, v in zip(frame.heads, state, strict=True)}
        return _Pass(job, frame, outside | heads).run(wanted, ())

    condition = frame.conditions[0].outputs
    initial = [state[position].read() for position in carried]
    loop = functional.Loop(*evaluate(condition, initial))
    arguments = []
    for position, tensor in zip(carried, initial, strict=True):
        declared = frame.heads[position].outputs[0]._dims if job.keeps_shapes else None
        fact = Fact(declared, tensor.dtype, handle=tensor._fact.handle)
        arguments.append(loop.carry(tensor, fact))
    with loop.graph.as_default():
        updated = evaluate([later for _, later in edges], arguments)
        updated = [updated[position] for position in carried]
        for argument, tensor in zip(arguments, updated, strict=True):
            loop.update(argument, tensor)
        (go,) = evaluate(condition, updated)
    loop.finish(go)
    for position, argument in zip(carried, arguments, strict=True):
        state[position] = _Value(loop.result(argument))
    return state


def prune(
    graph: Graph,
    feeds: Sequence[SymbolicTensor],
    fetches: Sequence[SymbolicTensor],
    targets: Iterable[Node] = (),
    resources: Resources | None = None,
    name: str = "pruned",
) -> Graph:
    """A function from `feeds` to `fetches` that also runs `targets`. It captures its state."""
    captured = dict(zip(map(id, graph.capture_placeholders), graph.captures, strict=True))
    fed = {id(tensor) for tensor in (*feeds, *graph.capture_placeholders)}
    targets = [
        node for node in targets if node.inputs or not fed.intersection(map(id, node.outputs))
    ]
    if graph.keeps_program_order:
        targets += [n for n in graph.nodes if n.effect in (Effect.WRITES, Effect.EXTERNAL)]
    roots = [*(tensor.op for tensor in fetches if id(tensor) not in fed), *targets]
    schedule = Schedule(graph, roots, [*feeds, *graph.capture_placeholders])
    for node in roots:
        if schedule.frames[node] is not schedule.top:
            raise ValueError(f"{node!r} is inside a loop, and so cannot be fetched.")
    keeps_shapes = all(tensor.fact.value is None for tensor in feeds)
    job = _Job(schedule, resources or Resources(), keeps_shapes)
    with context.scoped(handler=None, substitutes=()):
        result = Graph(name)
    with result.as_default():
        given = {key: _Value(tensor) for key, tensor in captured.items()}
        for tensor in feeds:
            argument = result.add_argument(signature_fact(tensor), tensor.op.name)
            given[id(tensor)] = _Value(argument)
        job.environment |= {key: value.tensor for key, value in given.items()}
        outputs = _Pass(job, schedule.top, given).run(fetches, targets)
        result.outputs = [result.capture(output) for output in outputs]
    used = set(map(id, result.captures))
    result.variables |= {k: v for k, v in graph.variables.items() if id(v.handle) in used}
    result.location = None
    return result
