"""The largest and smallest elements along an axis."""

from __future__ import annotations

from typing import Any, NamedTuple

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor


class TopKV2(NamedTuple):
    """The elements that were chosen, and their positions."""

    values: Tensor
    indices: Tensor


@api
def top_k(
    input: Any,
    k: Any = 1,
    sorted: bool = True,
    index_type: Any = dtypes.int32,
    name: str | None = None,
) -> TopKV2:
    """The `k` largest elements along the last axis. Of equal ones, the earlier comes first."""
    return TopKV2(*ops.TopKV2.many(input, k, sorted=sorted, index_type=index_type))


@api
def in_top_k(targets: Any, predictions: Any, k: Any, name: str | None = None) -> Tensor:
    """For each row of predictions, whether fewer than `k` classes score above its target."""
    return ops.InTopKV2(predictions, targets, k)


class ApproxTopK(NamedTuple):
    """The elements that were chosen, and their positions."""

    values: Tensor
    indices: Tensor


@api
def approx_top_k(
    input: Any,
    k: int,
    reduction_dimension: int = -1,
    recall_target: float = 0.95,
    is_max_k: bool = True,
    reduction_input_size_override: int = -1,
    aggregate_to_topk: bool = True,
    name: str | None = None,
) -> ApproxTopK:
    """The `k` largest or smallest elements along an axis. The answer is always exact."""
    results = ops.ApproxTopK.many(
        input,
        k=k,
        reduction_dimension=reduction_dimension,
        recall_target=recall_target,
        is_max_k=is_max_k,
        reduction_input_size_override=reduction_input_size_override,
        aggregate_to_topk=aggregate_to_topk,
    )
    return ApproxTopK(*results)


@api
def approx_max_k(
    operand: Any,
    k: int,
    reduction_dimension: int = -1,
    recall_target: float = 0.95,
    reduction_input_size_override: int = -1,
    aggregate_to_topk: bool = True,
    name: str | None = None,
) -> ApproxTopK:
    """The `k` largest elements along an axis. The answer is always exact."""
    options = reduction_input_size_override, aggregate_to_topk
    return approx_top_k(operand, k, reduction_dimension, recall_target, True, *options)


@api
def approx_min_k(
    operand: Any,
    k: int,
    reduction_dimension: int = -1,
    recall_target: float = 0.95,
    reduction_input_size_override: int = -1,
    aggregate_to_topk: bool = True,
    name: str | None = None,
) -> ApproxTopK:
    """The `k` smallest elements along an axis. The answer is always exact."""
    options = reduction_input_size_override, aggregate_to_topk
    return approx_top_k(operand, k, reduction_dimension, recall_target, False, *options)
