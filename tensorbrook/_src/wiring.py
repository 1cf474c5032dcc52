"""Supplies the services that low layers declare. Importing this loads none of the layers."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tensorbrook._src.services import supplier

if TYPE_CHECKING:
    from tensorbrook._src.core.op import LargeOps
    from tensorbrook._src.data.specs import Datasets
    from tensorbrook._src.graph.interfaces import Protos, Sessions
    from tensorbrook._src.library.ragged.tensor import Algorithms
    from tensorbrook._src.ops.native import BoxRoutines, ResizeRoutines
    from tensorbrook._src.runtime.graph_function import DeviceRunners, GraphFunction


@supplier
def op_packages() -> tuple[str, ...]:
    return tuple(f"{__package__}.{name}" for name in ("ops", "formats.ops", "data.ops"))


@supplier
def large_ops() -> LargeOps:
    from tensorbrook._src.runtime import large_ops

    return large_ops


@supplier
def resize_routines() -> ResizeRoutines:
    from tensorbrook._src.runtime import native_resize

    return native_resize


@supplier
def box_routines() -> BoxRoutines:
    from tensorbrook._src.runtime import native_boxes

    return native_boxes


@supplier
def device_runners() -> DeviceRunners:
    from tensorbrook._src.devices import running

    return running


@supplier
def sparse_overrides() -> object:
    from tensorbrook._src.library.sparse import overrides

    return overrides


@supplier
def ragged_overrides() -> object:
    from tensorbrook._src.library.ragged import overrides

    return overrides


@supplier
def operator_overrides() -> object:
    from tensorbrook._src.library.linalg.operators import overrides

    return overrides


@supplier
def ragged_algorithms() -> Algorithms:
    from tensorbrook._src.library.ragged import algorithms

    return algorithms


@supplier
def datasets() -> Datasets:
    from tensorbrook._src.data import dataset

    return dataset


@supplier
def protos() -> Protos:
    from tensorbrook._src.saving.graphs import exporting

    return exporting


@supplier
def shape_protos() -> object:
    from tensorbrook._src.formats.protos import tensors

    return tensors


@supplier
def spanning_function() -> type[GraphFunction]:
    from tensorbrook._src.distribute.cluster.spanning import SpanningFunction

    return SpanningFunction


@supplier
def sessions() -> Sessions:
    from tensorbrook._src.compat import session

    return session


@supplier
def variable_in_graph() -> Callable[..., Any]:
    from tensorbrook._src.compat.v1.variables import variable_in_graph

    return variable_in_graph


def register_gpus_if_wanted() -> None:
    """A GPU takes even the first op, so this cannot wait until devices are first asked about."""
    if os.environ.get("TENSORBROOK_CUDA"):
        from tensorbrook._src.devices.cuda import discovery

        discovery.register()
