"""The last stage of a pipeline of queues: threads compute examples, and a run takes a batch."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

from tensorbrook._src.compat.v1.graph_building import require_graph
from tensorbrook._src.compat.v1.queue_runners import QueueRunner, add_queue_runner
from tensorbrook._src.compat.v1.respelling import respelled
from tensorbrook._src.compat.v1.summary import scalar
from tensorbrook._src.compat.v1.variable_scope import name_scope
from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.core.sparse_tensor import SparseTensor
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library import queues
from tensorbrook._src.ops import building


def _components(example: Any) -> list[Any]:
    items = [example[key] for key in sorted(example)] if isinstance(example, Mapping) else example
    if not (values := [x if isinstance(x, SparseTensor) else convert(x) for x in items]):
        raise ValueError("There must be at least one tensor to make batches of.")
    return values


def _rows(value: Any, is_batch: bool, keep: Tensor | None) -> Tensor:
    """The examples that a value adds to the queue. Sparse ones wait there as three strings."""
    if isinstance(value, SparseTensor):
        serialize = ops.SerializeManySparse if is_batch else ops.SerializeSparse
        value = serialize(value.indices, value.values, value.dense_shape)
    rows: Tensor = value if is_batch else ops.ExpandDims(value, 0)
    if keep is None:
        return rows
    kept = ops.Where(ops.BroadcastTo(keep, ops.Shape(rows)[:1]))
    return ops.GatherV2(rows, ops.Reshape(kept, [-1]), 0)


def _restored(batch: Tensor, like: Any) -> Any:
    if isinstance(like, SparseTensor):
        return SparseTensor(*ops.DeserializeManySparse.many(batch, dtype=like.dtype))
    return batch


def _batches(
    tensors_list: Any,
    batch_size: Any,
    capacity: int,
    enqueue_many: bool,
    allow_smaller_final_batch: bool,
    name: str,
    num_threads: int = 1,
    keep_input: Any = None,
    min_after_dequeue: int | None = None,
    seed: int | None = None,
    shapes: Any = None,
    dynamic_pad: bool = False,
    shared_name: str | None = None,
) -> Any:
    require_graph("Batching by queues")
    with name_scope(name):
        sources = list(map(_components, tensors_list))
        keep = None if keep_input is None else convert(keep_input, dtypes.bool)
        columns = [[_rows(value, enqueue_many, keep) for value in each] for each in sources]
        shapes = shapes or [
            functools.reduce(TensorShape.merge_with, (rows.shape[1:] for rows in same))
            for same in zip(*columns, strict=True)
        ]
        layout = [rows.dtype for rows in columns[0]], shapes, None
        queue: queues.QueueBase
        if min_after_dequeue is None:
            kind = queues.PaddingFIFOQueue if dynamic_pad else queues.FIFOQueue
            queue, reserve = kind(capacity, *layout, shared_name), 0
            label = f"fraction_of_{capacity}_full"
        else:
            reserve = min_after_dequeue
            if capacity <= reserve:
                raise ValueError(f"`capacity` must be above `min_after_dequeue`, {reserve}.")
            queue = queues.RandomShuffleQueue(capacity, reserve, *layout, seed, shared_name)
            label = f"fraction_over_{reserve}_of_{capacity - reserve}_full"
        add_queue_runner(QueueRunner(queue, list(map(queue.enqueue_many, columns)) * num_threads))
        spare = building.cast(ops.Maximum(queue.size() - reserve, 0), dtypes.float32)
        scalar(label, spare / (capacity - reserve))
        taken = (queue.dequeue_up_to if allow_smaller_final_batch else queue.dequeue_many)(
            batch_size
        )
        results = list(map(_restored, taken if isinstance(taken, list) else [taken], sources[0]))
    if isinstance(tensors_list[0], Mapping):
        return dict(zip(sorted(tensors_list[0]), results, strict=True))
    return results[0] if len(results) == 1 else results


def _batcher(default_name: str, leading: str) -> Callable[..., Any]:
    def batches(name: str = default_name, **given: Any) -> Any:
        """Batches of examples. A `_join` function has a thread for each of several sources.

        A `maybe_` function drops the examples for which `keep_input` is false.
        """
        if "tensors" in given:
            given["tensors_list"] = [given.pop("tensors")]
        return _batches(name=name, **given)

    padding = "" if "shuffle" in default_name else "dynamic_pad=False, "
    return respelled(
        batches,
        f"{leading}, enqueue_many=False, shapes=None, {padding}allow_smaller_final_batch=False, "
        "shared_name=None, name=None",
    )


_SIZES = "batch_size, capacity, min_after_dequeue"
batch = _batcher("batch", "tensors, batch_size, num_threads=1, capacity=32")
batch_join = _batcher("batch_join", "tensors_list, batch_size, capacity=32")
maybe_batch = _batcher("batch", "tensors, keep_input, batch_size, num_threads=1, capacity=32")
maybe_batch_join = _batcher("batch_join", "tensors_list, keep_input, batch_size, capacity=32")
shuffle_batch = _batcher("shuffle_batch", f"tensors, {_SIZES}, num_threads=1, seed=None")
shuffle_batch_join = _batcher("shuffle_batch_join", f"tensors_list, {_SIZES}, seed=None")
maybe_shuffle_batch = _batcher(
    "shuffle_batch", f"tensors, {_SIZES}, keep_input, num_threads=1, seed=None"
)
maybe_shuffle_batch_join = _batcher(
    "shuffle_batch_join", f"tensors_list, {_SIZES}, keep_input, seed=None"
)
