"""Drawing a few classes out of many, for losses that cannot afford to score them all."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.core import errors
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Effect, Rule, define, no_gradient
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.gather import check_indices
from tensorbrook._src.ops.lanes import lane
from tensorbrook._src.ops.random_bits import Philox
from tensorbrook._src.ops.random_sampling import full_integers, to_uniform, uniform
from tensorbrook._src.ops.random_streams import Stream, stream_of

_SEEDS = "seed: int = 0; seed2: int = 0"
# How far each call moves its stream on, for each class that it draws.
_BLOCKS_PER_CANDIDATE = 512
# With `unique`, a distribution may be so skewed that it never yields enough different classes.
_MOST_DRAWS = 1 << 26


class _Distribution(NamedTuple):
    """`draw` gives about as many classes as asked for; more of them extend the same sequence."""

    size: int
    draw: Callable[[Philox, int], Array]
    probability: Callable[[Array], Array]
    reachable: int


def _is_unbiased(words: Array, limit: int) -> Array:
    """Which random words to keep, so that all their remainders by `limit` are equally likely."""
    return words >= (1 << 32) % limit


def _integers_below(source: Philox, count: int, limit: int) -> Array:
    if limit >= 1 << 32:
        raise ValueError(f"Cannot draw by {limit} counts: the limit is 2**32 - 1")
    words = source.words(count).astype(np.int64)
    return words[_is_unbiased(words, limit)] % limit


def _uniform(size: int) -> _Distribution:
    def draw(source: Philox, count: int) -> Array:
        return full_integers(source, (count,), np.dtype(np.uint64)) % size

    return _Distribution(size, draw, lambda classes: np.full(classes.shape, 1 / size), size)


def _log_uniform(size: int) -> _Distribution:
    def draw(source: Philox, count: int) -> Array:
        fractions = uniform(source, (count,), np.dtype(np.float64))
        return (np.exp(fractions * math.log1p(size)).astype(np.int64) - 1) % size

    return _Distribution(size, draw, lambda c: np.log1p(1 / (c + 1)) / math.log1p(size), size)


def _by_counts(counts: Array) -> _Distribution:
    ends = np.cumsum(counts)
    total = int(ends[-1])
    return _Distribution(
        len(counts),
        lambda source, count: ends.searchsorted(_integers_below(source, count, total), "right"),
        lambda classes: counts[classes] / total,
        len(counts),
    )


def _alias_table(weights: Array) -> tuple[Array, Array]:
    """Vose's method: the chance that a class is kept when drawn evenly, and what stands in if not.

    The pairing is sequential, and the order of the pairs decides what a seed draws.
    """
    shares = (weights.astype(np.float64) * len(weights) / weights.sum(dtype=np.float64)).tolist()
    aliases = list(range(len(shares)))
    small = [index for index, share in enumerate(shares) if share < 1]
    large = [index for index, share in enumerate(shares) if share >= 1]
    while small and large:
        taker, giver = small.pop(), large.pop()
        aliases[taker] = giver
        shares[giver] -= 1 - shares[taker]
        (small if shares[giver] < 1 else large).append(giver)
    return np.array(shares, np.float32), np.array(aliases, np.int64)


def _by_weights(weights: Array) -> _Distribution:
    total, size = weights.sum(dtype=np.float64), len(weights)
    if not 0 < total < np.inf or weights.min() < 0:
        raise ValueError("The weights must be finite, none may be negative, and not all be zero")
    shares, aliases = _alias_table(weights)

    def draw(source: Philox, count: int) -> Array:
        words = source.words(2 * count)
        while (rejected := np.flatnonzero(~_is_unbiased(words[1::2], size))).size:
            words = np.delete(words, 2 * rejected[0] + 1)
        classes = words[1::2].astype(np.int64) % size
        coins = to_uniform(words[::2][: len(classes)].copy(), np.dtype(np.float32))
        return np.where(coins < shares[classes], classes, aliases[classes])

    return _Distribution(size, draw, lambda c: weights[c] / total, int(np.count_nonzero(weights)))


def _read_weights(vocab_file: str) -> list[float]:
    """The last field of each line of comma-separated values."""
    try:
        lines = Path(vocab_file).read_bytes().splitlines()
    except FileNotFoundError:
        raise errors.NotFoundError(None, None, f"There is no file {vocab_file!r}") from None
    return [float(line.rpartition(b",")[2]) for line in lines if line]


@functools.lru_cache(maxsize=8)
def _fixed_unigrams(
    vocab_file: str,
    unigrams: tuple[float, ...],
    distortion: float,
    reserved: int,
    shard: int,
    num_shards: int,
) -> _Distribution:
    if bool(vocab_file) == bool(unigrams):
        raise ValueError("Give exactly one of `vocab_file` and `unigrams`")
    if shard >= num_shards:
        raise ValueError(f"`shard` is {shard}, which is not in [0, {num_shards})")
    weights = np.array(unigrams or _read_weights(vocab_file), np.float32) ** np.float32(distortion)
    return _by_weights(np.pad(weights, (reserved, 0))[shard::num_shards])


def _distinct(source: Philox, distribution: _Distribution, wanted: int) -> tuple[Array, int]:
    """The first different classes that are drawn, and how many draws that takes."""
    if wanted > distribution.reachable:
        raise ValueError(f"Cannot draw {wanted} different classes from {distribution.reachable}")
    count = 2 * wanted
    while count <= max(_MOST_DRAWS, 64 * wanted):
        drawn = distribution.draw(source, count)
        firsts = np.sort(np.unique(drawn, return_index=True)[1])[:wanted]
        if len(firsts) == wanted:
            return drawn[firsts], int(firsts[-1]) + 1
        count *= 4
    raise ValueError(f"{count // 4} draws did not give {wanted} different classes")


def _sample(
    source: Philox, distribution: _Distribution, true_classes: Array, wanted: int, unique: bool
) -> list[Array]:
    check_indices(true_classes, distribution.size, "true_classes")
    if unique:
        candidates, draws = _distinct(source, distribution, wanted)
    else:
        count, draws = wanted, wanted
        while len(candidates := distribution.draw(source, count)[:wanted]) < wanted:
            count *= 2

    def expected_count(classes: Array) -> Array:
        p = distribution.probability(classes)
        return (p * wanted if draws == wanted else -np.expm1(draws * np.log1p(-p))).astype("f4")

    return [candidates.astype(np.int64), expected_count(true_classes), expected_count(candidates)]


def _next_source(state: Stream | None, seed: int, seed2: int, *identity: Any) -> Philox:
    """`identity` tells one eager op from another, and starts with the number of candidates."""
    stream = stream_of(state, seed, seed2, *identity)
    return stream.reserve(seed, seed2, identity[0] * _BLOCKS_PER_CANDIDATE)


def _simple_kernel(distribution: Callable[[int], _Distribution]) -> Rule:
    def kernel(
        true_classes: Array,
        *,
        num_true: int,
        num_sampled: int,
        unique: bool,
        range_max: int,
        seed: int,
        seed2: int,
        _state: Stream | None = None,
    ) -> list[Array]:
        identity = num_sampled, distribution, num_true, unique, range_max
        source = _next_source(_state, seed, seed2, *identity)
        return _sample(source, distribution(range_max), true_classes, num_sampled, unique)

    return kernel


def _fixed_unigram_kernel(
    true_classes: Array,
    *,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    vocab_file: str,
    distortion: float,
    num_reserved_ids: int,
    num_shards: int,
    shard: int,
    unigrams: tuple[float, ...],
    seed: int,
    seed2: int,
    _state: Stream | None = None,
) -> list[Array]:
    recipe = vocab_file, unigrams, distortion, num_reserved_ids, shard, num_shards
    distribution = _fixed_unigrams(*recipe)
    if distribution.size != range_max:
        raise ValueError(f"`range_max` is {range_max}, but there are {distribution.size} weights")
    source = _next_source(_state, seed, seed2, num_sampled, hash(recipe), num_true, unique)
    return _sample(source, distribution, true_classes, num_sampled, unique)


class LearningStream(Stream):
    """A stream that also keeps the true classes' counts, and forgets them when it restarts."""

    counts: Array | None = None

    def reserve(self, seed: int, seed2: int, blocks: int) -> Philox:
        epoch, _ = self._positions.get(lane.index, (None, None))
        source = super().reserve(seed, seed2, blocks)
        if self._positions[lane.index][0] != epoch:
            self.counts = None
        return source


@functools.lru_cache(maxsize=32)
def _eager_learner(*identity: Hashable) -> LearningStream:
    return LearningStream()


def _learned_unigram_kernel(
    true_classes: Array,
    *,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int,
    seed2: int,
    _state: LearningStream | None = None,
) -> list[Array]:
    learner = _state or _eager_learner(num_true, num_sampled, unique, range_max, seed, seed2)
    source = _next_source(learner, seed, seed2, num_sampled)
    counts = np.ones(range_max, np.int64) if learner.counts is None else learner.counts
    results = _sample(source, _by_counts(counts), true_classes, num_sampled, unique)
    learner.counts = counts + np.bincount(true_classes.ravel(), minlength=range_max)
    return results


def _all_kernel(true_classes: Array, *, num_sampled: int) -> list[Array]:
    certain = [np.ones(shape, np.float32) for shape in (true_classes.shape, num_sampled)]
    return [np.arange(num_sampled, dtype=np.int64), *certain]


def _batch_size(true_classes: Fact, num_true: int) -> int | None:
    batch, columns = rules.with_rank(true_classes, 2, "true_classes")
    if columns not in (None, num_true):
        raise ValueError(f"`true_classes` has {columns} columns, but `num_true` is {num_true}")
    return batch


def _sampler_shapes(true_classes: Fact, *, num_true: int, num_sampled: int) -> list[Shape]:
    return [(num_sampled,), (_batch_size(true_classes, num_true), num_true), (num_sampled,)]


_RANGE = "range_max: int >= 1"
_UNIGRAMS = (
    f"{_RANGE}; vocab_file: string = ''; distortion: float = 1; num_reserved_ids: int = 0; "
    "num_shards: int >= 1 = 1; shard: int >= 0 = 0; unigrams: list(float) = []"
)

for _name, _attributes, _kernel, _state_class in [
    ("All", "", _all_kernel, Stream),
    ("Uniform", _RANGE, _simple_kernel(_uniform), Stream),
    ("LogUniform", _RANGE, _simple_kernel(_log_uniform), Stream),
    ("FixedUnigram", _UNIGRAMS, _fixed_unigram_kernel, Stream),
    ("LearnedUnigram", _RANGE, _learned_unigram_kernel, LearningStream),
]:
    define(
        f"{_name}CandidateSampler",
        "true_classes: int64 -> sampled_candidates: int64, true_expected_count: float32, "
        "sampled_expected_count: float32",
        f"num_true: int >= 1; num_sampled: int >= 1; unique: bool; {_attributes}; {_SEEDS}",
        shape=_sampler_shapes,
        kernel=_kernel,
        gradient=no_gradient,
        effect=Effect.RANDOM,
        node_state=_state_class,
    )


def _hit_shapes(true_classes: Fact, candidates: Fact, *, num_true: int) -> list[Shape]:
    _batch_size(true_classes, num_true)
    rules.with_rank(candidates, 1, "sampled_candidates")
    return [(None,)] * 3


def _accidental_hits(true_classes: Array, candidates: Array) -> list[Array]:
    """A candidate that was drawn more than once is reported at its last position."""
    hits = np.isin(true_classes, candidates)
    order = np.argsort(candidates, kind="stable")
    positions = order[np.searchsorted(candidates[order], true_classes[hits], "right") - 1]
    weights = np.full(len(positions), np.finfo(np.float32).min, np.float32)
    return [hits.nonzero()[0].astype(np.int32), positions.astype(np.int64), weights]


define(
    "ComputeAccidentalHits",
    "true_classes: int64, sampled_candidates: int64 "
    "-> indices: int32, ids: int64, weights: float32",
    f"num_true: int; {_SEEDS}",
    shape=_hit_shapes,
    kernel=_accidental_hits,
    gradient=no_gradient,
)
