"""Takes out of a program the work that need not be repeated while its weights stay the same.

That is packing, Winograd's filter transform, and small values such as batch normalization's scale.
"""

from __future__ import annotations

from collections.abc import Iterable

from tensorbrook._src.compiler.primitives import SOURCES, Kind, Primitive, Program, View

# Anything larger but packed weights would cost more memory than it saves time.
_LARGEST_KEPT = 1 << 16


def _is_worth_keeping(primitive: Primitive) -> bool:
    if not primitive.is_steady or primitive.kind in SOURCES:
        return False
    return primitive.kind is Kind.PACK or 1 < primitive.size <= _LARGEST_KEPT


def split_steady(program: Program) -> tuple[Program, list[Primitive]]:
    """The program that runs every time, and the steady values that it now only reads."""
    remaining = {view.source for view in program.results}
    kept: set[Primitive] = set()
    for primitive in reversed(program.primitives):
        if primitive in remaining or primitive.kind is Kind.CHECK:
            remaining.add(primitive)
            for position, view in enumerate(primitive.operands):
                is_changed = primitive.kind is Kind.PUT and position == 0
                is_kept = _is_worth_keeping(view.source) and not is_changed
                (kept if is_kept else remaining).add(view.source)
    primitives = [each for each in program.primitives if each in remaining]
    return Program(primitives, program.results), _in_order(kept - remaining)


def program_for(value: Primitive) -> Program:
    needed, pending = {value}, [value]
    while pending:
        new = {view.source for view in pending.pop().operands} - needed
        needed |= new
        pending += new
    return Program(_in_order(needed), [View.whole(value, (value.size,))])


def _in_order(primitives: Iterable[Primitive]) -> list[Primitive]:
    return sorted(primitives, key=lambda each: each.index)
