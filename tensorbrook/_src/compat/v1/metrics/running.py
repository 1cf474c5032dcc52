"""A metric as running totals in local variables, and a function of those."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from tensorbrook._src.compat.v1.collections import GraphKeys, add_to_collections
from tensorbrook._src.compat.v1.graph_building import require_graph
from tensorbrook._src.compat.v1.respelling import respelled
from tensorbrook._src.compat.v1.variable_scope import variable_scope
from tensorbrook._src.compat.v1.variables import VariableV1
from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor, rank_of
from tensorbrook._src.library.arrays.shaping import identity
from tensorbrook._src.library.creation import zeros
from tensorbrook._src.ops.building import cast

COLLECTIONS = "metrics_collections=None, updates_collections=None"
OPTIONS = f"weights=None, {COLLECTIONS}, name=None"


class Totals(NamedTuple):
    """What a batch adds to each total, and the metric as a function of the totals."""

    increments: dict[str, Tensor]
    value: Callable[..., Any]
    # What the update gives, if that is not the value.
    update: Callable[..., Any] | None = None


def metric(
    parameters: str, default_name: str | None = None
) -> Callable[[Callable[..., Totals]], Callable[..., Any]]:
    """Makes a public metric from a function of its arguments but the name and the collections."""

    def decorate(describe: Callable[..., Totals]) -> Callable[..., Any]:
        def build(
            metrics_collections: Any = (),
            updates_collections: Any = (),
            name: str | None = None,
            weights: Any = 1.0,
            **given: Any,
        ) -> tuple[Tensor, Tensor]:
            require_graph("A metric of tf.compat.v1")
            keys = [GraphKeys.LOCAL_VARIABLES, GraphKeys.METRIC_VARIABLES]
            with variable_scope(name, default_name or describe.__name__):
                totals = describe(weights=convert(weights), **given)
                before, after = [], []
                for label, amount in totals.increments.items():
                    total = VariableV1(zeros(amount.shape, amount.dtype), False, keys, name=label)
                    before.append(convert(total))
                    after.append(convert(total.assign_add(amount)))
                value = identity(totals.value(*before), "value")
                update = identity((totals.update or totals.value)(*after), "update_op")
            add_to_collections(metrics_collections, value)
            add_to_collections(updates_collections, update)
            return value, update

        build.__doc__ = describe.__doc__
        return respelled(build, parameters)

    return decorate


def aligned(*values: Any) -> list[Tensor]:
    """Drops a last axis of extent one from those that have one axis more than another."""
    tensors = list(map(convert, values))
    least = min(filter(None, map(rank_of, tensors)), default=0)
    return [
        ops.Squeeze(x, squeeze_dims=(-1,))
        if least and rank_of(x) == least + 1 and x.shape[-1] == 1
        else x
        for x in tensors
    ]


def single(tensor: Tensor) -> Tensor:
    return cast(tensor, dtypes.float32)
