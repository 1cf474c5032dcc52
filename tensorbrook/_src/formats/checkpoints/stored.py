"""What the readers and writers of both checkpoint formats have in common."""

from __future__ import annotations

import abc
import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.core import errors, shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.op import MEMORY_LIMIT
from tensorbrook._src.formats.checkpoints.parts import Part, assemble, key_to_name, name_to_key
from tensorbrook._src.formats.damage import damaged
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.formats.protos.tensors import dtype_from_enum, shape_from_proto

# A name, an array, and the part of a larger tensor that the array is, if it is one.
Entry = tuple[str, Array, Part | None]
# The version of either format that is written, and the newest that can be read.
VERSION = 1


class Stored(NamedTuple):
    """A tensor in a checkpoint. It has `parts` if it was not saved in one piece."""

    dtype_code: int
    shape: tuple[int, ...]
    parts: tuple[Part, ...]

    @classmethod
    def from_protos(cls, dtype_code: int, shape: Any, slices: Any, file_name: str) -> Stored:
        try:
            dims = shape_from_proto(shape)
            if not shapes.is_static(dims):
                raise ValueError("a tensor's shape is unknown")
            return cls(dtype_code, dims, tuple(Part.from_proto(dims, each) for each in slices))
        except ValueError as error:
            raise damaged(file_name, error) from None

    def joined(self, other: Stored, name: str, file_name: str) -> Stored:
        """The tensor with the parts that another file holds."""
        if self[:2] != other[:2]:
            raise damaged(file_name, f"the parts of {name!r} differ in dtype or shape")
        return self._replace(parts=self.parts + other.parts)


def require_readable(version: Any, file_name: str) -> None:
    if version.min_consumer > VERSION or VERSION in version.bad_consumers:
        raise errors.unimplemented(f"{file_name} is in a newer format than can be read here")


def as_entries(tensors: Mapping[str, Array] | Iterable[Entry]) -> list[Entry]:
    """The tensors that are to be saved, checked against each other."""
    if isinstance(tensors, Mapping):
        tensors = [(name, array, None) for name, array in tensors.items()]
    entries = list(tensors)
    seen: dict[str, tuple[Any, list[Part]]] = {}
    for name, array, given in entries:
        if not name:
            raise errors.invalid_argument("A saved tensor needs a name")
        part = given or Part.all_of(array.shape)
        if part.shape != array.shape:
            raise errors.invalid_argument(
                f"{name!r} has shape {list(array.shape)}, but its slice has {list(part.shape)}"
            )
        kind, others = seen.setdefault(name, ((array.dtype, part.whole), []))
        if kind != (array.dtype, part.whole) or any(
            other == part or 0 not in part.overlap(other).shape for other in others
        ):
            raise errors.invalid_argument(f"Duplicate key: {name!r} is to be saved twice")
        others.append(part)
    return entries


class CheckpointReader(abc.ABC):
    """The tensors of one checkpoint, by name. Each is read, and checked, when it is asked for."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.tensors: dict[str, Stored] = {}

    @abc.abstractmethod
    def _read_piece(self, name: str, part: Part | None) -> Array:
        """One of a tensor's stored parts, or the tensor if it has none."""

    def dtype(self, name: str) -> DType:
        if name not in self.tensors:
            raise errors.NotFoundError(
                None, None, f"Key {name} not found in checkpoint {self.path}"
            )
        try:
            return dtype_from_enum(self.tensors[name].dtype_code)
        except TypeError as error:
            raise errors.unimplemented(f"Cannot read {name!r} from {self.path}: {error}") from None

    def read(self, name: str, part: Part | None = None) -> Array:
        """A tensor or a part of it, however it was divided when it was saved."""
        dtype, stored = self.dtype(name), self.tensors[name]
        described = f"{name!r} in {self.path}"
        if dtype.is_opaque:
            raise errors.unimplemented(
                f"{described} is of dtype {dtype.name}: it holds the private state of an object "
                "of TensorFlow's, such as an iterator, which cannot be read here"
            )
        whole = Part.all_of(stored.shape)
        wanted = part or whole
        if wanted.whole != stored.shape:
            raise errors.invalid_argument(
                f"{described} has shape {list(stored.shape)}, not {list(wanted.whole)}"
            )
        if math.prod(filter(None, stored.shape)) * dtype.size > MEMORY_LIMIT and part is None:
            message = f"{described} has shape {list(stored.shape)}, too large for this machine"
            raise errors.ResourceExhaustedError(None, None, message)
        if 0 in wanted.shape:
            return np.empty(wanted.shape, dtype.numpy)
        if not stored.parts:
            array = self._read_piece(name, None)
            return array if part is None else array[part.within(whole)].copy()
        found = assemble(wanted, stored.parts, lambda piece: self._read_piece(name, piece))
        if found is None:
            raise errors.invalid_argument(f"The stored slices of {described} do not cover it")
        return found

    def read_shared(self, name: str) -> Array:
        """A tensor that nobody will write to, which may therefore be a view of its file."""
        return self.read(name)

    def verify(self, name: str) -> None:
        """Raises what reading a tensor would raise."""
        self.read(name)

    def read_into(self, name: str, array: Array) -> None:
        """Reads a tensor over a row-major array of its dtype and shape."""
        array[...] = self.read(name)

    def has_tensor(self, tensor_str: str | bytes) -> bool:
        return _as_name(tensor_str) in self.tensors

    def get_tensor(self, tensor_str: str | bytes) -> Any:
        """A tensor's value: a new array, or a scalar."""
        array = self.read(_as_name(tensor_str))
        return np.require(array, requirements="W") if array.ndim else array[()]

    def get_variable_to_shape_map(self) -> dict[str, list[int]]:
        return {name: list(stored.shape) for name, stored in self.tensors.items()}

    def get_variable_to_dtype_map(self) -> dict[str, DType]:
        return {name: self.dtype(name) for name in self.tensors}

    def debug_string(self) -> bytes:
        """One line per tensor, with its name, dtype and shape."""
        labels = {code: label for label, code in pb.DataType.items()}
        lines = [
            f"{name} ({labels.get(code, code)}) [{','.join(map(str, shape))}]\n"
            for name, (code, shape, _) in sorted(self.tensors.items())
        ]
        return name_to_key("".join(lines))


def _as_name(name: str | bytes) -> str:
    return key_to_name(name) if isinstance(name, bytes) else name
