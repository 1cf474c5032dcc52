"""The first stage of a pipeline of queues: it gives the rows of a tensor, epoch after epoch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tensorbrook._src.compat.v1.assignment import count_up_to
from tensorbrook._src.compat.v1.collections import GraphKeys
from tensorbrook._src.compat.v1.graph_building import require_graph
from tensorbrook._src.compat.v1.queue_runners import QueueRunner, add_queue_runner
from tensorbrook._src.compat.v1.summary import scalar
from tensorbrook._src.compat.v1.variable_scope import name_scope
from tensorbrook._src.compat.v1.variables import VariableV1
from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.debugging.assertions import Assert
from tensorbrook._src.library.flow.scopes import control_dependencies
from tensorbrook._src.library.io.files import matching_files
from tensorbrook._src.library.queues import FIFOQueue
from tensorbrook._src.library.random import stateful
from tensorbrook._src.ops.building import cast


def match_filenames_once(pattern: Any, name: str | None = None) -> VariableV1:
    """A variable that holds the paths that match. In a graph it is local, and so is not saved."""
    paths, label = matching_files(pattern), name or "matching_filenames"
    return VariableV1(paths, False, [GraphKeys.LOCAL_VARIABLES], validate_shape=False, name=label)


def limit_epochs(tensor: Any, num_epochs: int | None = None, name: str | None = None) -> Any:
    """`tensor`, which raises OutOfRangeError after `num_epochs` runs. The count is a local."""
    if num_epochs is None:
        return tensor
    if num_epochs <= 0:
        raise ValueError(f"`num_epochs` must be positive, not {num_epochs}.")
    with name_scope(name, "limit_epochs"):
        zero = convert(0, dtypes.int64)
        epochs = VariableV1(zero, False, [GraphKeys.LOCAL_VARIABLES], name="epochs")
        with control_dependencies([count_up_to(epochs, num_epochs)]):
            return ops.Identity(tensor)


def input_producer(
    input_tensor: Any,
    element_shape: Any = None,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    summary_name: str | None = None,
    name: str | None = None,
    cancel_op: Any = None,
) -> FIFOQueue:
    """A queue that a runner fills with the rows of a tensor."""
    require_graph("An input producer")
    with name_scope(name, "input_producer") as scope:
        rows = convert(input_tensor)
        shape = rows.shape[1:].merge_with(element_shape)
        queue = FIFOQueue(capacity, [rows.dtype], [shape], None, shared_name, scope)
        # Without rows, the runner would spin and the reader would wait for ever.
        with control_dependencies([Assert(ops.Shape(rows)[0] > 0, ["The input has no rows."])]):
            rows = stateful.shuffle(rows, seed) if shuffle else ops.Identity(rows)
        enqueue = queue.enqueue_many([limit_epochs(rows, num_epochs)])
        add_queue_runner(QueueRunner(queue, [enqueue], cancel_op=cancel_op))
        if summary_name is not None:
            scalar(summary_name, cast(queue.size(), dtypes.float32) / capacity)
    return queue


def string_input_producer(
    string_tensor: Any,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
    cancel_op: Any = None,
) -> FIFOQueue:
    """A queue of strings, such as the names of files for a reader."""
    if isinstance(string_tensor, list | tuple) and not string_tensor:
        raise ValueError("string_input_producer needs at least one string.")
    options = num_epochs, shuffle, seed, capacity, shared_name, f"fraction_of_{capacity}_full"
    return input_producer(convert(string_tensor, dtypes.string), [], *options, name, cancel_op)


def range_input_producer(
    limit: Any,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
) -> FIFOQueue:
    """A queue of the integers below `limit`."""
    options = num_epochs, shuffle, seed, capacity, shared_name, f"fraction_of_{capacity}_full"
    return input_producer(ops.Range(0, limit, 1), [], *options, name)


def slice_input_producer(
    tensor_list: Sequence[Any],
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
) -> list[Tensor]:
    """The same row of each tensor: another in each run."""
    if not (tensors := list(map(convert, tensor_list))):
        raise ValueError("slice_input_producer needs at least one tensor.")
    with name_scope(name, "input_producer"):
        options = num_epochs, shuffle, seed, capacity, shared_name
        row = range_input_producer(ops.Shape(tensors[0])[0], *options).dequeue()
        return [ops.GatherV2(tensor, row, 0) for tensor in tensors]
