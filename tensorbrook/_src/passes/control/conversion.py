"""While, If and Case become loops and branches on dense tensors of static shapes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, errors, shapes
from tensorbrook._src.core.conversion import wrap_constant
from tensorbrook._src.core.op import Effect
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import EagerTensor, Tensor, static_value
from tensorbrook._src.graph.graph import Callee, Graph, Node, SymbolicTensor, signature_fact
from tensorbrook._src.graph.replay import (
    Environment,
    must_run,
    nested_nodes,
    nodes_needed,
    replay,
    replay_nodes,
)
from tensorbrook._src.ops.building import int_vector
from tensorbrook._src.passes.control import buffers, rows
from tensorbrook._src.passes.control.buffers import Buffer, Dense, Form, Value, pack
from tensorbrook._src.passes.control.claims import StepGraph
from tensorbrook._src.passes.control.counters import Carried, Course, foresee
from tensorbrook._src.passes.control.structure import (
    Draft,
    Origin,
    Runner,
    apply_branch,
    changes_state,
)
from tensorbrook._src.passes.driver import Rewrite, RewritingGraph
from tensorbrook._src.passes.pipeline import graph_to_inline

# A body is traced a few times, and one inside it as often for each of those.
_DEEPEST_NESTING = 3
_MOST_TRACES = 10
# Looking ahead takes time and memory for each step. Lists and products gain most from it.
_STEPS_FORESEEN, _STEPS_FORESEEN_FOR_GAIN = 1 << 11, 1 << 17
# A branch copies its results, which for a list must not make each step as slow as the list is long.
_LARGEST_BRANCHED_LIST = 64 << 10
_LOOSE_LIST = "a list's length or the shape of its elements is not fixed"


class _UnsuitedError(Exception):
    """Its text says why an op stays with the interpreter."""


class _UnsizedError(_UnsuitedError):
    """The same, for a reason that may be gone once the op's inputs have values."""


def _unpacked(tensor: Tensor) -> Value:
    value = buffers.unpack(tensor)
    if value is None:
        if tensor.dtype is dtypes.variant:
            raise _UnsizedError(_LOOSE_LIST)
        raise _UnsizedError("a shape is known only at run time")
    return value


def _joined(a: Form, b: Form) -> Form:
    form = buffers.joined(a, b)
    if form is None:
        raise _UnsuitedError("a shape depends on the path taken")
    return form


def _truth(condition: Tensor) -> Tensor:
    if condition._dims != () or not (condition.dtype.is_bool or condition.dtype.is_numeric):
        raise _UnsuitedError("the condition is not a scalar")
    return condition if condition.dtype.is_bool else ops.NotEqual(condition, 0)


def _is_passed_on(before: SymbolicTensor, after: SymbolicTensor) -> bool:
    while after.op.definition is ops.Identity:
        after = after.op.inputs[0]
    return after is before or before.dtype is dtypes.resource


class _LoopConverter:
    """Traces a body again until the forms of its lists, and what is known of it, stay the same."""

    def __init__(self, node: Node, origin: Origin) -> None:
        self._node, self._origin = node, origin
        self._cond, self._body = (graph_to_inline(node.attrs[key]) for key in ("cond", "body"))
        pairs = enumerate(zip(self._body.inputs, self._body.outputs, strict=True))
        self._changing = [position for position, pair in pairs if not _is_passed_on(*pair)]
        # By position and index, whether each of their components turns out to stay the same.
        self._is_steady: dict[tuple[int, int], bool] = {}

    def convert(self) -> Sequence[Tensor]:
        inputs = self._node.inputs
        if changes_state(self._cond) or _draws(self._cond):
            raise _UnsuitedError("its condition has effects")
        go = _truth(replay(self._cond, inputs)[0])
        if static_value(go) is not None and not static_value(go):
            return inputs
        # A list that is only passed on need not be packed, if nothing turns out to read it.
        self._values = [
            Value(Dense((), tensor.dtype), [tensor])
            if position not in self._changing
            and tensor.dtype is dtypes.variant
            and not buffers.unpack(tensor)
            else _unpacked(tensor)
            for position, tensor in enumerate(inputs)
        ]
        has_lists = any(isinstance(value.form, Buffer) for value in self._values)
        for _ in range(_MOST_TRACES):
            if not self._trace(go):
                continue
            carried = [
                Carried(*each, self._draft.next_of(each.inside)) for each in self._draft.carried
            ]
            gains = has_lists or any(node.type == "MatMul" for node in self._step.nodes)
            most = _STEPS_FORESEEN_FOR_GAIN if gains else _STEPS_FORESEEN
            course = foresee(self._draft.graph, carried, most)
            if course is None or not self._make_room(course):
                results = self._finish(carried, course)
                for position in self._changing:
                    buffers.supersede(inputs[position])
                return results
        raise _UnsuitedError("its lists keep changing their form")

    def _trace(self, go: Tensor) -> bool:
        """Whether the step gave values like those that it took. If not, those are made wider."""
        self._step = graph = StepGraph.like(self._node.graph, self._body.name)
        self._draft = draft = Draft(graph, self._origin, 0, False)
        go_inside = draft.carry(go)
        self._arguments = [self._enter(*each) for each in enumerate(self._values)]
        for outside, inside in draft.carried:
            if outside.fact.value is not None:
                graph.first_arguments[id(inside)] = EagerTensor(outside.fact.value, outside.dtype)
        with graph.as_default():
            state = [pack(value) for value in self._arguments]
            results = replay(self._body, state)
            for position in self._changing:
                state[position] = results[position]
            draft.update(go_inside, _truth(replay(self._cond, state)[0]))
            after = {p: value for p in self._changing if (value := buffers.unpack(state[p]))}
        forms = {p: _joined(self._arguments[p].form, value.form) for p, value in after.items()}
        wider = [p for p, form in forms.items() if form != self._arguments[p].form]
        for position in wider:
            self._values[position] = buffers.widened(self._values[position], forms[position])
        if wider:
            return False
        is_settled = True
        for position, value in after.items():
            with graph.as_default():
                nexts = buffers.widened(value, forms[position]).components
            for index, pair in enumerate(
                zip(self._arguments[position].components, nexts, strict=True)
            ):
                draft.update(*pair)
                is_settled &= self._note((position, index), stays=pair[0] is pair[1])
        if is_settled:  # Until then, knowing more of the others might have fixed a shape.
            for position in set(self._changing) - after.keys():
                _unpacked(state[position])
        return is_settled

    def _note(self, component: tuple[int, int], stays: bool) -> bool:
        """Whether the trace has taken a component for what it is: steady, or changing."""
        was_steady = self._is_steady.get(component, False)
        self._is_steady[component] = stays and self._is_steady.get(component, True)
        return self._is_steady[component] == was_steady

    def _enter(self, position: int, value: Value) -> Value:
        draft, inside = self._draft, []
        for index, tensor in enumerate(value.components):
            changes = position in self._changing and not self._is_steady.get((position, index))
            inside.append(draft.carry(tensor) if changes else draft.fix(tensor))
        return Value(value.form, inside)

    def _make_room(self, course: Course) -> bool:
        """Whether some list needed more room."""
        grew = False
        for position in self._changing:
            form, (length, *_) = self._arguments[position]
            length = self._draft.next_of(length)
            if not isinstance(form, Buffer) or not course.knows(length):
                continue
            if (longest := int(course.at_each_step(length).max())) > form.capacity:
                wider = form._replace(capacity=longest)
                self._values[position] = buffers.widened(self._values[position], wider)
                grew = True
        if grew and not course.is_exact:
            self._origin = self._origin._replace(overallocates=True)
        return grew

    def _finish(self, carried: Sequence[Carried], course: Course | None) -> list[Tensor]:
        for claim in self._step.claims:
            if not (course and course.knows(claim) and course.at_each_step(claim).all()):
                raise _UnsizedError("the length of a list or a slice depends on data")
        ends: list[Any] = [each.after for each in carried]
        for node in nodes_needed(self._step, ends, effects=True):
            if not all(shapes.is_static(tensor._dims) for tensor in node.outputs):
                raise _UnsizedError(f"it holds {node.type}: a shape is known only at run time")
            if any(t.dtype is dtypes.variant and t.op.type == "Placeholder" for t in node.inputs):
                raise _UnsizedError(_LOOSE_LIST)
        flags = [tensor for tensor in self._node.inputs if tensor.dtype is dtypes.resource]
        if course is None and any(t.fact.handle == ((), dtypes.bool) for t in flags):
            raise _UnsuitedError("it may be waiting for another thread to set a bool variable")
        if course is not None and course.is_exact:
            finals = _counted(self._draft, carried, course, self._node.graph)
        else:
            self._draft.finish()
            finals = {id(each.before): self._draft.final(each.before) for each in carried}
        results: list[Tensor] = list(self._node.inputs)
        for position in self._changing:
            form, initial = self._values[position]
            pairs = zip(self._arguments[position].components, initial, strict=True)
            results[position] = pack(Value(form, [finals.get(id(a), given) for a, given in pairs]))
        return results


def _draws(graph: Graph) -> bool:
    return any(node.effect is Effect.RANDOM for node in nested_nodes(graph))


def _runs_backwards(body: Graph, course: Course) -> bool:
    """Whether more of the rows that it reads come last to first."""
    picks = (course.values.get(id(n.inputs[1])) for n in body.nodes if n.type == "GatherV2")
    return (
        sum(np.sign(each[-1] - each[0]) for each in picks if each is not None and each.ndim == 1)
        < 0
    )


def _counted(
    traced: Draft, carried: Sequence[Carried], course: Course, outer: Graph
) -> dict[int, Tensor]:
    """Adds the loop with its counters as constant rows. Gives the last value of each argument."""
    body = traced.graph
    body.finish([each.after for each in carried])
    backwards = _runs_backwards(body, course)
    draft = Draft(RewritingGraph.like(outer, body.name), traced.origin, course.steps, backwards)
    environment: Environment = {id(inside): draft.fix(outside) for outside, inside in traced.fixed}
    for node in body.nodes:
        for tensor in node.outputs:
            if (values := course.values.get(id(tensor))) is not None:
                ordered = values[::-1].copy() if backwards else values
                environment[id(tensor)] = draft.scan(wrap_constant(ordered, tensor.dtype))
    others = [each for each in carried if id(each.before) not in course.values]
    environment |= {id(each.before): draft.carry(each.initial) for each in others}
    with draft.graph.as_default():
        replay_nodes(body.nodes, environment)
    for each, after in zip(carried, body.outputs, strict=True):
        if id(each.before) not in course.values:
            draft.update(environment[id(each.before)], environment[id(after)])
    draft.finish()
    finals = {id(each.before): draft.final(environment[id(each.before)]) for each in others}
    for each in carried:
        if course.knows(each.after):
            last = course.at_each_step(each.after)[-1, ...]
            finals[id(each.before)] = wrap_constant(last, each.after.dtype)
    return finals


Maker = Callable[[Sequence[Tensor]], Sequence[Tensor]]


def _branch(
    outer: Graph, cond: Tensor, inputs: Sequence[Tensor], makers: Sequence[Maker], origin: Origin
) -> list[Tensor]:
    """Adds a choice between what two functions make of `inputs`."""
    values = list(map(_unpacked, inputs))
    passed = {id(t): t for value in values for t in value.components if static_value(t) is None}
    graphs, outcomes = [], []
    for make in makers:
        graphs.append(graph := RewritingGraph.like(outer, "branch"))
        inside = {key: graph.add_argument(signature_fact(t)) for key, t in passed.items()}
        with graph.as_default():
            arguments = [
                pack(Value(form, [inside.get(id(t), graph.folded(t)) for t in components]))
                for form, components in values
            ]
            outcomes.append(list(map(_unpacked, make(arguments))))
    forms = [_joined(a.form, b.form) for a, b in zip(*outcomes, strict=True)]
    columns = []
    for graph, outcome in zip(graphs, outcomes, strict=True):
        with graph.as_default():
            pairs = zip(outcome, forms, strict=True)
            columns.append([t for pair in pairs for t in buffers.widened(*pair).components])
    shared = [_shared(graphs, list(passed.values()), pair) for pair in zip(*columns, strict=True)]
    for graph, column in zip(graphs, columns, strict=True):
        graph.finish([t for t, same in zip(column, shared, strict=True) if same is None])
    outputs = iter(apply_branch(cond, list(passed.values()), graphs, origin))
    results = buffers.split(forms, [next(outputs) if same is None else same for same in shared])
    for form, components in results:
        if isinstance(form, Buffer) and form.declared and isinstance(outer, StepGraph):
            copied = [t for t in components if id(t) not in passed]
            if sum(map(rows.byte_size, copied)) > _LARGEST_BRANCHED_LIST:
                raise _UnsuitedError("a branch changes a large list")
    return list(map(pack, results))


def _shared(graphs: Sequence[Graph], passed: Sequence[Tensor], pair: Sequence[Any]) -> Any:
    """The outer tensor that both branches give, if they give the same constant or input."""
    a, b = map(static_value, pair)
    if a is not None and b is not None and a.tobytes() == b.tobytes():
        return wrap_constant(a, pair[0].dtype)
    found = zip(passed, *(graph.arguments for graph in graphs), strict=True)
    return next((given for given, x, y in found if x is pair[0] and y is pair[1]), None)


def _convert_if(node: Node, origin: Origin) -> Sequence[Tensor]:
    cond, *inputs = node.inputs
    makers = [functools.partial(replay, graph_to_inline(callee)) for callee in node.callees()]
    return _branch(node.graph, _truth(cond), inputs, makers, origin)


def _convert_case(node: Node, origin: Origin) -> Sequence[Tensor]:
    graphs = [graph_to_inline(callee) for callee in node.callees()]

    def choose(first: int, end: int, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        """By halves, so that the nesting stays shallow."""
        if end - first == 1:
            return replay(graphs[first], inputs[1:])
        middle = (first + end) // 2
        halves = [functools.partial(choose, *half) for half in ((first, middle), (middle, end))]
        index: Any = inputs[0]
        return _branch(index.graph, index < middle, inputs, halves, origin)

    index, *inputs = node.inputs
    last = int_vector(len(graphs) - 1)  # Which is the default.
    return choose(0, len(graphs), [ops.SelectV2(index < 0, last, index), *inputs])


def _require_compiled_effects(node: Node) -> None:
    """Saves tracing, in vain, such as a training loop over a dataset."""
    for inner in (each for callee in node.callees() for each in callee.graph.nodes):
        op = inner.definition
        is_rewritten = op.name.startswith(("Assert", "CheckNumerics", "TensorArray"))
        if must_run(inner) and op.is_memoized and not (op.update or op.expand or is_rewritten):
            raise _UnsuitedError(f"it holds {op.name}: the op has no lowering")


class Converter:
    """The rewrites. `kept` says, by an op's first callee, why that op is not to be converted."""

    def __init__(self, interpret: Callable[[Graph], Runner], kept: Mapping[Callee, str]) -> None:
        self._interpret, self._kept = interpret, kept
        self._depth = 0

    def rewrites(self) -> list[Rewrite]:
        kinds: dict[str, Callable[[Node, Origin], Sequence[Tensor]]] = {
            "While": self._convert_while,
            "If": _convert_if,
            "Case": _convert_case,
        }
        return [
            Rewrite(functools.partial(self._attempt, convert), (kind, f"Stateless{kind}"))
            for kind, convert in kinds.items()
        ]

    def _convert_while(self, node: Node, origin: Origin) -> Sequence[Tensor]:
        if self._depth == _DEEPEST_NESTING:
            raise _UnsuitedError(f"loops are nested more than {_DEEPEST_NESTING} deep")
        self._depth += 1
        try:
            return _LoopConverter(node, origin).convert()
        finally:
            self._depth -= 1

    def _attempt(self, convert: Callable[[Node, Origin], Any], node: Node) -> Any:
        callee, graph = node.callees()[0], node.graph
        if "_obstacle" in node.attrs:
            return None
        reason, start = self._kept.get(callee), len(graph.nodes)
        if reason is None:
            try:
                _require_compiled_effects(node)
                return convert(node, Origin(callee, self._interpret))
            except _UnsuitedError as error:
                reason = str(error)
                node.attrs = {**node.attrs, "_lacks_sizes": isinstance(error, _UnsizedError)}
            except (ValueError, TypeError, errors.OpError):  # It is an error only if it is reached.
                reason = "these shapes make one of its ops fail"
        for abandoned in graph.nodes[start:]:
            abandoned.effect = Effect.NONE  # So that it is pruned.
        node.attrs = {**node.attrs, "_obstacle": reason}
        return None
