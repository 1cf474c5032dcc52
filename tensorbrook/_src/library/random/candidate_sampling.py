"""Drawing a few classes out of many, for losses that cannot afford to score them all."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from tensorbrook._src.core.api import api
from tensorbrook._src.core.op import Op
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.random.seeds import seed_attrs


class Candidates(NamedTuple):
    """The classes drawn, and how often each true and each drawn class is expected in a draw."""

    sampled_candidates: Tensor
    true_expected_count: Tensor
    sampled_expected_count: Tensor


class AccidentalHits(NamedTuple):
    """The example and the candidate of each hit, and a number that rules out its logit."""

    indices: Tensor
    ids: Tensor
    weights: Tensor


def _draw(
    op: Op, true_classes: Any, sizes: tuple[int, int, bool], seed: Any, **more: Any
) -> Candidates:
    attrs = seed_attrs(seed)
    attrs["num_true"], attrs["num_sampled"], attrs["unique"] = sizes
    if "_state" in attrs and op.node_state is not None:
        attrs["_state"] = op.node_state()  # Some samplers keep more than their place in a stream.
    return Candidates(*op.many(true_classes, **attrs, **more))


@api
def all_candidate_sampler(
    true_classes: Any,
    num_true: int,
    num_sampled: int,
    unique: bool,
    seed: int | None = None,
    name: str | None = None,
) -> Candidates:
    """Every class below `num_sampled`, in order: for checking a sampled loss against a full one."""
    return _draw(ops.AllCandidateSampler, true_classes, (num_true, num_sampled, unique), seed)


@api
def uniform_candidate_sampler(
    true_classes: Any,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int | None = None,
    name: str | None = None,
) -> Candidates:
    """Draws classes below `range_max`, all equally likely."""
    sizes = num_true, num_sampled, unique
    return _draw(ops.UniformCandidateSampler, true_classes, sizes, seed, range_max=range_max)


@api
def log_uniform_candidate_sampler(
    true_classes: Any,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int | None = None,
    name: str | None = None,
) -> Candidates:
    """Draws classes by Zipf's law, which suits a vocabulary that is sorted by frequency."""
    sizes = num_true, num_sampled, unique
    return _draw(ops.LogUniformCandidateSampler, true_classes, sizes, seed, range_max=range_max)


@api
def learned_unigram_candidate_sampler(
    true_classes: Any,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int | None = None,
    name: str | None = None,
) -> Candidates:
    """Draws each class in proportion to one more than the times it was true in earlier calls."""
    sizes = num_true, num_sampled, unique
    return _draw(ops.LearnedUnigramCandidateSampler, true_classes, sizes, seed, range_max=range_max)


@api
def fixed_unigram_candidate_sampler(
    true_classes: Any,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    vocab_file: str = "",
    distortion: float = 1.0,
    num_reserved_ids: int = 0,
    num_shards: int = 1,
    shard: int = 0,
    unigrams: Sequence[float] = (),
    seed: int | None = None,
    name: str | None = None,
) -> Candidates:
    """Draws classes in proportion to given weights, raised to the power `distortion`."""
    return _draw(
        ops.FixedUnigramCandidateSampler,
        true_classes,
        (num_true, num_sampled, unique),
        seed,
        range_max=range_max,
        vocab_file=vocab_file,
        distortion=distortion,
        num_reserved_ids=num_reserved_ids,
        num_shards=num_shards,
        shard=shard,
        unigrams=tuple(unigrams),
    )


@api
def compute_accidental_hits(
    true_classes: Any,
    sampled_candidates: Any,
    num_true: int,
    seed: int | None = None,
    name: str | None = None,
) -> AccidentalHits:
    """Finds the candidates that happen to be true classes."""
    seed_attrs(seed)  # Nothing here is random, but the ops that follow are seeded as if it were.
    hits = ops.ComputeAccidentalHits.many(true_classes, sampled_candidates, num_true=num_true)
    return AccidentalHits(*hits)
