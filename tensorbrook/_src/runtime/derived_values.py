"""Packed weights and their like: computed once for each version of their variables.

They are shared by all plans that want the same value, so a model has one packed copy whatever the
number of its batch sizes and functions. Each is freed when a variable changes or its plans go.
"""

from __future__ import annotations

import weakref
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from tensorbrook._src.compiler.plan import Derived
from tensorbrook._src.core import mapped_files
from tensorbrook._src.core.allocation import aligned_empty
from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.lazy import lazy_property
from tensorbrook._src.graph.graph import SymbolicTensor
from tensorbrook._src.runtime import native_code
from tensorbrook._src.runtime.arenas import new_arena
from tensorbrook._src.runtime.interpreter import picker
from tensorbrook._src.runtime.linked import Linked, dense

# The compiler makes constants of up to this many elements afresh for each plan.
_SMALL_CONSTANT = 4096


class _Value:
    def __init__(self, array: Array, constants: Sequence[Array]) -> None:
        self.array = array
        self._constants = constants  # Its key has their addresses, which must not be reused.


_values: weakref.WeakValueDictionary[Hashable, _Value] = weakref.WeakValueDictionary()


class _Held(NamedTuple):
    cells: Sequence[Any]
    arrays: list[Array]
    values: list[_Value]


class _Snapshot:
    """The values for one version of each variable, until any of those changes."""

    def __init__(self) -> None:
        self.held: list[_Held] | None = []

    def expire(self) -> None:
        self.held = None


def recipe(derived: Derived) -> Hashable:
    """Equal for values that are computed alike, from the same constants."""
    plan = derived.plan
    steps = tuple(
        (step.kernel, step.calls, step.rows, step.columns, *step.words) for step in plan.steps
    )
    constants = (c.tobytes() if c.size <= _SMALL_CONSTANT else id(c) for c in plan.constants)
    return steps, tuple(constants)  # type: ignore[return-value]


def compute(linked: Linked, inputs: Sequence[Array]) -> Array:
    result = aligned_empty(*linked.allocations[0])
    linked.run([new_arena(linked.arena_bytes), *inputs, *linked.constants, result])
    for array in inputs:
        mapped_files.drop_pages(array)
    return result


class DerivedValues:
    """Those of one plan, whose steady inputs are variables."""

    def __init__(
        self, derived: Sequence[Derived], inputs: Sequence[SymbolicTensor], threads: int
    ) -> None:
        self._derived, self._inputs, self._threads = derived, inputs, threads
        self._cells = picker(sorted({position for each in derived for position in each.inputs}))
        self._snapshot = _Snapshot()
        self.misses = 0  # How many calls in a row have found them out of date.

    @lazy_property
    def _linked(self) -> list[Linked]:
        """All at once, so that LLVM has given back its memory before the values take theirs."""
        linked = [Linked(each.plan, self._threads) for each in self._derived]
        native_code.release_compiler()
        return linked

    def arrays(self, values: Sequence[Any]) -> list[Array]:
        held, cells = self._snapshot.held, self._cells(values)
        if held and held[0].cells == cells:
            self.misses = 0
            return held[0].arrays
        self.misses += 1
        snapshot = _Snapshot()
        held = snapshot.held  # If a variable changes meanwhile, this list is never seen again.
        found = [self._value(number, values, snapshot) for number in range(len(self._derived))]
        arrays = [value.array for value in found]
        assert held is not None
        held.append(_Held(cells, arrays, found))
        self._snapshot = snapshot
        return arrays

    def _value(self, number: int, values: Sequence[Any], snapshot: _Snapshot) -> _Value:
        derived = self._derived[number]
        reads = [values[position].read_version(snapshot) for position in derived.inputs]
        key = recipe(derived), *(version for _, version in reads)
        value = _values.get(key)
        if value is None:
            linked, slots = self._linked[number], []
            for position, (array, _) in zip(derived.inputs, reads, strict=True):
                shape, dtype = self._inputs[position].fact.handle  # type: ignore[misc]
                slots.append(dense(array, shape, dtype.numpy))
            value = _values[key] = _Value(compute(linked, slots), derived.plan.constants)
        return value
