"""Ops that write dense and sparse tensors as TensorProto strings, and read them back."""

from __future__ import annotations

import itertools

import numpy as np

from tensorbrook._src.core import dtypes, errors
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.formats.protos import tensors
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.formats.protos.parsing import MAX_BYTES, parse_input
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.sparse_indices import check_bounds, entries_and_rank
from tensorbrook._src.ops.string_arrays import define_string_op, vector

_SPARSE_INPUTS = "sparse_indices: int64, sparse_values: T, sparse_shape: int64"
_SPARSE_OUTPUTS = "sparse_indices: int64, sparse_values: dtype, sparse_shape: int64"


def _serialize(array: Array, dtype: DType) -> bytes:
    if dtype.is_opaque:
        raise errors.unimplemented(f"A tensor of dtype {dtype.name} cannot be serialized")
    if array.nbytes > MAX_BYTES:
        raise ValueError(f"A serialized tensor cannot hold {array.nbytes} bytes; the limit is 2 GB")
    proto = pb.TensorProto(dtype=dtype.code, tensor_shape=tensors.shape_to_proto(array.shape))
    if dtype is not dtypes.string:
        proto.tensor_content = array.tobytes()
    else:
        proto.string_val.extend(array.ravel().tolist())
    return bytes(proto.SerializeToString())


def _parse(serialized: bytes, dtype: DType) -> Array:
    array = tensors.array_from_proto(parse_input(pb.TensorProto, serialized))
    if array.dtype != dtype.numpy:
        found = dtypes.from_numpy(array.dtype).name
        raise ValueError(f"Type mismatch: the serialized tensor is {found}, not {dtype.name}")
    return array


define_string_op(
    "SerializeTensor",
    "tensor: T -> serialized: string",
    "T: type",
    shape=rules.scalar_shape,
    kernel=lambda tensor, *, T: np.array(_serialize(tensor, T), object),
)


def _parse_tensor_shape(serialized: Fact) -> Shape:
    rules.with_rank(serialized, 0, "serialized")
    return None


define_string_op(
    "ParseTensor",
    "serialized: string -> output: out_type",
    "out_type: type",
    shape=_parse_tensor_shape,
    kernel=lambda serialized, *, out_type: _parse(serialized.item(), out_type),
)


def _serialize_sparse(*parts: Array, T: DType, out_type: DType) -> Array:
    if out_type is dtypes.variant:
        raise errors.unimplemented("A sparse tensor cannot be held in variants; use strings")
    return vector(map(_serialize, parts, (dtypes.int64, T, dtypes.int64)))


def _sparse_shape(*parts: Fact) -> Shape:
    entries_and_rank(*parts)
    return (3,)


def _many_sparse_shape(*parts: Fact) -> Shape:
    if entries_and_rank(*parts)[1] in (0, 1):
        raise ValueError("The sparse tensor must have rank 2 or more")
    return None, 3


def _serialize_rows(
    indices: Array, values: Array, dense_shape: Array, *, T: DType, out_type: DType
) -> Array:
    check_bounds(indices, dense_shape)
    order = np.argsort(indices[:, 0], kind="stable")
    splits = np.searchsorted(indices[order, 0], np.arange(dense_shape[0] + 1))
    rows = [
        _serialize_sparse(indices[own, 1:], values[own], dense_shape[1:], T=T, out_type=out_type)
        for own in (order[start:end] for start, end in itertools.pairwise(splits))
    ]
    return np.array(rows, object).reshape(-1, 3)


for _name, _shape, _kernel in [
    ("SerializeSparse", _sparse_shape, _serialize_sparse),
    ("SerializeManySparse", _many_sparse_shape, _serialize_rows),
]:
    define_string_op(
        _name,
        f"{_SPARSE_INPUTS} -> serialized_sparse: out_type",
        "T: type; out_type: string | variant = string",
        shape=_shape,
        kernel=_kernel,
    )


def _deserialized_shapes(serialized: Fact) -> list[Shape]:
    shape = serialized.shape
    if shape is not None and (not shape or shape[-1] not in (3, None) or 0 in shape):
        raise ValueError(f"Expected rows of three strings, not the shape {format_shape(shape)}")
    return [(None, None), (None,), (None,)]


def _many_deserialized_shapes(serialized: Fact) -> list[Shape]:
    rules.with_rank(serialized, 2, "serialized_sparse")
    return _deserialized_shapes(serialized)


def _deserialize(serialized: Array, *, dtype: DType) -> list[Array]:
    """Stacks sparse tensors of one rank, in a shape that holds the largest."""
    batch, kinds = serialized.shape[:-1], (dtypes.int64, dtype, dtypes.int64)
    rows = [list(map(_parse, row, kinds)) for row in serialized.reshape(-1, 3)]
    if len({entries_and_rank(*(Fact(part.shape) for part in row))[1] for row in rows}) > 1:
        raise ValueError("The serialized sparse tensors differ in rank")
    indices, values, extents = zip(*rows, strict=True)
    places = np.array(list(np.ndindex(batch)), np.int64).repeat(list(map(len, values)), axis=0)
    dense_shape = np.array([*batch, *np.max(extents, axis=0)], np.int64)
    return [np.hstack([places, np.concatenate(indices)]), np.concatenate(values), dense_shape]


define_string_op(
    "DeserializeSparse",
    f"serialized_sparse: Tserialized -> {_SPARSE_OUTPUTS}",
    "dtype: type; Tserialized: string | variant = string",
    shape=_deserialized_shapes,
    kernel=_deserialize,
)

define_string_op(
    "DeserializeManySparse",
    f"serialized_sparse: string -> {_SPARSE_OUTPUTS}",
    "dtype: type",
    shape=_many_deserialized_shapes,
    kernel=_deserialize,
)
