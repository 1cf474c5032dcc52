"""TF_CheckpointReader."""

from __future__ import annotations

from tensorbrook._src.capi import memory
from tensorbrook._src.capi.boundary import CData, Handle, export, fill
from tensorbrook._src.core import errors
from tensorbrook._src.formats.checkpoints.reader import open_checkpoint
from tensorbrook._src.formats.checkpoints.stored import Stored


class Reader(Handle, deleter="TF_DeleteCheckpointReader"):
    def __init__(self, prefix: str) -> None:
        self.checkpoint = open_checkpoint(prefix)
        self.names = sorted(self.checkpoint.tensors)

    def stored(self, name: str) -> Stored:
        if name not in self.checkpoint.tensors:
            raise errors.NotFoundError(None, None, f"{self.checkpoint.path} has no {name!r}")
        return self.checkpoint.tensors[name]


@export
def TF_NewCheckpointReader(prefix: str) -> Reader:
    return Reader(prefix)


@export
def TF_CheckpointReaderSize(reader: Reader) -> int:
    return len(reader.names)


@export
def TF_CheckpointReaderGetVariable(reader: Reader, index: int) -> CData:
    if not 0 <= index < len(reader.names):
        raise ValueError(f"There are {len(reader.names)} tensors, and so no tensor {index}")
    return reader.lend(reader.names[index])


@export
def TF_CheckpointReaderHasTensor(reader: Reader, name: str) -> bool:
    return reader.checkpoint.has_tensor(name)


@export
def TF_CheckpointReaderGetVariableDataType(reader: Reader, name: str) -> int:
    return reader.stored(name).dtype_code


@export
def TF_CheckpointReaderGetVariableNumDims(reader: Reader, name: str) -> int:
    return len(reader.stored(name).shape) if reader.checkpoint.has_tensor(name) else -1


@export
def TF_CheckpointReaderGetVariableShape(reader: Reader, name: str, dims: CData, rank: int) -> None:
    shape = reader.stored(name).shape
    if rank != len(shape):
        raise ValueError(f"The rank of {name!r} is {len(shape)}, not {rank}")
    fill(dims, rank, shape)


@export
def TF_CheckpointReaderGetTensor(reader: Reader, name: str) -> CData:
    return memory.new_tensor(reader.checkpoint.read(name), reader.checkpoint.dtype(name))
