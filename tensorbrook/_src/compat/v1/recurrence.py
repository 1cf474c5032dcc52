"""Running a recurrent cell along a sequence.

A cell is called with an input and a state, and gives an output and a state. It has `output_size`,
and `get_initial_state` or `zero_state`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tensorbrook._src.compat.v1.variable_scope import variable_scope
from tensorbrook._src.core import dtypes, nest
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.core.tensor import Tensor, rank_of
from tensorbrook._src.library.flow.loops import while_loop
from tensorbrook._src.ops import building
from tensorbrook._src.state.tensor_array import TensorArray


def _first_state(cell: Any, given: Any, batch_size: Any, dtype: Any) -> Any:
    if given is not None:
        return nest.map_structure(convert, given)
    if dtype is None:
        raise ValueError("Without an initial state, `dtype` must be given.")
    if getattr(cell, "get_initial_state", None) is not None:
        return cell.get_initial_state(inputs=None, batch_size=batch_size, dtype=dtype)
    return cell.zero_state(batch_size, dtype)


def _lengths(sequence_length: Any) -> Tensor | None:
    if sequence_length is None:
        return None
    lengths = building.cast(convert(sequence_length), dtypes.int32)
    if rank_of(lengths) not in (None, 1):
        raise ValueError(f"`sequence_length` must be a vector, but has shape {lengths.shape}.")
    return lengths


def _step(cell: Any, inputs: Any, state: Any, time: Any, lengths: Tensor | None) -> tuple[Any, Any]:
    """A sequence that has ended gives zeros, and keeps its state."""
    output, following = cell(inputs, state)
    following = nest.pack_sequence_as(state, nest.flatten(following))
    if lengths is None:
        return output, following
    is_running = time < lengths

    def chosen(new: Any, old: Any) -> Any:
        is_by_row = isinstance(new, Tensor) and rank_of(new) != 0
        return ops.Select(is_running, new, old) if is_by_row else new

    output = nest.map_structure(lambda each: chosen(each, ops.ZerosLike(each)), output)
    return output, nest.map_structure(chosen, following, state)


def _batch_and_time_swapped(tensor: Tensor) -> Tensor:
    return ops.Transpose(tensor, ops.ConcatV2([[1, 0], ops.Range(2, building.rank(tensor), 1)], 0))


def dynamic_rnn(
    cell: Any,
    inputs: Any,
    sequence_length: Any = None,
    initial_state: Any = None,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    time_major: bool = False,
    scope: Any = None,
) -> tuple[Any, Any]:
    """The outputs of all steps, and the last state. Inputs are [batch, time, ...] by default."""
    with variable_scope(scope or "rnn"):
        steps = [convert(each) for each in nest.flatten(inputs)]
        steps = steps if time_major else list(map(_batch_and_time_swapped, steps))
        count, batch_size = (building.extent(steps[0], axis) for axis in (0, 1))
        first, lengths = (
            _first_state(cell, initial_state, batch_size, dtype),
            _lengths(sequence_length),
        )
        output_dtype = dtype or nest.flatten(first)[0].dtype
        sources = [TensorArray(x.dtype, count, element_shape=x.shape[1:]).unstack(x) for x in steps]
        output_shapes = [
            steps[0].shape[1:2].concatenate(TensorShape(size))
            for size in nest.flatten(cell.output_size)
        ]

        def advance(time: Tensor, state: Any, outputs: list[TensorArray]) -> list[Any]:
            current = nest.pack_sequence_as(inputs, [source.read(time) for source in sources])
            output, following = _step(cell, current, state, time, lengths)
            for new, old in zip(nest.flatten(following), nest.flatten(state), strict=True):
                if isinstance(new, Tensor):
                    new.set_shape(old.shape)
            parts = zip(outputs, nest.flatten(output), strict=True)
            return [time + 1, following, [array.write(time, part) for array, part in parts]]

        empty = [TensorArray(output_dtype, count, element_shape=shape) for shape in output_shapes]
        _, last, filled = while_loop(
            lambda time, *_: time < count, advance, [0, first, empty], maximum_iterations=count
        )
        results = [array.stack() for array in filled]
        for result, shape in zip(results, output_shapes, strict=True):
            result.set_shape(steps[0].shape[:1].concatenate(shape))
        results = results if time_major else list(map(_batch_and_time_swapped, results))
        return nest.pack_sequence_as(cell.output_size, results), last


def _reversed(sequences: Any, lengths: Tensor | None, time_axis: int) -> Any:
    def reverse(x: Any) -> Tensor:
        if lengths is None:
            return ops.ReverseV2(x, [time_axis])
        return ops.ReverseSequence(x, lengths, seq_dim=time_axis, batch_dim=1 - time_axis)

    return nest.map_structure(reverse, sequences)


def bidirectional_dynamic_rnn(
    cell_fw: Any,
    cell_bw: Any,
    inputs: Any,
    sequence_length: Any = None,
    initial_state_fw: Any = None,
    initial_state_bw: Any = None,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    time_major: bool = False,
    scope: Any = None,
) -> tuple[Any, Any]:
    """`dynamic_rnn` forwards and backwards: the pair of outputs, and the pair of last states."""
    lengths, axis = _lengths(sequence_length), 0 if time_major else 1

    def run(cell: Any, sequences: Any, first: Any, side: str) -> tuple[Any, Any]:
        return dynamic_rnn(
            cell, sequences, lengths, first, dtype, time_major=time_major, scope=side
        )

    with variable_scope(scope or "bidirectional_rnn"):
        forward = run(cell_fw, inputs, initial_state_fw, "fw")
        backward = run(cell_bw, _reversed(inputs, lengths, axis), initial_state_bw, "bw")
    return (forward[0], _reversed(backward[0], lengths, axis)), (forward[1], backward[1])


def static_rnn(
    cell: Any,
    inputs: Sequence[Any],
    initial_state: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
    scope: Any = None,
) -> tuple[list[Any], Any]:
    """For a list with one input for each step: the list of outputs, and the last state."""
    if not nest.is_nested(inputs):
        raise TypeError(f"`inputs` must be a list with an item for each step, not {inputs!r}.")
    if not inputs:
        raise ValueError("`inputs` must not be empty.")
    with variable_scope(scope or "rnn") as variables:
        batch_size = building.extent(convert(nest.flatten(inputs)[0]), 0)
        state, lengths = (
            _first_state(cell, initial_state, batch_size, dtype),
            _lengths(sequence_length),
        )
        outputs = []
        for time, current in enumerate(inputs):
            output, state = _step(cell, current, state, time, lengths)
            outputs.append(output)
            variables.reuse_variables()
    return outputs, state


def _reversed_list(steps: Sequence[Any], lengths: Tensor | None) -> list[Any]:
    if lengths is None:
        return list(reversed(steps))
    stacked = _reversed(nest.map_structure(lambda *each: ops.Pack(each), *steps), lengths, 0)
    columns = [ops.Unpack.many(each, num=len(steps)) for each in nest.flatten(stacked)]
    return [nest.pack_sequence_as(steps[0], list(row)) for row in zip(*columns, strict=True)]


def static_bidirectional_rnn(
    cell_fw: Any,
    cell_bw: Any,
    inputs: Sequence[Any],
    initial_state_fw: Any = None,
    initial_state_bw: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
    scope: Any = None,
) -> tuple[list[Any], Any, Any]:
    """`static_rnn` both ways: each step's two outputs concatenated, and the two last states."""
    lengths = _lengths(sequence_length)
    with variable_scope(scope or "bidirectional_rnn"):
        forward, last = static_rnn(cell_fw, inputs, initial_state_fw, dtype, lengths, "fw")
        flipped = _reversed_list(inputs, lengths)
        backward, first = static_rnn(cell_bw, flipped, initial_state_bw, dtype, lengths, "bw")
    backward = _reversed_list(backward, lengths)
    return nest.map_structure(lambda *pair: ops.ConcatV2(pair, -1), forward, backward), last, first
