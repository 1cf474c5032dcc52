"""Losses that score the true classes against a sample of the others."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.nn.embeddings import embedding_lookup
from tensorbrook._src.library.nn.losses import (
    sigmoid_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits,
)
from tensorbrook._src.library.random.candidate_sampling import (
    compute_accidental_hits,
    log_uniform_candidate_sampler,
)
from tensorbrook._src.ops import building


def _targets_and_logits(
    weights: Any,
    biases: Any,
    labels: Any,
    inputs: Any,
    num_sampled: int,
    num_classes: int,
    num_true: int,
    sampled_values: Any,
    remove_accidental_hits: bool,
    seed: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Columns for the true classes, then the candidates, corrected for how often each is drawn."""
    labels, inputs = building.cast(convert(labels), dtypes.int64), convert(inputs)
    if sampled_values is None:
        sampled_values = log_uniform_candidate_sampler(
            labels, num_true, num_sampled, True, num_classes, seed
        )
    candidates, true_counts, sampled_counts = map(ops.StopGradient, sampled_values)
    candidates = building.cast(candidates, dtypes.int64)
    classes = ops.ConcatV2([ops.Reshape(labels, [-1]), candidates], 0)
    split = ops.Size(labels)
    rows = building.cast(embedding_lookup(weights, classes), inputs.dtype)
    offsets = building.cast(embedding_lookup(biases, classes), inputs.dtype)

    true_rows = ops.Reshape(rows[:split], [-1, num_true, building.extent(rows, 1)])
    true = ops.Sum(inputs[:, None] * true_rows, 2) + ops.Reshape(offsets[:split], [-1, num_true])
    sampled = ops.MatMul(inputs, rows[split:], transpose_b=True) + offsets[split:]
    true -= building.cast(ops.Log(true_counts), inputs.dtype)
    sampled -= building.cast(ops.Log(sampled_counts), inputs.dtype)
    if remove_accidental_hits:
        examples, columns, _ = compute_accidental_hits(labels, candidates, num_true)
        places = ops.Pack([examples, building.cast(columns, dtypes.int32)], axis=1)
        hits = ops.ScatterNd(places, ops.OnesLike(examples), ops.Shape(sampled))
        # Finite even after the row's maximum is taken off, since its target of 0 multiplies it.
        sampled = ops.SelectV2(hits > 0, float(inputs.dtype.min) / 2, sampled)
    targets = ops.ConcatV2([ops.OnesLike(true) / num_true, ops.ZerosLike(sampled)], 1)
    return targets, ops.ConcatV2([true, sampled], 1)


@api
def nce_loss(
    weights: Any,
    biases: Any,
    labels: Any,
    inputs: Any,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = False,
    name: str = "nce_loss",
) -> Tensor:
    """Noise-contrastive estimation: the logistic loss of telling true classes from candidates."""
    sampling = num_sampled, num_classes, num_true, sampled_values, remove_accidental_hits
    targets, logits = _targets_and_logits(weights, biases, labels, inputs, *sampling)
    return ops.Sum(sigmoid_cross_entropy_with_logits(targets, logits), 1)


@api
def sampled_softmax_loss(
    weights: Any,
    biases: Any,
    labels: Any,
    inputs: Any,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = True,
    seed: int | None = None,
    name: str = "sampled_softmax_loss",
) -> Tensor:
    """Softmax cross-entropy over only the true classes and the candidates."""
    sampling = num_sampled, num_classes, num_true, sampled_values, remove_accidental_hits, seed
    targets, logits = _targets_and_logits(weights, biases, labels, inputs, *sampling)
    return softmax_cross_entropy_with_logits(targets, logits)
