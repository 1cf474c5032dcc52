"""The switches of `tf.config.optimizer`, which a function reads when it first runs."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from typing import Any

# Each is on unless it is switched off.
_ON = (
    "arithmetic_optimization",
    "constant_folding",
    "dependency_optimization",
    "function_optimization",
    "loop_optimization",
    "remapping",
    "shape_optimization",
    "use_plugin_optimizers",
)
# All but the first three allow what no pass here does.
_OFF = (
    "debug_stripper",
    "disable_meta_optimizer",
    "disable_model_pruning",
    "auto_mixed_precision",
    "auto_mixed_precision_mkl",
    "auto_mixed_precision_onednn_bfloat16",
    "auto_parallel",
    "implementation_selector",
    "layout_optimizer",
    "pin_to_host_optimization",
    "scoped_allocator_optimization",
)
NAMES = frozenset({*_ON, *_OFF, "min_graph_nodes"})

chosen: dict[str, Any] = {}


def update(options: Mapping[str, Any]) -> None:
    """Sets all of the options or none. None puts one back to its default."""
    given = {
        name: operator.index(value) if name == "min_graph_nodes" else bool(value)
        for name, value in options.items()
        if value is not None
    }
    for name in options:
        chosen.pop(name, None)
    chosen.update(given)


def is_on(name: str, node_count: int) -> bool:
    """Whether an option, or a plug-in's pass of that name, applies to a graph of this size."""
    if chosen.get("disable_meta_optimizer") or node_count < chosen.get("min_graph_nodes", 0):
        return False
    if name == "dependency_optimization" and chosen.get("disable_model_pruning"):
        return False
    return bool(chosen.get(name, name not in _OFF))
