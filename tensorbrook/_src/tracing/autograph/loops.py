"""What converted code does for `while` and `for`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.graph import current_graph
from tensorbrook._src.tracing.autograph.branches import TensorIf, as_condition, is_traced
from tensorbrook._src.tracing.autograph.cursors import Cursor, cursor_for
from tensorbrook._src.tracing.autograph.state import UNDEFINED, Slot, State
from tensorbrook._src.tracing.control import structures
from tensorbrook._src.tracing.control.functional import Loop
from tensorbrook._src.tracing.control.structures import LoopVariable

# Gives the flags that `break` and `return` set.
Stops = Callable[[], tuple[Any, ...]]


class LoopOptions(NamedTuple):
    """The arguments of `set_loop_options`. The first two cannot change a result."""

    parallel_iterations: Any = None
    swap_memory: Any = None
    maximum_iterations: Any = None
    shape_invariants: Any = ()


class _TensorLoop:
    """Traces a loop's body. Call `proceed` before each pass, and make one while it says so.

    That is once, or twice if the body reads a variable that is None at first: since only the first
    step can see that None, it is traced by itself, as a branch.
    """

    def __init__(self, state: State, options: Callable[[], LoopOptions] | None) -> None:
        self._state = state
        self._options = options() if options else LoopOptions()
        self._limit = structures.iteration_limit(self._options.maximum_iterations)
        self._invariants = {
            slot.name: structures.flat_invariants(value, invariant)
            for slot, value in zip(state.slots, state.get(), strict=True)
            for target, invariant in self._options.shape_invariants
            if target is value
        }
        self._next: Callable[[Tensor], bool] = self._start
        # What a cursor needs the loop to carry.
        self.position: Any = ()
        self._first_position: Any = ()

    def proceed(self, test: Any, position: Any = ()) -> bool:
        self.position = position
        return self._next(as_condition(test))

    def _start(self, go: Tensor) -> bool:
        if not any(slot.is_read_first and slot.get() is None for slot in self._state.slots):
            return self._open(go)
        if self._limit is not None:
            go, self._limit = go & (self._limit > 0), self._limit - 1
        self._first_position = self.position
        self._first_step = TensorIf(go, self._state)
        self._next = self._leave_first_step
        return self._first_step.enter_then()

    def _leave_first_step(self, go: Tensor) -> bool:
        self._first_step.enter_else()
        go, self.position = self._first_step.finish(
            [go, False], [self.position, self._first_position], is_first_step=True
        )
        return self._open(go)

    def _open(self, go: Tensor) -> bool:
        self._loop = loop = Loop(go, self._limit)
        self._initial = self._state.get()
        self._position = LoopVariable(loop, "The loop's position", self.position)
        self._variables: dict[Slot, LoopVariable] = {}
        for slot, value in zip(self._state.slots, self._initial, strict=True):
            if slot.is_live and value is not None and structures.is_passable(value):
                invariants = self._invariants.get(slot.name)
                self._variables[slot] = LoopVariable(loop, slot.label, value, invariants)
        for slot, variable in self._variables.items():
            # A step is taken only while no `break` or `return` has been reached.
            slot.set(False if slot.is_flag else variable.inside())
        self.position = self._position.inside()
        loop.graph.open()
        self._next = self._close
        return True

    def _close(self, go: Tensor) -> bool:
        loop = self._loop
        loop.graph.close()
        self._position.update(self.position)
        for slot, before in zip(self._state.slots, self._initial, strict=True):
            after = slot.get()
            if slot not in self._variables:
                if not slot.is_live or after is before:
                    continue
                if before is not None and before is not UNDEFINED:
                    raise TypeError(
                        f"{slot.label} is a {type(before).__name__}, but a loop on a tensor can "
                        "change only tensors."
                    )
                if not structures.is_passable(after):
                    continue  # An object that every step would make alike, such as a layer.
                self._variables[slot] = LoopVariable(loop, slot.label, after, filled=True)
            elif after is UNDEFINED:
                raise ValueError(f"{slot.label} must not be deleted in a loop on a tensor.")
            self._variables[slot].update(after)
        loop.finish(go)
        for slot, variable in self._variables.items():
            slot.set(variable.result())
        return False


class While:
    """Runs in Python until the condition is a tensor, and traces the remaining steps."""

    def __init__(self, state: Callable[[], State], options: Any) -> None:
        self._state, self._options = state, options
        self._loop: _TensorLoop | None = None

    def proceed(self, test: Any) -> Any:
        if self._loop is None:
            if not is_traced(test):
                return test
            self._loop = _TensorLoop(self._state(), self._options)
        return self._loop.proceed(test)


def _traced_items(cursor: Cursor, loop: _TensorLoop, stops: Stops) -> Iterator[Any]:
    go, position = cursor.start()
    while loop.proceed(go, position):
        yield cursor.item(loop.position)
        flags = [convert(flag) for flag in stops() if flag is not False]
        stopped = functools.reduce(ops.LogicalOr, flags) if flags else False
        go, position = cursor.advance(loop.position, stopped)
        go = go & ~stopped if flags else go


def _python_items(iterable: Iterable[Any], stops: Stops) -> Iterator[Any]:
    for item in iterable:
        yield item
        flags = stops()
        if any(map(is_traced, flags)):
            raise NotImplementedError(
                "A `break` or `return` that depends on a tensor cannot end a loop over a Python "
                f"{type(iterable).__name__}. Loop over a tensor, such as tf.range(n)."
            )
        if any(flags):
            return


def for_(iterable: Any, state: Callable[[], State], options: Any, stops: Stops) -> Iterable[Any]:
    cursor = None if current_graph() is None else cursor_for(iterable)
    if cursor is not None:
        return _traced_items(cursor, _TensorLoop(state(), options), stops)
    return _python_items(iterable, stops) if stops() else iterable
