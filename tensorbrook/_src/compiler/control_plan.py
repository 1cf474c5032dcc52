"""One plan for a graph with loops and branches: the plans of its pieces, and control steps."""

from __future__ import annotations

import collections
from collections.abc import Collection, Mapping, Sequence

from tensorbrook._src.compiler.control_table import VALUES, Memory, Table
from tensorbrook._src.compiler.cpu.control_steps import Control, Place
from tensorbrook._src.compiler.cpu.target import Target
from tensorbrook._src.compiler.lanes import lane_height, lanes_plan
from tensorbrook._src.compiler.plan import Plan, make_plan
from tensorbrook._src.compiler.stages import SMALLEST_IN_PLACE, Stage, cut, in_memory, is_cut
from tensorbrook._src.graph.graph import Graph, Node, SymbolicTensor
from tensorbrook._src.passes.control.lanes import Lanes
from tensorbrook._src.passes.control.rows import WITH_ROW, byte_size, extents
from tensorbrook._src.passes.control.structure import BRANCH, LOOP, Loop, is_control


class _Block:
    """Adds the steps of one graph, which leave each output at its target or in place of its donor.

    `donors` maps outputs to the inputs whose memory they may take, by position. `steady` has the
    places of the inputs that are the same in each step of the loop around it, or else in most runs.
    `pitches` has, by id, the bytes from row to row of the stacks that are part of wider ones.
    """

    def __init__(
        self,
        table: Table,
        graph: Graph,
        inputs: Sequence[Place],
        targets: Sequence[Place],
        donors: Mapping[int, int],
        steady: Collection[Place],
        pitches: Mapping[int, int] | None = None,
    ) -> None:
        self._pitches = pitches or {}
        self._table, self._graph = table, graph
        self._inputs, self._targets, self._donors = inputs, targets, donors
        self._steady = set(steady)
        self._stages = cut(graph)
        self._results = [in_memory(tensor) for tensor in graph.outputs]
        self._uses = collections.Counter(
            id(tensor) for stage in self._stages for tensor in stage.inputs
        )
        self._uses.update(map(id, self._results))
        # Last to first, so that a value which a loop both carries and stacks goes to the former.
        self._target_of = dict(zip(map(id, self._results[::-1]), targets[::-1], strict=True))
        self._memory = {id(t): Memory(p) for t, p in zip(graph.inputs, inputs, strict=True)}

    def add(self, donates_last: bool = False) -> set[int]:
        """Gives the outputs that are in place. With `donates_last`, only the last piece may write
        to a donor: no check can fail after that."""
        table = self._table
        for stage in self._stages:
            if stage is self._stages[-1 if donates_last else 0]:
                for position in self._donors.values():
                    donor = Memory(self._inputs[position], is_owned=True)
                    self._memory[id(self._graph.inputs[position])] = donor
            kind = stage.nodes[0].definition if len(stage.nodes) == 1 else None
            if kind is LOOP:
                if not self._add_lanes(stage.nodes[0], stage):
                    self._add_loop(stage.nodes[0], stage)
            elif kind is BRANCH:
                self._add_branch(stage.nodes[0], stage)
            elif stage.nodes:
                self._add_piece(stage)
            self._uses.subtract(map(id, stage.inputs))
            self._release([*stage.inputs, *stage.outputs])
        in_place = {
            output
            for output, position in self._donors.items()
            if self._place(self._results[output]) == self._inputs[position]
        }
        for output, tensor in enumerate(self._results):
            if output not in in_place:
                table.copy(self._targets[output], self._place(tensor), tensor)
        self._uses.clear()
        self._release(self._results)
        return in_place

    def _release(self, tensors: Sequence[SymbolicTensor]) -> None:
        for tensor in tensors:
            if not self._uses[id(tensor)] and id(tensor) in self._memory:
                self._table.release(self._memory.pop(id(tensor)))

    def _place(self, tensor: SymbolicTensor) -> Place:
        if tensor.fact.value is not None:
            return self._table.constant(tensor.fact.value)
        return self._memory[id(tensor)].place

    def _is_spare(self, tensor: SymbolicTensor) -> bool:
        """Whether the stage being added, which takes it, may write over it."""
        memory = self._memory.get(id(tensor))
        return memory is not None and memory.is_owned and self._uses[id(tensor)] == 1

    def _new(self, tensor: SymbolicTensor) -> Place:
        target = self._target_of.get(id(tensor))
        memory = self._table.allocate(byte_size(tensor)) if target is None else Memory(target)
        self._memory[id(tensor)] = memory
        return memory.place

    def _updates(self, stage: Stage) -> dict[int, int]:
        """From a piece's outputs to the inputs that they should replace."""
        if is_cut(stage.nodes[0]):
            return {0: 0} if self._is_spare(stage.inputs[0]) else {}
        outputs = {id(tensor): position for position, tensor in enumerate(stage.outputs)}
        inputs = {id(tensor): position for position, tensor in enumerate(stage.inputs)}
        pairs = ((self._results[new], self._graph.inputs[old]) for new, old in self._donors.items())
        return {
            outputs[id(new)]: inputs[id(old)]
            for new, old in pairs
            if id(new) in outputs and id(old) in inputs and self._is_spare(old)
        }

    def _add_piece(self, stage: Stage) -> None:
        table, updates = self._table, self._updates(stage)
        graph = stage.as_graph(self._graph)
        if stage.nodes[0].definition is WITH_ROW and is_cut(stage.nodes[0]):
            graph.arguments = list(stage.nodes[0].inputs)
        inputs = list(map(self._place, stage.inputs))
        steady = [position for position, place in enumerate(inputs) if place in self._steady]
        plan = make_plan(graph, updates, table.target, table.threads, steady)
        derived = [table.derive(each, inputs) for each in plan.derived]
        slots = dict(enumerate([*inputs, *derived, *map(table.constant, plan.constants)], 1))
        repeated = []
        for output, (tensor, (slot, _)) in enumerate(zip(stage.outputs, plan.results, strict=True)):
            if slot not in slots:
                slots[slot] = self._new(tensor)
            elif slot - 1 in plan.overwritten and updates.get(output) == slot - 1:
                self._memory[id(tensor)] = self._memory.pop(id(stage.inputs[slot - 1]))
            else:
                repeated.append((self._new(tensor), slots[slot], tensor))
        table.run(plan, [slots[slot] for slot in sorted(slots)])
        for each in repeated:
            table.copy(*each)

    def _add_branch(self, node: Node, stage: Stage) -> None:
        table = self._table
        cond, *inputs = map(self._place, stage.inputs)
        targets = [self._new(tensor) for tensor in stage.outputs]
        jump = table.control(Control.JUMP_IF_FALSE, 0, 0, *cond, description="if:")
        for is_last, block in enumerate(node.callees()):
            with table.indented():
                _Block(table, block.graph, inputs, targets, {}, self._steady).add()
            skip = 0 if is_last else table.control(Control.JUMP, 0, 0, description="else:")
            table.aim(jump, len(table))
            jump = skip

    def _add_lanes(self, node: Node, stage: Stage) -> bool:
        """Whether the loop's batch could be divided among the threads."""
        table, loop = self._table, Loop(node)
        lanes = Lanes.of(loop) if table.threads > 1 else None
        if lanes is None or (height := lane_height(loop, lanes.batch, table.threads)) is None:
            return False
        sources = [(source, lanes.row_of(source)) for source in lanes.sources]
        inputs = [
            self._place(stage.inputs[source.value] if isinstance(source.value, int) else row)
            for source, row in sources
        ]
        outputs = [self._new(tensor) for tensor in stage.outputs]
        steady = [
            p for p, (each, _) in enumerate(sources) if not each.is_divided and not each.is_scanned
        ]
        pitches = [byte_size(row) for row in (*(row for _, row in sources), *loop.body.outputs)]
        strides = [pitch // lanes.batch for pitch in pitches]
        for position, (source, _) in enumerate(sources):
            strides[position] *= source.is_divided
        plans, all_strides, slots = [], [], list[Place]()
        with table.prepared():
            for rows in filter(None, (height, lanes.batch % height)):
                graph = lanes.graph(rows)
                by_id = dict(zip(map(id, graph.inputs + graph.outputs), pitches, strict=True))
                plans.append(plan := _plan(graph, {}, table.target, 1, steady, by_id))
                given = [table.derive(each, inputs) for each in plan.derived]
                given += map(table.constant, plan.constants)
                slots += *inputs, *given, *outputs
                all_strides.append(
                    strides[: len(inputs)] + [0] * len(given) + strides[len(inputs) :]
                )
            table.run(lanes_plan(loop, lanes.batch, height, plans, all_strides), slots)
        return True

    def _carried_memory(self, tensor: SymbolicTensor) -> Memory:
        if self._is_spare(tensor):
            return self._memory.pop(id(tensor))
        memory = self._table.allocate(byte_size(tensor))
        self._table.copy(memory.place, self._place(tensor), tensor)
        return memory

    def _add_loop(self, node: Node, stage: Stage) -> None:
        table, loop = self._table, Loop(node)
        count, scanned_end = len(loop.carried), len(loop.carried) + len(loop.scanned)
        fixed = [self._place(tensor) for tensor in stage.inputs[scanned_end:]]
        tables = [self._place(tensor) for tensor in stage.inputs[count:scanned_end]]
        tables += [self._new(tensor) for tensor in stage.outputs[count:]]
        strides = [
            self._pitches.get(id(tensor), byte_size(tensor) // loop.steps)
            for tensor in (*node.inputs[count:scanned_end], *stage.outputs[count:])
        ]
        # A step reads one of a carried value's two buffers and writes the other.
        buffers = [self._carried_memory(tensor) for tensor in stage.inputs[:count]]
        buffers += [table.allocate(byte_size(tensor)) for tensor in stage.inputs[:count]]
        starts = [memory.place for memory in buffers] + [
            Place(cell, offset + stride * (loop.steps - 1) * loop.backwards)
            for (cell, offset), stride in zip(tables, strides, strict=True)
        ]
        *cells, counter, spare = table.new_cells(len(starts) + 2)
        old, new, cursors = cells[:count], cells[count : 2 * count], cells[2 * count :]
        inputs = [*map(Place, old + cursors[: len(loop.scanned)]), *fixed]
        targets = list(map(Place, new + cursors[len(loop.scanned) :]))
        large = {p: p for p in range(count) if byte_size(loop.nexts[p]) >= SMALLEST_IN_PLACE}
        advance = [(counter, Place(counter, 1))] + [
            (cursor, Place(cursor, -stride if loop.backwards else stride))
            for cursor, stride in zip(cursors, strides, strict=True)
        ]
        with table.prepared():
            heading = f"repeat {loop.steps} times:" if loop.steps else "repeat while true:"
            table.move([*zip(cells, starts, strict=True), (counter, Place(VALUES))], heading)
            start = len(table)
            if not loop.steps:
                table.control(Control.JUMP_IF_FALSE, 0, 0, old[0], 0)
            with table.indented():
                in_place = _Block(table, loop.body, inputs, targets, large, fixed).add()
            for position, (a, b) in enumerate(zip(old, new, strict=True)):
                if position not in in_place:
                    advance += (spare, Place(a)), (a, Place(b)), (b, Place(spare))
            table.move(advance)
            if loop.steps:
                back = table.control(Control.JUMP_IF_BELOW, 0, 0, counter, VALUES, loop.steps)
            else:
                back = table.control(Control.JUMP, 0, 0)
                table.aim(start, back + 1)
            table.aim(back, start)
        for position, final in enumerate(stage.outputs[:count]):
            memory, other = buffers[position::count]
            if position in in_place:
                table.release(other)
            else:
                memory = Memory(Place(old[position]), memory.blocks + other.blocks, is_owned=True)
            self._memory[id(final)] = memory


def plan_segment(
    graph: Graph, updates: Mapping[int, int], target: Target, threads: int, steady: Collection[int]
) -> Plan:
    """As `make_plan`, for a graph that may have loops and branches."""
    # A lone write of a row has nothing to gain.
    if not any(is_control(n) or is_cut(n.inputs[0].op) for n in graph.nodes if is_cut(n)):
        return make_plan(graph, updates, target, threads, steady)
    return _plan(graph, updates, target, threads, steady)


def _plan(
    graph: Graph,
    updates: Mapping[int, int],
    target: Target,
    threads: int,
    steady: Collection[int],
    pitches: Mapping[int, int] | None = None,
) -> Plan:
    table = Table(target, threads, len(graph.inputs), steady)
    targets = [table.imported_place() for _ in graph.outputs]
    steady_places = [table.inputs[position] for position in steady]
    in_place = _Block(table, graph, table.inputs, targets, updates, steady_places, pitches).add(
        donates_last=True
    )
    results = [
        updates[output] if output in in_place else (targets[output], extents(tensor), tensor.dtype)
        for output, tensor in enumerate(graph.outputs)
    ]
    return table.finish(results)
