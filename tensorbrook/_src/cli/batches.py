"""Runs a model on its inputs a few rows at a time, where its shapes allow that."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from tqdm import tqdm

from tensorbrook._src.cli.inputs import describe
from tensorbrook._src.cli.runnables import Runnable
from tensorbrook._src.core import dtypes, errors, shapes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.sparse_tensor import SparseTensor
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.sparse.conversion import to_dense

Arrays = dict[str, Array]


def _as_array(name: str, output: Any) -> Array:
    if output.dtype.is_opaque:
        raise ValueError(f"output {name!r} is a {output.dtype.name}, which cannot be written")
    if not isinstance(output, Tensor):
        output = to_dense(output) if isinstance(output, SparseTensor) else output.to_tensor()
    return np.asarray(output, np.float32 if output.dtype is dtypes.bfloat16 else None)


def as_tensors(model: Runnable, feeds: Mapping[str, Any]) -> dict[str, Tensor]:
    return {name: convert(feeds[name], spec.dtype) for name, spec in model.inputs.items()}


def _call(model: Runnable, feeds: Mapping[str, Any]) -> Arrays:
    outputs = model.function(**as_tensors(model, feeds))
    return {
        name: _as_array(name, outputs[name])
        for name in sorted(outputs)
        if outputs[name] is not None
    }


def rows_of(column: Any, rows: slice = slice(None)) -> Any:
    return column[rows] if column.shape else column


def _ranges(count: int, size: int) -> Iterator[slice]:
    # The bar shows only on a terminal.
    with tqdm(total=count, unit=" rows", disable=None, leave=False) as bar:
        for start in range(0, count, size):
            yield slice(start, min(start + size, count))
            bar.update(min(size, count - start))


def _joined(parts: list[Arrays], join: Any) -> Arrays | None:
    """None if the parts of an output differ in more than their number of rows."""
    try:
        return {name: join([part[name] for part in parts]) for name in parts[0]}
    except ValueError:
        return None


def _in_batches(
    model: Runnable, columns: Mapping[str, Any], split: list[str], size: int
) -> Arrays | None:
    """None if the outputs turn out not to have one row for each row of the inputs."""
    whole = {name: rows_of(column) for name, column in columns.items() if name not in split}
    parts = []
    for rows in _ranges(columns[split[0]].shape[0], size):
        parts.append(_call(model, whole | {name: columns[name][rows] for name in split}))
        if any(array.shape[:1] != (rows.stop - rows.start,) for array in parts[-1].values()):
            return None
    return _joined(parts, np.concatenate)


def _one_by_one(model: Runnable, columns: Mapping[str, Any], split: list[str]) -> Arrays:
    """For a model without a batch dimension. The outputs get one."""
    whole = {name: rows_of(column) for name, column in columns.items() if name not in split}
    parts = [
        _call(model, whole | {name: columns[name][rows][0, ...] for name in split})
        for rows in _ranges(columns[split[0]].shape[0], 1)
    ]
    outputs = _joined(parts, np.stack)
    if outputs is None:
        raise ValueError("the outputs differ in shape from one input to the next; give one input")
    return outputs


def _mismatch(name: str, spec: Any, column: Any) -> ValueError:
    found = shapes.format_shape(column.shape)
    return ValueError(f"expected {describe(spec)} for input {name!r}, but got the shape {found}")


def run(model: Runnable, columns: Mapping[str, Any], batch_size: int, has_rows: bool) -> Arrays:
    """`has_rows` says that the inputs list instances or images, whatever the model takes."""
    dims = {name: shapes.as_dims(spec.shape) for name, spec in model.inputs.items()}
    misfits = [name for name in dims if not shapes.compatible(dims[name], columns[name].shape)]
    if misfits:
        return _run_misfits(model, columns, misfits, has_rows)
    split = [name for name in dims if columns[name].shape and (dims[name] or [None])[0] is None]
    counts = {columns[name].shape[0] for name in split}
    output_dims = [
        shapes.as_dims(each.shape) for each in model.outputs.values() if each is not None
    ]
    may_have_rows = all(each is None or each[:1] == (None,) for each in output_dims)
    outputs = None
    if len(counts) == 1 and 0 < batch_size < min(counts) and may_have_rows:
        # Of several inputs, one may be a matrix that only happens to have as many rows.
        with contextlib.suppress(*[errors.InvalidArgumentError] * (len(split) > 1)):
            outputs = _in_batches(model, columns, split, batch_size)
    return outputs or _call(model, {name: rows_of(column) for name, column in columns.items()})


def _run_misfits(
    model: Runnable, columns: Mapping[str, Any], names: list[str], has_rows: bool
) -> Arrays:
    """Inputs with more rows than the model takes at once: it has a fixed batch size, or none."""
    dims = {name: shapes.as_dims(model.inputs[name].shape) or () for name in names}
    leading = columns[names[0]].shape[:1]
    count, size = (leading or (0,))[0], (dims[names[0]] or (None,))[0]

    def all_fit(batch: tuple[Any, ...]) -> bool:
        return count > 0 and all(
            columns[name].shape[:1] == leading
            and shapes.compatible(dims[name], (*batch, *columns[name].shape[1:]))
            for name in names
        )

    if has_rows and all_fit(()):
        return _one_by_one(model, columns, names)
    # The length of a vector is as likely to count features as rows.
    is_batch = has_rows or size == 1 or len(dims[names[0]]) > 1
    if size and is_batch and count % size == 0 and all_fit((size,)):
        outputs = _in_batches(model, columns, names, size)
        if outputs is not None:
            return outputs
    raise _mismatch(names[0], model.inputs[names[0]], columns[names[0]])
