"""One plan for a graph with loops and branches: the plans of its pieces, and control steps."""

from __future__ import annotations

import collections
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from tensorbrook._src.compiler.cpu.control_steps import Control, Place, move_words
from tensorbrook._src.compiler.cpu.executor import StepWord
from tensorbrook._src.compiler.cpu.steps import Step
from tensorbrook._src.compiler.cpu.target import Target
from tensorbrook._src.compiler.memory import Arena, footprint
from tensorbrook._src.compiler.plan import Derived, Plan, make_plan
from tensorbrook._src.compiler.stages import SMALLEST_IN_PLACE, Stage, cut, in_memory, is_cut
from tensorbrook._src.compiler.summary import Summary
from tensorbrook._src.core.facts import Array
from tensorbrook._src.graph.graph import Graph, Node, SymbolicTensor
from tensorbrook._src.passes.control.rows import WITH_ROW, byte_size, extents
from tensorbrook._src.passes.control.structure import BRANCH, LOOP, Loop, is_control

_CELL_BYTES = 8
_VALUES = 0  # The cell that points to the arena's values, which lie after all the cells.


class _Memory(NamedTuple):
    place: Place
    # The parts of the arena, as start and size, that are free once the value is dead.
    blocks: tuple[tuple[int, int], ...] = ()
    # Whether its last user may write to it.
    is_owned: bool = False


class _Table:
    """The steps so far, and the cells and memory that they use."""

    def __init__(self, target: Target, threads: int) -> None:
        self.target, self.threads = target, threads
        self.steps: list[Step] = []
        self.summaries: list[Summary] = []
        self.derived: list[tuple[Derived, int]] = []
        self.depth = 0
        self.arena, self.scratch = Arena(), 0
        self.constants: dict[int, tuple[Array, int]] = {}
        self.cell_count = 1
        # The cells that keep one value for the whole run, and the moves that set them.
        self._steady = {_VALUES}
        self.setup: list[tuple[int, Place]] = []

    def new_cells(self, count: int = 1) -> int:
        self.cell_count += count
        return self.cell_count - count

    def imported_cell(self) -> int:
        self._steady.add(cell := self.new_cells())
        return cell

    def constant(self, value: Array) -> Place:
        if id(value) not in self.constants:
            self.constants[id(value)] = value, self.imported_cell()
        return Place(self.constants[id(value)][1])

    def derive(self, derived: Derived) -> Place:
        self.derived.append((derived, self.imported_cell()))
        return Place(self.derived[-1][1])

    def allocate(self, size: int) -> _Memory:
        start = self.arena.allocate(size := footprint(size))
        return _Memory(Place(_VALUES, start), ((start, size),), is_owned=True)

    def release(self, memory: _Memory) -> None:
        for block in memory.blocks:
            self.arena.release(*block)

    def control(self, kind: Control, *words: int, description: str = "") -> int:
        """Adds a step, and gives its number."""
        self.steps.append(_control_step(kind, *words))
        self.summaries.append(Summary(description and "  " * self.depth + description, {}, 0, 0))
        return len(self.steps) - 1

    def move(self, moves: Sequence[tuple[int, Place]]) -> None:
        if moves:
            self.control(Control.MOVE, *move_words(moves))

    def copy(self, destination: Place, source: Place, tensor: SymbolicTensor) -> None:
        if destination != source:
            self.control(Control.COPY, *destination, *source, byte_size(tensor))

    def aim(self, jump: int, destination: int) -> None:
        between = self.steps[min(jump, destination) : max(jump, destination)]
        words = sum(StepWord.SIZE + len(step.words) for step in between)
        self.steps[jump].words[1:3] = destination - jump, words if destination > jump else -words

    def run(self, plan: Plan, slots: Sequence[Place]) -> None:
        """Adds a plan's steps. `slots` are all of its slots but the arena."""
        if not plan.steps:
            return
        arena = self.allocate(plan.arena)
        frame = self.new_cells(1 + len(slots))
        moves = list(enumerate([arena.place, *slots], frame))
        self.setup += [move for move in moves if move[1].cell in self._steady]
        self.move([move for move in moves if move[1].cell not in self._steady])
        self.control(Control.ENTER, frame)
        self.steps += plan.steps
        self.summaries += [s._replace(kernel="  " * self.depth + s.kernel) for s in plan.summaries]
        self.scratch = max(self.scratch, plan.scratch)
        self.release(arena)


def _control_step(kind: Control, *words: int) -> Step:
    return Step(None, [kind, *words], 1, 1, 1, 1, 0)


class _Block:
    """Adds the steps of one graph, which leave each output at its target or in place of its donor.

    `donors` maps outputs to the inputs whose memory they may take, by position.
    """

    def __init__(
        self,
        table: _Table,
        graph: Graph,
        inputs: Sequence[Place],
        targets: Sequence[Place],
        donors: Mapping[int, int],
    ) -> None:
        self._table, self._graph = table, graph
        self._inputs, self._targets, self._donors = inputs, targets, donors
        self._stages = cut(graph)
        self._results = [in_memory(tensor) for tensor in graph.outputs]
        self._uses = collections.Counter(
            id(tensor) for stage in self._stages for tensor in stage.inputs
        )
        self._uses.update(map(id, self._results))
        # Last to first, so that a value which a loop both carries and stacks goes to the former.
        self._target_of = dict(zip(map(id, self._results[::-1]), targets[::-1], strict=True))
        self._memory = {id(t): _Memory(p) for t, p in zip(graph.inputs, inputs, strict=True)}

    def add(self, donates_last: bool = False) -> set[int]:
        """Gives the outputs that are in place. With `donates_last`, only the last piece may write
        to a donor: no check can fail after that."""
        table = self._table
        for stage in self._stages:
            if stage is self._stages[-1 if donates_last else 0]:
                for position in self._donors.values():
                    donor = _Memory(self._inputs[position], is_owned=True)
                    self._memory[id(self._graph.inputs[position])] = donor
            kind = stage.nodes[0].definition if len(stage.nodes) == 1 else None
            if kind is LOOP:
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
        memory = self._table.allocate(byte_size(tensor)) if target is None else _Memory(target)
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
        plan = make_plan(graph, updates, table.target, table.threads)
        slots = dict(enumerate(map(self._place, stage.inputs), 1))
        slots |= enumerate(map(table.derive, plan.derived), 1 + len(slots))
        slots |= enumerate(map(table.constant, plan.constants), 1 + len(slots))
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
            table.depth += 1
            _Block(table, block.graph, inputs, targets, {}).add()
            table.depth -= 1
            skip = 0 if is_last else table.control(Control.JUMP, 0, 0, description="else:")
            table.aim(jump, len(table.steps))
            jump = skip

    def _carried_memory(self, tensor: SymbolicTensor) -> _Memory:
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
        strides = [byte_size(t) for t in (*(each.inside for each in loop.scanned), *loop.stacked)]
        # A step reads one of a carried value's two buffers and writes the other.
        buffers = [self._carried_memory(tensor) for tensor in stage.inputs[:count]]
        buffers += [table.allocate(byte_size(tensor)) for tensor in stage.inputs[:count]]
        starts = [memory.place for memory in buffers] + [
            Place(cell, offset + stride * (loop.steps - 1) * loop.backwards)
            for (cell, offset), stride in zip(tables, strides, strict=True)
        ]
        first = table.new_cells(len(starts) + 2)
        *cells, counter, spare = range(first, table.cell_count)
        old, new, cursors = cells[:count], cells[count : 2 * count], cells[2 * count :]
        heading = f"repeat {loop.steps} times:" if loop.steps else "repeat while true:"
        moves = move_words([*zip(cells, starts, strict=True), (counter, Place(_VALUES))])
        start = table.control(Control.MOVE, *moves, description=heading) + 1
        if not loop.steps:
            table.control(Control.JUMP_IF_FALSE, 0, 0, old[0], 0)

        inputs = [*map(Place, old + cursors[: len(loop.scanned)]), *fixed]
        targets = list(map(Place, new + cursors[len(loop.scanned) :]))
        large = [p for p in range(count) if byte_size(loop.nexts[p]) >= SMALLEST_IN_PLACE]
        table.depth += 1
        in_place = _Block(table, loop.body, inputs, targets, {p: p for p in large}).add()
        table.depth -= 1

        advance = [(counter, Place(counter, 1))]
        for cursor, stride in zip(cursors, strides, strict=True):
            advance.append((cursor, Place(cursor, -stride if loop.backwards else stride)))
        for position, (a, b, final) in enumerate(zip(old, new, stage.outputs, strict=False)):
            memory, other = buffers[position], buffers[count + position]
            if position in in_place:
                table.release(other)
            else:
                advance += (spare, Place(a)), (a, Place(b)), (b, Place(spare))
                memory = _Memory(Place(a), memory.blocks + other.blocks, is_owned=True)
            self._memory[id(final)] = memory
        table.move(advance)
        if loop.steps:
            back = table.control(Control.JUMP_IF_BELOW, 0, 0, counter, _VALUES, loop.steps)
        else:
            back = table.control(Control.JUMP, 0, 0)
            table.aim(start, back + 1)
        table.aim(back, start)


def plan_segment(
    graph: Graph, updates: Mapping[int, int], target: Target, threads: int, steady: Collection[int]
) -> Plan:
    """As `make_plan`, for a graph that may have loops and branches."""
    # A lone write of a row has nothing to gain.
    if not any(is_control(n) or is_cut(n.inputs[0].op) for n in graph.nodes if is_cut(n)):
        return make_plan(graph, updates, target, threads, steady)
    table = _Table(target, threads)
    inputs, targets = ([table.imported_cell() for _ in ts] for ts in (graph.inputs, graph.outputs))
    block = _Block(table, graph, list(map(Place, inputs)), list(map(Place, targets)), updates)
    in_place = block.add(donates_last=True)

    cells = inputs + [cell for _, cell in (*table.derived, *table.constants.values())]
    results: list[tuple[int, tuple[int, ...] | None]] = []
    allocations = []
    for output, tensor in enumerate(graph.outputs):
        if output in in_place:
            results.append((1 + updates[output], None))
        else:
            cells.append(targets[output])
            results.append((len(cells), None))
            allocations.append((extents(tensor), tensor.dtype))
    header = footprint(table.cell_count * _CELL_BYTES)
    imports = [(_VALUES, Place(0, header)), *((c, Place(slot)) for slot, c in enumerate(cells, 1))]
    opening = [
        _control_step(Control.IMPORT, *move_words(imports)),
        _control_step(Control.MOVE, *move_words(table.setup)),
    ]
    return Plan(
        opening + table.steps,
        [Summary("", {}, 0, 0)] * len(opening) + table.summaries,
        header + table.arena.size,
        table.scratch or footprint(1),
        [derived for derived, _ in table.derived],
        [value for value, _ in table.constants.values()],
        allocations,
        results,
        sorted(updates[output] for output in in_place),
    )
