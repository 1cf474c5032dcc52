"""A table of steps while it is put together from several plans, with its cells and its arena."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from tensorbrook._src.compiler.cpu.control_steps import Control, Place, move_words
from tensorbrook._src.compiler.cpu.executor import StepWord
from tensorbrook._src.compiler.cpu.steps import Step
from tensorbrook._src.compiler.cpu.target import Target
from tensorbrook._src.compiler.memory import Arena, footprint
from tensorbrook._src.compiler.plan import Derived, Plan
from tensorbrook._src.compiler.primitives import Extents
from tensorbrook._src.compiler.summary import Summary
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array
from tensorbrook._src.graph.graph import SymbolicTensor
from tensorbrook._src.passes.control.rows import byte_size

_CELL_BYTES = 8
VALUES = 0  # The cell that points to the arena's values, which lie after all the cells.


class Memory(NamedTuple):
    place: Place
    # The parts of the arena, as start and size, that are free once the value is dead.
    blocks: tuple[tuple[int, int], ...] = ()
    # Whether its last user may write to it.
    is_owned: bool = False


class _Preparation(NamedTuple):
    """A value that a loop's steps share, such as packed weights, to be made before the first."""

    plan: Plan
    inputs: list[Place]
    cell: int


def _control_step(kind: Control, *words: int) -> Step:
    return Step(None, [kind, *words], 1, 1, 1, 1, 0)


class Table:
    """`steady` has the positions of the inputs that seldom change from run to run."""

    def __init__(
        self, target: Target, threads: int, input_count: int, steady: Collection[int]
    ) -> None:
        self.target, self.threads = target, threads
        self._steps: list[Step] = []
        self._summaries: list[Summary] = []
        self._depth = 0
        self._arena, self._scratch = Arena(), footprint(1)
        self._cell_count = 1
        # The cells that keep one value for the whole run, and the moves that set them.
        self._fixed = {VALUES}
        self._setup: list[tuple[int, Place]] = []
        self.inputs = [self.imported_place() for _ in range(input_count)]
        self._steady = {self.inputs[position]: position for position in steady}
        self._derived: list[tuple[Derived, Place]] = []
        self._constants: dict[int, tuple[Array, Place]] = {}
        self._preparations: list[_Preparation] = []

    def __len__(self) -> int:
        return len(self._steps)

    def new_cells(self, count: int) -> range:
        self._cell_count += count
        return range(self._cell_count - count, self._cell_count)

    def imported_place(self) -> Place:
        (cell,) = self.new_cells(1)
        self._fixed.add(cell)
        return Place(cell)

    def constant(self, value: Array) -> Place:
        if id(value) not in self._constants:
            self._constants[id(value)] = value, self.imported_place()
        return self._constants[id(value)][1]

    def derive(self, derived: Derived, inputs: Sequence[Place]) -> Place:
        """Where a piece with these inputs finds a value: kept between runs, or made for a loop."""
        place, sources = self.imported_place(), [inputs[position] for position in derived.inputs]
        if all(source in self._steady for source in sources):
            positions = [self._steady[source] for source in sources]
            self._derived.append((Derived(derived.plan, positions), place))
        else:
            self._preparations.append(_Preparation(derived.plan, sources, place.cell))
        return place

    def allocate(self, size: int) -> Memory:
        start = self._arena.allocate(size := footprint(size))
        return Memory(Place(VALUES, start), ((start, size),), is_owned=True)

    def release(self, memory: Memory) -> None:
        for block in memory.blocks:
            self._arena.release(*block)

    def control(self, kind: Control, *words: int, description: str = "") -> int:
        """Adds a step, and gives its number."""
        self._steps.append(_control_step(kind, *words))
        self._summaries.append(Summary(description and "  " * self._depth + description, {}, 0, 0))
        return len(self) - 1

    def move(self, moves: Sequence[tuple[int, Place]], description: str = "") -> None:
        if moves:
            self.control(Control.MOVE, *move_words(moves), description=description)

    def copy(self, destination: Place, source: Place, tensor: SymbolicTensor) -> None:
        if destination != source:
            self.control(Control.COPY, *destination, *source, byte_size(tensor))

    def aim(self, jump: int, destination: int) -> None:
        between = self._steps[min(jump, destination) : max(jump, destination)]
        words = sum(StepWord.SIZE + len(step.words) for step in between)
        self._steps[jump].words[1:3] = destination - jump, words if destination > jump else -words

    def run(self, plan: Plan, slots: Sequence[Place]) -> None:
        """Adds a plan's steps. `slots` are all of its slots but the arena."""
        if not plan.steps:
            return
        arena, frame = self.allocate(plan.arena), self.new_cells(1 + len(slots))
        moves = list(zip(frame, [arena.place, *slots], strict=True))
        self._setup += [move for move in moves if move[1].cell in self._fixed]
        self.move([move for move in moves if move[1].cell not in self._fixed])
        self.control(Control.ENTER, frame.start)
        self._steps += plan.steps
        indent = "  " * self._depth
        self._summaries += [each._replace(kernel=indent + each.kernel) for each in plan.summaries]
        self._scratch = max(self._scratch, plan.scratch)
        self.release(arena)

    @contextlib.contextmanager
    def indented(self) -> Iterator[None]:
        self._depth += 1
        yield
        self._depth -= 1

    @contextlib.contextmanager
    def prepared(self) -> Iterator[None]:
        """Holds a whole loop, and puts before it the steps that make its derived values."""
        start, outer, self._preparations = len(self), self._preparations, []
        yield
        steps, summaries = self._steps[start:], self._summaries[start:]
        del self._steps[start:], self._summaries[start:]
        # Past the arena's end, since the loop may have used any of its gaps.
        blocks = []
        for plan, _, cell in self._preparations:
            (((size,), dtype),) = plan.allocations
            blocks.append((self._arena.size, footprint(size * dtype.size)))
            self._setup.insert(0, (cell, Place(VALUES, self._arena.size)))
            self._arena.size += blocks[-1][1]
        for plan, inputs, cell in self._preparations:
            self.run(plan, [*inputs, *map(self.constant, plan.constants), Place(cell)])
        self.release(Memory(Place(VALUES), tuple(blocks)))
        self._steps += steps
        self._summaries += summaries
        self._preparations = outer

    def finish(self, outputs: Sequence[int | tuple[Place, Extents, DType]]) -> Plan:
        """Each output is the position of the input that it overwrites, or a new array."""
        places = [*self.inputs, *(p for _, p in (*self._derived, *self._constants.values()))]
        results: list[tuple[int, Extents | None]] = []
        for output in outputs:
            places += [] if isinstance(output, int) else [output[0]]
            results.append((1 + output if isinstance(output, int) else len(places), None))
        header = footprint(self._cell_count * _CELL_BYTES)
        imports = [(place.cell, Place(slot)) for slot, place in enumerate(places, 1)]
        opening = [
            _control_step(Control.IMPORT, *move_words([(VALUES, Place(0, header)), *imports])),
            _control_step(Control.MOVE, *move_words(self._setup)),
        ]
        return Plan(
            opening + self._steps,
            [Summary("", {}, 0, 0)] * len(opening) + self._summaries,
            header + self._arena.size,
            self._scratch,
            [derived for derived, _ in self._derived],
            [value for value, _ in self._constants.values()],
            [output[1:] for output in outputs if not isinstance(output, int)],
            results,
            sorted(output for output in outputs if isinstance(output, int)),
        )
