"""The outputs of the parse ops, and their shapes, in the order that all those ops share."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from tensorbrook._src.core import shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.formats.examples.columns import Column, Records, SequenceColumn


class Layout(NamedTuple):
    """The dtypes and shapes of the features, or of the feature lists, that an op reads."""

    sparse_types: Sequence[DType]
    dense_types: Sequence[DType]
    dense_shapes: Sequence[Any]
    ragged_types: Sequence[DType] = ()
    split_types: Sequence[DType] = ()

    def check(self, sparse_count: int | None, dense_count: int | None, ragged_count: Any) -> None:
        """Raises unless the lists agree with the numbers of keys, where those are known."""
        for kind, *counts in [
            ("sparse", sparse_count, len(self.sparse_types)),
            ("dense", dense_count, len(self.dense_types), len(self.dense_shapes)),
            ("ragged", ragged_count, len(self.ragged_types), len(self.split_types)),
        ]:
            if len(set(counts) - {None}) > 1:
                raise ValueError(f"The {kind} keys, dtypes and shapes differ in number: {counts}")


class Keys(NamedTuple):
    sparse: Sequence[str]
    dense: Sequence[str]
    ragged: Sequence[str] = ()


def _by_part(features: Iterable[Sequence[Any]]) -> list[Any]:
    """The first parts of all features, then their second parts, and so on."""
    return list(itertools.chain.from_iterable(zip(*features, strict=True)))


def _is_padded(shape: Shape) -> bool:
    return bool(shape) and shape is not None and shape[0] is None


def _check_dense(shape: Shape, default: Fact) -> None:
    size, described = shapes.element_count(default.shape), format_shape(default.shape)
    if shape is None or not shapes.is_static(shape[1:]):
        raise ValueError(f"Only a first dimension may be unknown, not {format_shape(shape)}")
    if _is_padded(shape):
        if size not in (1, None) or 0 in shape:
            raise ValueError(
                f"A feature of shape {format_shape(shape)} is padded, so it needs elements, and "
                f"a default that is one value, not of shape {described}"
            )
    elif size not in (0, None) and not shapes.compatible(default.shape, shape):
        raise ValueError(f"A default of shape {described} does not fit {format_shape(shape)}")


def _sparse_shapes(batch: Shape, own_rank: int, count: int) -> list[Shape]:
    rank = None if batch is None else len(batch) + own_rank
    return _by_part([[(None, rank), (None,), (rank,)]] * count)


def _within(batch: Shape, shape: Sequence[int | None]) -> Shape:
    return None if batch is None else (*batch, *shape)


def _splits_shape(batch: Shape) -> Shape:
    return (batch[0] + 1 if batch and batch[0] is not None else None,)


def feature_shapes(batch: Shape, layout: Layout, defaults: Sequence[Fact]) -> list[Shape]:
    for shape, default in zip(layout.dense_shapes, defaults, strict=True):
        _check_dense(shape, default)
    return [
        *_sparse_shapes(batch, 1, len(layout.sparse_types)),
        *(_within(batch, shape) for shape in layout.dense_shapes),
        *_by_part([[(None,), _splits_shape(batch)]] * len(layout.ragged_types)),
    ]


def feature_list_shapes(batch: Shape, layout: Layout) -> list[Shape]:
    for shape in layout.dense_shapes:
        if not shapes.is_static(shape):
            raise ValueError(f"The steps of a feature list need a shape, not {format_shape(shape)}")
    return [
        *_sparse_shapes(batch, 2, len(layout.sparse_types)),
        *_by_part([_within(batch, (None, *shape)), batch] for shape in layout.dense_shapes),
        *_by_part([[(None,), _splits_shape(batch), (None,)]] * len(layout.ragged_types)),
    ]


def _outputs(sparse: list[Any], dense: list[Any], ragged: list[Any], is_batch: bool) -> list[Array]:
    if not is_batch:
        sparse = [(indices[:, 1:], values, shape[1:]) for indices, values, shape in sparse]
        dense = [[part[0, ...] for part in parts] for parts in dense]
    return [*_by_part(sparse), *_by_part(dense), *_by_part(ragged)]


def _columns(records: Records, keys: Keys, layout: Layout) -> list[list[Column]]:
    """The sparse, the dense and the ragged ones."""
    layout.check(*map(len, keys))
    types = [*layout.sparse_types, *layout.dense_types, *layout.ragged_types]
    columns = iter(records.columns(list(zip(itertools.chain(*keys), types, strict=True))))
    return [list(itertools.islice(columns, len(group))) for group in keys]


def read_features(
    records: Records,
    keys: Keys,
    layout: Layout,
    defaults: Sequence[Array],
    *,
    is_batch: bool,
) -> list[Array]:
    sparse, fixed, ragged = _columns(records, keys, layout)
    dense = zip(fixed, layout.dense_shapes, defaults, strict=True)
    return _outputs(
        [column.sparse() for column in sparse],
        [
            [column.padded(shape[1:], value) if _is_padded(shape) else column.dense(shape, value)]
            for column, shape, value in dense
        ],
        list(map(Column.ragged, ragged, layout.split_types)),
        is_batch,
    )


def read_each(records: Records, keys: Keys, layout: Layout, defaults: Sequence[Array]) -> list[Any]:
    """For each output of `read_features`, what it would be for each record by itself."""
    sparse, fixed, ragged = _columns(records, keys, layout)
    dense = zip(fixed, layout.dense_shapes, defaults, strict=True)
    return [
        *_by_part(column.each_sparse() for column in sparse),
        *(
            column.rows(shape[1:]) if _is_padded(shape) else column.dense(shape, value)
            for column, shape, value in dense
        ),
        *_by_part(map(Column.each_ragged, ragged, layout.split_types)),
    ]


def read_feature_lists(
    records: Records, keys: Keys, layout: Layout, may_be_absent: Sequence[bool], *, is_batch: bool
) -> list[Array]:
    layout.check(*map(len, keys))

    def columns(names: Sequence[str], types: Sequence[DType]) -> list[SequenceColumn]:
        return [SequenceColumn(*pair, records) for pair in zip(names, types, strict=True)]

    dense = columns(keys.dense, layout.dense_types)
    ragged = columns(keys.ragged, layout.ragged_types)
    return _outputs(
        [column.sparse() for column in columns(keys.sparse, layout.sparse_types)],
        [
            column.dense_steps(shape, optional)
            for column, shape, optional in zip(
                dense, layout.dense_shapes, may_be_absent, strict=True
            )
        ],
        list(map(SequenceColumn.ragged, ragged, layout.split_types)),
        is_batch,
    )
