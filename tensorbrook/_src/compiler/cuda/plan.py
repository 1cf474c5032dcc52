"""From a pure graph with static shapes to launches of kernels and of cuBLAS."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from tensorbrook._src.compiler.cuda.builder import CudaBuilder, Matrices
from tensorbrook._src.compiler.cuda.kernels import GpuKernel
from tensorbrook._src.compiler.fusion import Group, fuse
from tensorbrook._src.compiler.loops import to_loop
from tensorbrook._src.compiler.lowering.table import lower
from tensorbrook._src.compiler.memory import plan_arena
from tensorbrook._src.compiler.primitives import Extents, Kind, Primitive
from tensorbrook._src.compiler.schedule import schedule
from tensorbrook._src.compiler.slots import Slots, inputs_of, possible_updates
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array
from tensorbrook._src.graph.graph import Graph

Place = tuple[int, int]  # A slot and a byte offset.
STATUS_BYTES = 4


class Launch(NamedTuple):
    kernel: GpuKernel
    arrays: list[Place]


class Product(NamedTuple):
    """C = A @ B, for a batch of matrices. C is dense."""

    dtype: DType
    count: int  # type: ignore[assignment]
    rows: int
    depth: int
    columns: int
    a: Matrices
    b: Matrices
    arrays: list[Place]


class GpuPlan(NamedTuple):
    """Its slots and results are as in a plan for the CPU."""

    steps: list[Launch | Product]
    arena: int  # Bytes, the last of which are the status word.
    has_checks: bool
    constants: list[Array]
    allocations: list[tuple[Extents, DType]]
    results: list[tuple[int, Extents | None]]
    overwritten: list[int]


def _launch(group: Group, slots: Slots, has_checks: bool) -> Launch:
    arrays: dict[Place, int] = {}

    def number(primitive: Primitive) -> Place:
        return arrays.setdefault(slots.locate(primitive), len(arrays)), 0

    extents = group.layout.extents()
    loop, words = to_loop(group, number, extents)
    is_guarded = has_checks and slots.overwrites(group)
    return Launch(GpuKernel(loop, tuple(words), extents, len(arrays), is_guarded), list(arrays))


def _product(product: Primitive, slots: Slots) -> Product:
    a, b = product.operands
    places = [(*slots.locate(view.source), view.offset * view.dtype.size) for view in (a, b)]
    arrays = [(slot, start + further) for slot, start, further in places] + [slots.locate(product)]
    (count, rows, depth), left, right = a.shape, Matrices.of(a), Matrices.of(b)
    assert left and right
    return Product(product.dtype, count, rows, depth, b.shape[-1], left, right, arrays)


def make_gpu_plan(graph: Graph, updates: Mapping[int, int]) -> GpuPlan:
    """`updates` maps outputs to the inputs whose memory they may take, by position."""
    program = lower(graph, CudaBuilder())
    inputs = inputs_of(program, graph)
    # cuBLAS would write even after a check had failed.
    possible = possible_updates(program, inputs, updates).items()
    wanted = {new: old for new, old in possible if new.kind is not Kind.MATMUL}
    order = schedule(fuse(program, rows_in_turn=False), wanted)
    slots = Slots(program, inputs, order)
    slots.offsets, arena = plan_arena(order.groups, slots.of)
    has_checks = any(group.root.kind is Kind.CHECK for group in order.groups)
    steps = [
        _product(group.anchor, slots) if group.anchor else _launch(group, slots, has_checks)
        for group in order.groups
        if not slots.is_idle(group)
    ]
    arrays = slots.constants, slots.allocations, slots.results, slots.overwritten
    return GpuPlan(steps, arena + STATUS_BYTES, has_checks, *arrays)
