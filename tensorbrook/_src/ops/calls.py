"""Calling a function from a graph. `tracing.calls` gives these ops their gradients."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.op import define
from tensorbrook._src.graph.graph import Callee, signature_fact
from tensorbrook._src.graph.replay import replay


def require_callable(
    function: Callee, inputs: Sequence[Fact], results: Sequence[DType] | None = None
) -> None:
    """Raises unless the function takes such inputs, and gives the dtypes in `results`."""
    graph = function.graph
    takes, given = [t.dtype for t in graph.inputs], [fact.dtype for fact in inputs]
    if takes != given:
        raise ValueError(f"{graph.name} takes {takes}, not {given}")
    gives = [tensor.dtype for tensor in graph.outputs]
    if results is not None and gives != list(results):
        raise ValueError(f"{graph.name} gives {gives}, not {list(results)}")


def _call_shape(args: list[Fact], *, f: Callee, Tout: Sequence[DType]) -> list[Fact]:
    require_callable(f, args, Tout)
    return [signature_fact(output) for output in f.graph.outputs]


def _call(args: list[Any], *, f: Callee) -> list[Any]:
    return f.run(args)


for _name in ("PartitionedCall", "StatefulPartitionedCall"):
    define(
        _name,
        "args: Tin -> output: Tout",
        "Tin: list(type) >= 0; Tout: list(type) >= 0; f: func; config: string = ''; "
        "config_proto: string = ''; executor_type: string = ''",
        shape=_call_shape,
        kernel=_call,
        expand=lambda args, *, f: replay(f.graph, args),
        sparse_gradients=True,
    )
