"""Ops that make, fill and empty queues."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, errors
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Effect, define, no_gradient
from tensorbrook._src.core.shapes import Shape, compatible, format_shape, is_static
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.queue_storage import PriorityQueue, Queue, ShufflingQueue

_define = functools.partial(define, gradient=no_gradient, effect=Effect.EXTERNAL)
_COMPONENTS = "component_types: list(type) >= 1; shapes: list(shape) = (); capacity: int = -1"
_TIMEOUT = "timeout_ms: int = -1"
# Queues with a shared name last as long as the process.
_shared: dict[tuple[str, str], Queue] = {}


def _handle_shape(*, component_types: Sequence[DType], shapes: Sequence[Shape]) -> Shape:
    if shapes and len(shapes) != len(component_types):
        raise ValueError(f"There are {len(component_types)} dtypes, but {len(shapes)} shapes")
    return ()


def _making(kind: type[Queue]) -> Callable[..., Queue]:
    def kernel(
        *,
        component_types: tuple[DType, ...],
        shapes: tuple[Shape, ...],
        capacity: int,
        container: str,
        shared_name: str,
        min_after_dequeue: int = 0,
        seed: int = 0,
        seed2: int = 0,
        _state: dict[Any, Queue] | None = None,
    ) -> Queue:
        shapes = shapes or (None,) * len(component_types)
        if kind is PriorityQueue:
            component_types, shapes = (dtypes.int64, *component_types), ((), *shapes)
        queue = kind(component_types, shapes, capacity)
        if isinstance(queue, ShufflingQueue):
            if 0 <= capacity <= min_after_dequeue:
                raise ValueError(f"`min_after_dequeue` must be below the capacity, {capacity}")
            queue.shuffle(min_after_dequeue, (seed, seed2))
        # A node of a graph gives the same queue on every run.
        known = _shared if shared_name else _state
        return queue if known is None else known.setdefault((container, shared_name), queue)

    return kernel


for _name, _kind, _attributes in [
    ("FIFOQueueV2", Queue, _COMPONENTS),
    ("PaddingFIFOQueueV2", Queue, _COMPONENTS),
    (
        "RandomShuffleQueueV2",
        ShufflingQueue,
        f"{_COMPONENTS}; min_after_dequeue: int = 0; seed: int = 0; seed2: int = 0",
    ),
    (
        "PriorityQueueV2",
        PriorityQueue,
        "component_types: list(type) = (); shapes: list(shape); capacity: int = -1",
    ),
]:
    _define(
        _name,
        "-> handle: resource",
        f"{_attributes}; container: string = ''; shared_name: string = ''",
        shape=_handle_shape,
        kernel=_making(_kind),
        node_state=dict,
    )


def as_queue(handle: Any, wanted: Sequence[DType] | None = None) -> Queue:
    if not isinstance(handle, Queue):
        raise TypeError(f"Expected the handle of a queue, but got a {type(handle).__name__}")
    if wanted is not None and tuple(wanted) != handle.dtypes:
        raise TypeError(f"The queue holds {list(handle.dtypes)}, not {list(wanted)}")
    return handle


def _refuse_timeout(timeout_ms: int) -> None:
    if timeout_ms != -1:
        raise ValueError("`timeout_ms` is not supported")


def _enqueue_shape(handle: Fact, components: list[Fact], *, timeout_ms: int) -> list[Shape]:
    _refuse_timeout(timeout_ms)
    return []


def _put(queue: Queue, columns: list[Array]) -> None:
    for position, (column, wanted) in enumerate(zip(columns, queue.shapes, strict=True)):
        if not column.ndim or len(column) != len(columns[0]):
            raise ValueError("All components must have the same first dimension")
        if not compatible(column.shape[1:], wanted):
            raise ValueError(
                f"Component {position} has shape {format_shape(column.shape[1:])}, but the queue "
                f"takes {format_shape(wanted)}"
            )
    queue.put([column[row, ...] for column in columns] for row in range(len(columns[0])))


def _enqueue(handle: Any, components: list[Array], *, Tcomponents: Sequence[DType]) -> None:
    _put(as_queue(handle, Tcomponents), [component[None] for component in components])


def _enqueue_many(handle: Any, components: list[Array], *, Tcomponents: Sequence[DType]) -> None:
    _put(as_queue(handle, Tcomponents), components)


for _name, _kernel in [("QueueEnqueueV2", _enqueue), ("QueueEnqueueManyV2", _enqueue_many)]:
    _define(
        _name,
        "handle: resource, components: Tcomponents ->",
        f"Tcomponents: list(type) >= 1; {_TIMEOUT}",
        shape=_enqueue_shape,
        kernel=_kernel,
    )


def _dequeue_shape(*inputs: Fact, component_types: Sequence[DType], timeout_ms: int) -> list[Shape]:
    """Only the queue knows the shapes."""
    _refuse_timeout(timeout_ms)
    return [None] * len(component_types)


def _dequeue(handle: Any, *, component_types: Sequence[DType]) -> list[Array]:
    return list(as_queue(handle, component_types).take(1)[0])


def _batched(rows: list[Array], shape: Any, dtype: DType) -> Array:
    """The rows stacked, and padded to the longest where `shape` leaves an extent open."""
    if rows and is_static(shape):
        return np.stack(rows)
    longest = [
        max((row.shape[axis] for row in rows), default=extent or 0)
        for axis, extent in enumerate(shape)
    ]
    batch = np.full((len(rows), *longest), b"" if dtype is dtypes.string else 0, dtype.numpy)
    for position, row in enumerate(rows):
        batch[position, ...][tuple(map(slice, row.shape))] = row
    return batch


def _dequeuing_many(or_fewer: bool) -> Callable[..., list[Array]]:
    def kernel(handle: Any, n: Array, *, component_types: Sequence[DType]) -> list[Array]:
        queue = as_queue(handle, component_types)
        if None in queue.shapes:
            raise errors.invalid_argument("Only a queue that was given shapes can make batches")
        if n < 0:
            raise ValueError(f"Cannot dequeue {n} elements")
        elements = queue.take(int(n), or_fewer)
        return [
            _batched([element[position] for element in elements], *layout)
            for position, layout in enumerate(zip(queue.shapes, queue.dtypes, strict=True))
        ]

    return kernel


for _name, _inputs, _taker in [
    ("QueueDequeueV2", "", _dequeue),
    ("QueueDequeueManyV2", ", n: int32", _dequeuing_many(or_fewer=False)),
    ("QueueDequeueUpToV2", ", n: int32", _dequeuing_many(or_fewer=True)),
]:
    _define(
        _name,
        f"handle: resource{_inputs} -> components: component_types",
        f"component_types: list(type) >= 1; {_TIMEOUT}",
        shape=_dequeue_shape,
        kernel=_taker,
    )

_define(
    "QueueCloseV2",
    "handle: resource ->",
    "cancel_pending_enqueues: bool = False",
    shape=rules.no_outputs,
    kernel=lambda handle, *, cancel_pending_enqueues: as_queue(handle).close(
        cancel_pending_enqueues
    ),
)

_define(
    "QueueSizeV2",
    "handle: resource -> size: int32",
    shape=rules.scalar_shape,
    kernel=lambda handle: np.array(len(as_queue(handle)), np.int32),
)

_define(
    "QueueIsClosedV2",
    "handle: resource -> is_closed: bool",
    shape=rules.scalar_shape,
    kernel=lambda handle: np.array(as_queue(handle).is_closed),
)
