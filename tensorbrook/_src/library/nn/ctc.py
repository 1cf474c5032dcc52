"""Connectionist temporal classification: training on, and decoding, unaligned sequences."""

from __future__ import annotations

import math
from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.sparse_tensor import SparseTensor
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.ops import building

# With dense labels, an example whose labels do not fit its frames costs about this much and not
# infinity, as in TensorFlow, so that one such example does not end a training run.
_ALMOST_IMPOSSIBLE = math.log(1e-307)


def _int32(x: Any) -> Tensor:
    return building.cast(convert(x), dtypes.int32)


def _columns(labels: Tensor) -> Tensor:
    return ops.Range(0, building.extent(labels, 1), 1)


def _within(labels: Tensor, lengths: Any) -> Tensor:
    return _columns(labels) < _int32(lengths)[:, None]


@api
def ctc_loss(
    labels: Any,
    logits: Any,
    label_length: Any,
    logit_length: Any,
    logits_time_major: bool = True,
    unique: Any = None,
    blank_index: Any = None,
    name: str | None = None,
) -> Tensor:
    """The negative log-probability of each label sequence. `unique` cannot change the result."""
    logits = convert(logits)
    if isinstance(labels, SparseTensor):
        if blank_index is None:
            raise ValueError("`blank_index` must be given when the labels are sparse.")
        places, values, attrs = labels.indices, labels.values, {}
    else:
        labels = convert(labels)
        places = ops.Where(_within(labels, label_length))
        values, attrs = ops.GatherNd(labels, places), {"_early_end": _ALMOST_IMPOSSIBLE}
    frames = building.cast(logits, dtypes.float32) if logits.dtype.size == 2 else logits
    if not logits_time_major:
        frames = ops.Transpose(frames, [1, 0, 2])
    # The op wants the blank to be the last class.
    classes = ops.Range(0, building.extent(frames, 2), 1)
    blank = ops.Reshape(classes[0 if blank_index is None else blank_index], [])
    order = ops.ConcatV2([classes[:-1] + _int32(classes[:-1] >= blank), [blank]], 0)
    values = ops.GatherV2(ops.InvertPermutation(order), values, 0)
    loss = ops.CTCLoss(
        ops.GatherV2(frames, order, 2), places, values, _int32(logit_length), **attrs
    )
    return building.cast(loss, logits.dtype)


@api
def ctc_greedy_decoder(
    inputs: Any, sequence_length: Any, merge_repeated: bool = True, blank_index: int | None = None
) -> tuple[list[SparseTensor], Tensor]:
    """The labels of the best class of each frame, and minus the sum of those classes' logits."""
    indices, values, shape, cost = ops.CTCGreedyDecoder.many(
        inputs, sequence_length, merge_repeated=merge_repeated, blank_index=blank_index
    )
    return [SparseTensor(indices, values, shape)], cost


@api
def ctc_beam_search_decoder(
    inputs: Any, sequence_length: Any, beam_width: int = 100, top_paths: int = 1
) -> tuple[list[SparseTensor], Tensor]:
    """The likeliest label sequences and their log-probabilities. The last class is the blank."""
    *parts, scores = ops.CTCBeamSearchDecoder.many(
        inputs, sequence_length, beam_width=beam_width, top_paths=top_paths, merge_repeated=False
    )
    return [SparseTensor(*parts[rank::top_paths]) for rank in range(top_paths)], scores


def _packed_left(labels: Tensor, keep: Tensor, width: Any) -> Tensor:
    """The labels to keep, at the start of rows of zeros."""
    places = ops.Where(keep)
    columns = ops.GatherNd(ops.Cumsum(_int32(keep), 1, exclusive=True), places)
    targets = ops.Pack([_int32(places[:, 0]), columns], axis=1)
    shape = building.joined([building.extent(labels, 0), width])
    return ops.ScatterNd(targets, ops.GatherNd(labels, places), shape)


@api
def collapse_repeated(
    labels: Any, seq_length: Any, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Each row with runs of one label cut down to one, padded with zeros; and the new lengths."""
    labels, seq_length = convert(labels), convert(seq_length)
    changes = ops.NotEqual(labels[:, 1:], labels[:, :-1])
    starts_run = ops.ConcatV2([ops.OnesLike(building.cast(labels[:, :1], dtypes.bool)), changes], 1)
    keep = starts_run & _within(labels, seq_length)
    lengths = ops.Sum(_int32(keep), 1)
    collapsed = _packed_left(labels, keep, ops.Maximum(ops.Max(lengths, 0), 0))
    return collapsed, building.cast(lengths, seq_length.dtype)


@api
def ctc_unique_labels(labels: Any, name: str | None = None) -> list[Tensor]:
    """Each row's distinct labels, padded with zeros, and where among them each of its labels is."""
    labels = building.cast(convert(labels), dtypes.int64)
    matches = _int32(ops.Equal(labels[:, :, None], labels[:, None, :]))
    firsts = ops.ArgMax(matches, 2, output_type=dtypes.int32)
    is_first = ops.Equal(firsts, _columns(labels))
    ranks = ops.Cumsum(_int32(is_first), 1, exclusive=True)
    distinct = _packed_left(labels, is_first, building.extent(labels, 1))
    return [distinct, ops.GatherV2(ranks, firsts, 1, batch_dims=1)]
