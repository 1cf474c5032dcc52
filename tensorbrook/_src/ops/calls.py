"""Calling a function from a graph. `tracing.calls` gives these ops their gradients."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.op import define
from tensorbrook._src.graph.graph import Callee, signature_fact
from tensorbrook._src.graph.replay import replay


def _call_shape(args: list[Fact], *, f: Callee) -> list[Fact]:
    if len(args) != len(f.graph.inputs):
        raise ValueError(f"{f.graph.name} takes {len(f.graph.inputs)} inputs, not {len(args)}")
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
