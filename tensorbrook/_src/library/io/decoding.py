"""Tensors to and from strings: raw bytes, CSV, base64 and serialized tensors."""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.api import api
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.sparse_tensor import SparseTensor
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.sparse.conversion import parts_of


@api
def decode_raw(
    input_bytes: Any,
    out_type: Any,
    little_endian: bool = True,
    fixed_length: Any = None,
    name: str | None = None,
) -> Tensor:
    """The numbers that each string's bytes hold, after cutting or padding to `fixed_length`."""
    attrs = {"out_type": dtypes.as_dtype(out_type), "little_endian": little_endian}
    if fixed_length is None:
        return ops.DecodeRaw(input_bytes, **attrs)
    return ops.DecodePaddedRaw(input_bytes, fixed_length, **attrs)


@api
def decode_csv(
    records: Any,
    record_defaults: Any,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    select_cols: Any = None,
    name: str | None = None,
) -> list[Tensor]:
    """One tensor for each column, with the dtype of its default. An empty default requires it."""
    columns = () if select_cols is None else tuple(select_cols)
    if select_cols is not None and (
        len(columns) != len(record_defaults)
        or any(a >= b for a, b in itertools.pairwise((-1, *columns)))
    ):
        raise ValueError(
            f"`select_cols` must list one column for each of {len(record_defaults)} defaults, in "
            f"rising order from 0, but is {list(columns)}."
        )
    return ops.DecodeCSV.many(
        records,
        record_defaults,
        field_delim=field_delim,
        use_quote_delim=use_quote_delim,
        na_value=na_value,
        select_cols=columns,
    )


@api
def encode_base64(input: Any, pad: bool = False, name: str | None = None) -> Tensor:
    """Each string in web-safe base64, which has - and _ in place of + and /."""
    return ops.EncodeBase64(input, pad=pad)


@api
def decode_base64(input: Any, name: str | None = None) -> Tensor:
    """The bytes of each string of web-safe base64, padded or not."""
    return ops.DecodeBase64(input)


@api
def decode_compressed(bytes: Any, compression_type: str = "", name: str | None = None) -> Tensor:
    """Each string decompressed from "ZLIB" or "GZIP"."""
    return ops.DecodeCompressed(bytes, compression_type=compression_type)


@api
def decode_json_example(json_examples: Any, name: str | None = None) -> Tensor:
    """Serialized Example messages, from their form in JSON."""
    return ops.DecodeJSONExample(json_examples)


class DecodeProtoV2(NamedTuple):
    sizes: Tensor
    values: list[Tensor]


@api
def decode_proto(
    bytes: Any,
    message_type: str,
    field_names: Any,
    output_types: Any,
    descriptor_source: str = "local://",
    message_format: str = "binary",
    sanitize: bool = False,
    name: str | None = None,
) -> DecodeProtoV2:
    """How many values each field of each message has, and those values, padded to one length."""
    sizes, *values = ops.DecodeProtoV2.many(
        bytes,
        message_type=message_type,
        field_names=tuple(field_names),
        output_types=tuple(output_types),
        descriptor_source=descriptor_source,
        message_format=message_format,
        sanitize=sanitize,
    )
    return DecodeProtoV2(sizes, values)


@api
def encode_proto(
    sizes: Any,
    values: Any,
    field_names: Any,
    message_type: str,
    descriptor_source: str = "local://",
    name: str | None = None,
) -> Tensor:
    """Serialized messages, from what `decode_proto` gives."""
    return ops.EncodeProto(
        sizes,
        values,
        field_names=tuple(field_names),
        message_type=message_type,
        descriptor_source=descriptor_source,
    )


@api
def serialize_tensor(tensor: Any, name: str | None = None) -> Tensor:
    """A tensor as a serialized TensorProto."""
    return ops.SerializeTensor(tensor)


@api
def parse_tensor(serialized: Any, out_type: Any, name: str | None = None) -> Tensor:
    """The tensor in a serialized TensorProto, which must have the dtype `out_type`."""
    return ops.ParseTensor(serialized, out_type=dtypes.as_dtype(out_type))


@api
def serialize_sparse(
    sp_input: Any, out_type: Any = dtypes.string, name: str | None = None
) -> Tensor:
    """The indices, values and shape of a sparse tensor, as three strings."""
    return ops.SerializeSparse(*parts_of(sp_input), out_type=dtypes.as_dtype(out_type))


@api
def serialize_many_sparse(
    sp_input: Any, out_type: Any = dtypes.string, name: str | None = None
) -> Tensor:
    """What `serialize_sparse` gives for each row of a sparse tensor."""
    return ops.SerializeManySparse(*parts_of(sp_input), out_type=dtypes.as_dtype(out_type))


@api
def deserialize_many_sparse(
    serialized_sparse: Any, dtype: Any, rank: int | None = None, name: str | None = None
) -> SparseTensor:
    """Serialized sparse tensors, stacked into one of rank `rank`."""
    parts = ops.DeserializeManySparse.many(serialized_sparse, dtype=dtypes.as_dtype(dtype))
    indices, values, dense_shape = parts
    indices.set_shape([None, rank])
    dense_shape.set_shape([rank])
    return SparseTensor(indices, values, dense_shape)
