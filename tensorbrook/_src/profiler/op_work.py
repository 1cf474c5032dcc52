"""The arithmetic and the memory traffic of an op that ran on its reference kernel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.op import Attrs, Op
from tensorbrook._src.core.profiling import Kind, Work
from tensorbrook._src.core.shapes import format_shape
from tensorbrook._src.graph import costs

_SHAPES_SHOWN = 3


def _arrays(values: Sequence[Any]) -> list[Any]:
    return [value for value in values if isinstance(value, np.ndarray | np.generic)]


def _bytes_moved(op: Op, inputs: Sequence[Array], outputs: Sequence[Array]) -> int:
    passed_on = set(map(id, inputs))
    largest = max(inputs, key=np.size, default=None)
    written = sum(
        output.nbytes
        for output in outputs
        if id(output) not in passed_on and not np.may_share_memory(output, largest)
    )
    if not written or op.name in costs.FREE:
        return 0
    return written + (written if op.name in costs.GATHERS else sum(x.nbytes for x in inputs))


def work_of(op: Op, attrs: Attrs, kind: Kind, values: Sequence[Any], result: Any) -> Work:
    inputs = _arrays(values)
    outputs = _arrays(result if isinstance(result, list | tuple) else [result])
    flops = costs.product_flops(op.name, [array.shape for array in (*inputs, *outputs)], attrs)
    if op.elementwise and outputs and outputs[0].dtype.kind == "f":
        flops = outputs[0].size
    shown = [format_shape(array.shape) for array in inputs[:_SHAPES_SHOWN]]
    name = " ".join([op.name, *shown, *["..."] * (len(inputs) > _SHAPES_SHOWN)])
    return Work(kind, name, (op.name,), flops, _bytes_moved(op, inputs, outputs))
