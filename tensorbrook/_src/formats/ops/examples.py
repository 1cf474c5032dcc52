"""Ops that parse Example and SequenceExample records. They differ in where they keep their keys."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Attrs
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.formats.examples import batches
from tensorbrook._src.formats.examples.batches import Keys, Layout
from tensorbrook._src.formats.examples.columns import Records
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.string_arrays import attribute_bytes, define_string_op, map_items, vector

_TYPES = "list(float32 | int64 | string)"
_SPLIT_TYPES = "list(int32 | int64)"


def _keys(*groups: Array) -> Keys:
    return Keys(*([key.decode() for key in group.ravel().tolist()] for group in groups))


def _check_keys(layout: Layout, *groups: Fact) -> None:
    layout.check(*(shapes.element_count(group.shape) for group in groups))


def _batch_shape(serialized: Fact) -> Shape:
    if serialized.rank not in (None, 0, 1):
        shape = format_shape(serialized.shape)
        raise ValueError(f"`serialized` must be a scalar or a vector, but has shape {shape}")
    return serialized.shape


def _key_tensor(keys: Sequence[Any]) -> Tensor:
    """A vector of keys, from scalar tensors or from an attribute."""
    if keys and isinstance(keys[0], Tensor):
        return ops.Pack(keys)
    return convert(vector(map(attribute_bytes, keys)), dtypes.string)


def _sparse_outputs(prefix: str, count: str) -> str:
    return (
        f"{prefix}sparse_indices: {count} * int64, {prefix}sparse_values: {prefix}sparse_types, "
        f"{prefix}sparse_shapes: {count} * int64"
    )


def _example_shape(
    serialized: Fact,
    names: Fact,
    sparse_keys: Fact,
    dense_keys: Fact,
    ragged_keys: Fact,
    defaults: list[Fact],
    *,
    Tdense: Any,
    num_sparse: int,
    sparse_types: Any,
    ragged_value_types: Any,
    ragged_split_types: Any,
    dense_shapes: Any,
) -> list[Shape]:
    layout = Layout(sparse_types, Tdense, dense_shapes, ragged_value_types, ragged_split_types)
    layout.check(num_sparse, None, None)
    _check_keys(layout, sparse_keys, dense_keys, ragged_keys)
    return batches.feature_shapes(_batch_shape(serialized), layout, defaults)


def _parse_example(
    serialized: Array,
    names: Array,
    sparse_keys: Array,
    dense_keys: Array,
    ragged_keys: Array,
    defaults: list[Array],
    *,
    Tdense: Any,
    sparse_types: Any,
    ragged_value_types: Any,
    ragged_split_types: Any,
    dense_shapes: Any,
) -> list[Array]:
    layout = Layout(sparse_types, Tdense, dense_shapes, ragged_value_types, ragged_split_types)
    records = Records(pb.Example, serialized, names)
    keys = _keys(sparse_keys, dense_keys, ragged_keys)
    return batches.read_features(records, keys, layout, defaults, is_batch=serialized.ndim == 1)


define_string_op(
    "ParseExampleV2",
    "serialized: string, names: string, sparse_keys: string, dense_keys: string, "
    f"ragged_keys: string, dense_defaults: Tdense -> {_sparse_outputs('', 'num_sparse')}, "
    "dense_values: Tdense, ragged_values: ragged_value_types, "
    "ragged_row_splits: ragged_split_types",
    f"Tdense: {_TYPES}; num_sparse: int >= 0; sparse_types: {_TYPES}; "
    f"ragged_value_types: {_TYPES}; ragged_split_types: {_SPLIT_TYPES}; dense_shapes: list(shape)",
    shape=_example_shape,
    kernel=_parse_example,
)


def parse_each(serialized: Array, others: Sequence[Any], attrs: Attrs) -> list[Any]:
    """Each output of ParseExampleV2, for each of several records as its scalar input."""
    names = "sparse_types", "Tdense", "dense_shapes", "ragged_value_types", "ragged_split_types"
    records, layout = (
        Records(pb.Example, serialized, vector(())),
        Layout(*(attrs[n] for n in names)),
    )
    return batches.read_each(records, _keys(*others[1:4]), layout, others[4:])


def _older_example_shape(rank: int) -> Callable[..., list[Shape]]:
    def shape(
        serialized: Fact, *others: Any, sparse_types: Any, Tdense: Any, dense_shapes: Any
    ) -> list[Shape]:
        layout = Layout(sparse_types, Tdense, dense_shapes)
        layout.check(None, None, None)
        batch = rules.with_rank(serialized, rank, "serialized")
        return batches.feature_shapes(batch, layout, others[-1])

    return shape


def _expand_example(
    serialized: Tensor,
    names: Tensor,
    sparse_keys: Sequence[Any],
    dense_keys: Sequence[Any],
    defaults: list[Tensor],
    *,
    sparse_types: Any,
    dense_shapes: Any,
) -> list[Tensor]:
    return ops.ParseExampleV2.many(
        serialized,
        names,
        *map(_key_tensor, (sparse_keys, dense_keys, ())),
        defaults,
        num_sparse=len(sparse_types),
        sparse_types=sparse_types,
        ragged_value_types=(),
        ragged_split_types=(),
        dense_shapes=dense_shapes,
    )


def _expand_single_example(
    serialized: Tensor,
    defaults: list[Tensor],
    *,
    sparse_keys: Any,
    dense_keys: Any,
    sparse_types: Any,
    dense_shapes: Any,
) -> list[Tensor]:
    inputs = serialized, _key_tensor(()), sparse_keys, dense_keys, defaults
    return _expand_example(*inputs, sparse_types=sparse_types, dense_shapes=dense_shapes)


define_string_op(
    "ParseExample",
    "serialized: string, names: string, sparse_keys: Nsparse * string, "
    f"dense_keys: Ndense * string, dense_defaults: Tdense -> {_sparse_outputs('', 'Nsparse')}, "
    "dense_values: Tdense",
    f"Nsparse: int >= 0; Ndense: int >= 0; sparse_types: {_TYPES}; Tdense: {_TYPES}; "
    "dense_shapes: list(shape)",
    shape=_older_example_shape(rank=1),
    expand=_expand_example,
)

define_string_op(
    "ParseSingleExample",
    f"serialized: string, dense_defaults: Tdense -> {_sparse_outputs('', 'num_sparse')}, "
    "dense_values: Tdense",
    "num_sparse: int >= 0; sparse_keys: list(string); dense_keys: list(string); "
    f"sparse_types: {_TYPES}; Tdense: {_TYPES}; dense_shapes: list(shape)",
    shape=_older_example_shape(rank=0),
    expand=_expand_single_example,
)


def _with_layouts(rule: Callable[..., Any]) -> Callable[..., Any]:
    """Gives a rule of a sequence op the layouts of the context and of the feature lists."""

    def bound(
        *inputs: Any,
        context_sparse_types: Any,
        Tcontext_dense: Any,
        context_dense_shapes: Any,
        feature_list_sparse_types: Any,
        feature_list_dense_types: Any,
        feature_list_dense_shapes: Any,
        context_ragged_value_types: Any = (),
        context_ragged_split_types: Any = (),
        feature_list_ragged_value_types: Any = (),
        feature_list_ragged_split_types: Any = (),
    ) -> Any:
        context = Layout(
            context_sparse_types,
            Tcontext_dense,
            context_dense_shapes,
            context_ragged_value_types,
            context_ragged_split_types,
        )
        lists = Layout(
            feature_list_sparse_types,
            feature_list_dense_types,
            feature_list_dense_shapes,
            feature_list_ragged_value_types,
            feature_list_ragged_split_types,
        )
        return rule(context, lists, *inputs)

    return bound


def _sequence_shapes(batch: Shape, context: Layout, lists: Layout, defaults: Any) -> list[Shape]:
    context.check(None, None, None)
    lists.check(None, None, None)
    return [
        *batches.feature_shapes(batch, context, defaults),
        *batches.feature_list_shapes(batch, lists),
    ]


def _sequence_shape(context: Layout, lists: Layout, serialized: Fact, *others: Any) -> list[Shape]:
    return _sequence_shapes(_batch_shape(serialized), context, lists, others[-1])


def _read_sequences(
    records: Records,
    context: Layout,
    context_keys: Keys,
    defaults: Sequence[Array],
    lists: Layout,
    list_keys: Keys,
    may_be_absent: Sequence[bool],
    *,
    is_batch: bool,
) -> list[Array]:
    return [
        *batches.read_features(records, context_keys, context, defaults, is_batch=is_batch),
        *batches.read_feature_lists(records, list_keys, lists, may_be_absent, is_batch=is_batch),
    ]


def _parse_sequence(
    context: Layout, lists: Layout, serialized: Array, names: Array, *others: Any
) -> list[Array]:
    *keys, may_be_absent, defaults = others
    return _read_sequences(
        Records(pb.SequenceExample, serialized, names),
        context,
        _keys(*keys[:3]),
        defaults,
        lists,
        _keys(*keys[3:]),
        may_be_absent.ravel().tolist(),
        is_batch=serialized.ndim == 1,
    )


def _optional(kind: str, *names: str) -> str:
    default = "0" if kind.startswith("int") else "()"
    return "; ".join(f"{name}: {kind} = {default}" for name in names)


_CONTEXT_OUTPUTS = (
    f"{_sparse_outputs('context_', 'Ncontext_sparse')}, context_dense_values: Tcontext_dense"
)
_LIST_OUTPUTS = (
    f"{_sparse_outputs('feature_list_', 'Nfeature_list_sparse')}, "
    "feature_list_dense_values: feature_list_dense_types"
)
_LENGTHS_OUTPUT = "feature_list_dense_lengths: Nfeature_list_dense * int64"

define_string_op(
    "ParseSequenceExampleV2",
    "serialized: string, debug_name: string, context_sparse_keys: string, "
    "context_dense_keys: string, context_ragged_keys: string, feature_list_sparse_keys: string, "
    "feature_list_dense_keys: string, feature_list_ragged_keys: string, "
    "feature_list_dense_missing_assumed_empty: bool, context_dense_defaults: Tcontext_dense -> "
    f"{_CONTEXT_OUTPUTS}, context_ragged_values: context_ragged_value_types, "
    f"context_ragged_row_splits: context_ragged_split_types, {_LIST_OUTPUTS}, {_LENGTHS_OUTPUT}, "
    "feature_list_ragged_values: feature_list_ragged_value_types, "
    "feature_list_ragged_outer_splits: feature_list_ragged_split_types, "
    "feature_list_ragged_inner_splits: feature_list_ragged_split_types",
    "; ".join(
        [
            _optional("int >= 0", "Ncontext_sparse"),
            _optional(_TYPES, "Tcontext_dense", "context_sparse_types"),
            _optional(_TYPES, "context_ragged_value_types"),
            _optional(_SPLIT_TYPES, "context_ragged_split_types"),
            _optional("list(shape)", "context_dense_shapes"),
            _optional("int >= 0", "Nfeature_list_sparse", "Nfeature_list_dense"),
            _optional(_TYPES, "feature_list_dense_types", "feature_list_sparse_types"),
            _optional(_TYPES, "feature_list_ragged_value_types"),
            _optional(_SPLIT_TYPES, "feature_list_ragged_split_types"),
            _optional("list(shape)", "feature_list_dense_shapes"),
        ]
    ),
    shape=_with_layouts(_sequence_shape),
    kernel=_with_layouts(_parse_sequence),
)

_OLDER_SEQUENCE_ATTRIBUTES = "; ".join(
    [
        _optional("int >= 0", "Ncontext_sparse", "Ncontext_dense"),
        _optional("int >= 0", "Nfeature_list_sparse", "Nfeature_list_dense"),
        _optional(_TYPES, "context_sparse_types", "Tcontext_dense", "feature_list_dense_types"),
        _optional("list(shape)", "context_dense_shapes"),
        _optional(_TYPES, "feature_list_sparse_types"),
        _optional("list(shape)", "feature_list_dense_shapes"),
    ]
)


def _parse_keyed_sequence(
    serialized: Array,
    names: Array,
    defaults: list[Array],
    *,
    feature_list_dense_missing_assumed_empty: Any,
    context_sparse_keys: Any,
    context_dense_keys: Any,
    feature_list_sparse_keys: Any,
    feature_list_dense_keys: Any,
    context_sparse_types: Any,
    Tcontext_dense: Any,
    context_dense_shapes: Any,
    feature_list_sparse_types: Any,
    feature_list_dense_types: Any,
    feature_list_dense_shapes: Any,
) -> list[Array]:
    return _read_sequences(
        Records(pb.SequenceExample, serialized, names),
        Layout(context_sparse_types, Tcontext_dense, context_dense_shapes),
        Keys(context_sparse_keys, context_dense_keys),
        defaults,
        Layout(feature_list_sparse_types, feature_list_dense_types, feature_list_dense_shapes),
        Keys(feature_list_sparse_keys, feature_list_dense_keys),
        [key in feature_list_dense_missing_assumed_empty for key in feature_list_dense_keys],
        is_batch=serialized.ndim == 1,
    )


define_string_op(
    "ParseSequenceExample",
    "serialized: string, debug_name: string, context_dense_defaults: Tcontext_dense -> "
    f"{_CONTEXT_OUTPUTS}, {_LIST_OUTPUTS}, {_LENGTHS_OUTPUT}",
    "feature_list_dense_missing_assumed_empty: list(string); context_sparse_keys: list(string); "
    "context_dense_keys: list(string); feature_list_sparse_keys: list(string); "
    f"feature_list_dense_keys: list(string); {_OLDER_SEQUENCE_ATTRIBUTES}",
    shape=_with_layouts(_sequence_shape),
    kernel=_parse_keyed_sequence,
)


def _without_lengths(outputs: list[Any], lists: Layout) -> list[Any]:
    return outputs[: len(outputs) - len(lists.dense_types)]


def _single_sequence_shape(
    context: Layout, lists: Layout, serialized: Fact, *others: Any
) -> list[Shape]:
    batch = rules.with_rank(serialized, 0, "serialized")
    return _without_lengths(_sequence_shapes(batch, context, lists, others[-2]), lists)


def _parse_single_sequence(
    context: Layout, lists: Layout, serialized: Array, optional: Array, *others: Any
) -> list[Array]:
    *groups, defaults, name = others
    keys = [[key.item().decode() for key in group] for group in groups]
    outputs = _read_sequences(
        Records(pb.SequenceExample, serialized, name),
        context,
        Keys(*keys[:2]),
        defaults,
        lists,
        Keys(*keys[2:]),
        [key.encode() in optional.tolist() for key in keys[3]],
        is_batch=False,
    )
    return _without_lengths(outputs, lists)


define_string_op(
    "ParseSingleSequenceExample",
    "serialized: string, feature_list_dense_missing_assumed_empty: string, "
    "context_sparse_keys: Ncontext_sparse * string, context_dense_keys: Ncontext_dense * string, "
    "feature_list_sparse_keys: Nfeature_list_sparse * string, "
    "feature_list_dense_keys: Nfeature_list_dense * string, "
    "context_dense_defaults: Tcontext_dense, debug_name: string -> "
    f"{_CONTEXT_OUTPUTS}, {_LIST_OUTPUTS}",
    _OLDER_SEQUENCE_ATTRIBUTES,
    shape=_with_layouts(_single_sequence_shape),
    kernel=_with_layouts(_parse_single_sequence),
)


def _from_json(text: bytes) -> bytes:
    from google.protobuf import json_format

    try:
        return bytes(json_format.Parse(text, pb.Example()).SerializeToString(deterministic=True))
    except (json_format.ParseError, RecursionError) as error:
        raise ValueError(f"{text[:40]!r} is not an Example in JSON: {error}") from None


define_string_op(
    "DecodeJSONExample",
    "json_examples: string -> binary_examples: string",
    shape=rules.same_shape,
    kernel=lambda texts: map_items(_from_json, texts),
)
