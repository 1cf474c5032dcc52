"""Queues, which pass tensors between threads."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tensorbrook._src.core import dtypes as all_dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.op import Op
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.library.random.seeds import get_seed


def _listed(items: Any) -> list[Any]:
    return list(items) if isinstance(items, list | tuple) else [items]


def _shape_list(shapes: Any) -> list[TensorShape] | None:
    """A single shape may be given bare."""
    if shapes is None:
        return None
    if isinstance(shapes, TensorShape) or all(isinstance(x, int | None) for x in shapes):
        shapes = [shapes]
    return list(map(TensorShape, shapes))


@api
def _new_queue(op: Op, name: str | None, **attrs: Any) -> Tensor:
    return op(**attrs)


class QueueBase:
    """A queue whose elements are tuples of tensors, or with `names`, dicts of them."""

    def __init__(self, dtypes: Any, shapes: Any, names: Any, queue_ref: Tensor) -> None:
        self.dtypes = list(dtypes)
        self.shapes = [TensorShape(each) for each in shapes or [None] * len(self.dtypes)]
        self.names, self.queue_ref = names and _listed(names), queue_ref
        if {len(self.shapes), len(self.names or self.dtypes)} != {len(self.dtypes)}:
            raise ValueError(f"{len(self.dtypes)} dtypes need as many shapes and names.")

    def _create(
        self, op: Op, dtypes: Any, shapes: Any, names: Any, shared_name: Any, **attrs: Any
    ) -> None:
        kinds, layouts = list(map(all_dtypes.as_dtype, _listed(dtypes))), _shape_list(shapes)
        for shape in layouts or ():
            if op is not ops.PaddingFIFOQueueV2 and not shape.is_fully_defined():
                raise ValueError(f"All shapes must be fully defined, but they are {layouts}.")
            if shape.rank is None:
                raise ValueError(f"All shapes must have a known rank, but they are {layouts}.")
        handle = _new_queue(
            op, component_types=kinds, shapes=layouts or [], shared_name=shared_name or "", **attrs
        )
        if op is ops.PriorityQueueV2:
            kinds, layouts = [all_dtypes.int64, *kinds], layouts and [TensorShape([]), *layouts]
        QueueBase.__init__(self, kinds, layouts, names, handle)

    @property
    def name(self) -> str:
        """The name of its node; empty for a queue that is not in a graph."""
        node = getattr(self.queue_ref, "op", None)
        return "" if node is None else node.name

    def _components(self, vals: Any) -> list[Tensor]:
        if isinstance(vals, Mapping) != bool(self.names):
            raise ValueError("A queue with `names` takes dicts, and one without takes lists.")
        if self.names and set(vals) != set(self.names):
            raise ValueError(f"The queue has the names {self.names}, not {list(vals)}.")
        values = [vals[key] for key in self.names] if self.names else _listed(vals)
        if len(values) != len(self.dtypes):
            raise ValueError(f"The queue has {len(self.dtypes)} components, not {len(values)}.")
        return list(map(convert, values, self.dtypes))

    def _element(self, op: Op, *count: Any, batch: Sequence[int | None] = ()) -> Any:
        tensors = op.many(self.queue_ref, *count, component_types=self.dtypes)
        for tensor, shape in zip(tensors, self.shapes, strict=True):
            tensor.set_shape(TensorShape(batch).concatenate(shape))
        if self.names:
            return dict(zip(self.names, tensors, strict=True))
        return tensors[0] if len(tensors) == 1 else tensors

    @api
    def enqueue(self, vals: Any, name: str | None = None) -> None:
        """Adds an element, once there is room."""
        components = self._components(vals)
        for component, shape in zip(components, self.shapes, strict=True):
            component.shape.assert_is_compatible_with(shape)
        ops.QueueEnqueueV2.many(self.queue_ref, components)

    @api
    def enqueue_many(self, vals: Any, name: str | None = None) -> None:
        """Adds an element for each row of the components."""
        components = self._components(vals)
        for component, shape in zip(components, self.shapes, strict=True):
            component.shape.with_rank_at_least(1)[1:].assert_is_compatible_with(shape)
        ops.QueueEnqueueManyV2.many(self.queue_ref, components)

    @api
    def dequeue(self, name: str | None = None) -> Any:
        """Waits for an element. A queue that is closed and empty raises OutOfRangeError."""
        return self._element(ops.QueueDequeueV2)

    @api
    def dequeue_many(self, n: Any, name: str | None = None) -> Any:
        """A batch of `n` elements."""
        known = static_value(n := convert(n, all_dtypes.int32))
        batch = [None if known is None or known < 0 else int(known)]
        return self._element(ops.QueueDequeueManyV2, n, batch=batch)

    @api
    def dequeue_up_to(self, n: Any, name: str | None = None) -> Any:
        """A batch of `n` elements, or of the last ones of a closed queue."""
        return self._element(ops.QueueDequeueUpToV2, n, batch=[None])

    @api
    def close(self, cancel_pending_enqueues: bool = False, name: str | None = None) -> None:
        """Refuses further elements; those that wait for room still get in, unless cancelled."""
        ops.QueueCloseV2.many(self.queue_ref, cancel_pending_enqueues=cancel_pending_enqueues)

    @api
    def is_closed(self, name: str | None = None) -> Tensor:
        return ops.QueueIsClosedV2(self.queue_ref)

    @api
    def size(self, name: str | None = None) -> Tensor:
        return ops.QueueSizeV2(self.queue_ref)


class FIFOQueue(QueueBase):
    """Gives its elements in the order in which they came."""

    def __init__(
        self,
        capacity: int,
        dtypes: Any,
        shapes: Any = None,
        names: Any = None,
        shared_name: str | None = None,
        name: str = "fifo_queue",
    ) -> None:
        self._create(
            ops.FIFOQueueV2, dtypes, shapes, names, shared_name, capacity=capacity, name=name
        )


class PaddingFIFOQueue(QueueBase):
    """A FIFOQueue whose shapes may have unknown extents, which a batch pads with zeros."""

    def __init__(
        self,
        capacity: int,
        dtypes: Any,
        shapes: Any,
        names: Any = None,
        shared_name: str | None = None,
        name: str = "padding_fifo_queue",
    ) -> None:
        self._create(
            ops.PaddingFIFOQueueV2, dtypes, shapes, names, shared_name, capacity=capacity, name=name
        )


class PriorityQueue(QueueBase):
    """Its elements start with an int64, and it gives the one with the least first."""

    def __init__(
        self,
        capacity: int,
        types: Any,
        shapes: Any = None,
        names: Any = None,
        shared_name: str | None = None,
        name: str = "priority_queue",
    ) -> None:
        self._create(
            ops.PriorityQueueV2, types, shapes, names, shared_name, capacity=capacity, name=name
        )


class RandomShuffleQueue(QueueBase):
    """Gives its elements in a random order, and keeps `min_after_dequeue` until it is closed."""

    def __init__(
        self,
        capacity: int,
        min_after_dequeue: int,
        dtypes: Any,
        shapes: Any = None,
        names: Any = None,
        seed: int | None = None,
        shared_name: str | None = None,
        name: str = "random_shuffle_queue",
    ) -> None:
        first, second = get_seed(seed)
        self._create(
            ops.RandomShuffleQueueV2,
            dtypes,
            shapes,
            names,
            shared_name,
            capacity=capacity,
            min_after_dequeue=min_after_dequeue,
            seed=first or 0,
            seed2=second or 0,
            name=name,
        )
