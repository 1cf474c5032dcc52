"""Writes a tensor to the default writer, if summaries are being recorded."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.op import Op
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, static_value
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.graph.graph import current_graph
from tensorbrook._src.library.flow.branches import cond
from tensorbrook._src.library.flow.scopes import control_dependencies
from tensorbrook._src.ops import building
from tensorbrook._src.state.name_scope import current_scope, name_scope
from tensorbrook._src.summary import writers
from tensorbrook._src.summary.writers import defaults


def should_record_summaries() -> Tensor:
    """Whether there is a default writer, and the condition of `record_if` holds."""
    if defaults.writer is None:
        return convert(False)
    condition = defaults.condition() if callable(defaults.condition) else defaults.condition
    return convert(True if condition is None else condition, dtypes.bool)


@contextlib.contextmanager
def summary_scope(
    name: str | None, default_name: str = "summary", values: Any = None
) -> Iterator[tuple[str, str]]:
    """A name scope for a summary's ops. It gives the summary's tag, and the scope."""
    name = name or default_name
    tag = current_scope() + name
    with name_scope(re.sub(r"[^-/\w.]", "", name, flags=re.ASCII) or default_name) as scope:
        yield tag, scope


def _as_step(step: Any) -> Tensor:
    step = defaults.step if step is None else step
    if step is None:
        raise ValueError(
            "No step set. Pass `step`, or give a default to tf.summary.experimental.set_step or "
            "to the writer's as_default."
        )
    number = convert(step, hint=dtypes.int64)
    if not number.dtype.is_integer:
        raise TypeError(f"`step` must be an integer, but has dtype {number.dtype.name}.")
    return building.cast(number, dtypes.int64)


def record(op: Op, step: Any, make_inputs: Callable[[], list[Any]]) -> Tensor:
    """Whether `op` wrote. Its inputs are computed only if it does."""
    condition, writer = should_record_summaries(), defaults.writer

    def write_now() -> Tensor:
        assert writer is not None
        node = writers.run(op, writer.resource_handle, _as_step(step), *make_inputs())
        with control_dependencies([node] if node else []):
            return ops.Identity(True)

    if (known := static_value(condition)) is not None:
        written = write_now() if known else condition
    else:
        written = cond(condition, write_now, lambda: convert(False))
    if writer is not None and (graph := current_graph()) and not graph.building_function:
        graph.add_to_collection(writers.WRITES, written)
    return written


def plugin_metadata(plugin: str, description: str | None = None, content: bytes = b"") -> Any:
    """Tells TensorBoard which of its plug-ins shows a tensor."""
    plugin_data = {"plugin_name": plugin, "content": content}
    return pb.SummaryMetadata(plugin_data=plugin_data, summary_description=description)


def write(
    tag: Any, tensor: Any, step: Any = None, metadata: Any = None, name: str | None = None
) -> Tensor:
    """Writes a tensor, or what a function returns. `metadata` is a SummaryMetadata or its bytes."""
    if hasattr(metadata, "SerializeToString"):
        metadata = metadata.SerializeToString()

    def inputs() -> list[Any]:
        return [
            tensor() if callable(tensor) else tensor,
            tag,
            b"" if metadata is None else metadata,
        ]

    return record(ops.WriteSummary, step, inputs)


def write_raw_pb(tensor: Any, step: Any = None, name: str | None = None) -> Tensor:
    """Writes serialized Summary messages."""
    return record(ops.WriteRawProtoSummary, step, lambda: [tensor])
