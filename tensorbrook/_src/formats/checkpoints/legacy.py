"""The V1 format: tables that hold the tensors themselves, as messages."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.facts import Array
from tensorbrook._src.formats import atomic
from tensorbrook._src.formats.checkpoints.parts import Part
from tensorbrook._src.formats.checkpoints.sorted_table import Item, open_table, write_table
from tensorbrook._src.formats.checkpoints.stored import (
    VERSION,
    CheckpointReader,
    Entry,
    Stored,
    as_entries,
    require_readable,
)
from tensorbrook._src.formats.damage import damaged
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.formats.protos.parsing import parse_binary
from tensorbrook._src.formats.protos.tensors import listed_values, set_values, shape_to_proto

_META_KEY = b""


def _lookup(path: str, key: bytes) -> Any:
    with open_table(path) as table:
        data = table.get(key)
    if data is None:
        raise damaged(path, f"it lacks the entry {key!r}")
    return parse_binary(pb.SavedTensorSlices, data, path)


class LegacyReader(CheckpointReader):
    """Reads a V1 checkpoint from the files that `pattern` matched."""

    def __init__(self, pattern: str, files: Sequence[str]) -> None:
        super().__init__(pattern)
        self._holders: dict[tuple[str, Part | None], str] = {}
        for path in files:
            message = _lookup(path, _META_KEY)
            if not message.HasField("meta"):
                raise damaged(path, "it lists no tensors. For a V2 checkpoint, give the prefix")
            require_readable(message.meta.versions, path)
            for tensor in message.meta.tensor:
                name = tensor.name
                stored = Stored.from_protos(tensor.type, tensor.shape, tensor.slice, path)
                if not stored.parts:
                    raise damaged(path, f"it lists no slice of {name!r}")
                self._holders |= {(name, part): path for part in stored.parts}
                known = self.tensors.get(name)
                self.tensors[name] = known.joined(stored, name, path) if known else stored

    def _read_piece(self, name: str, part: Part | None) -> Array:
        assert part is not None, "every tensor of this format has parts"
        path = self._holders[name, part]
        try:
            values = listed_values(_lookup(path, part.key(name)).data.data, self.dtype(name))
            return values.reshape(part.shape)
        except ValueError as error:
            raise damaged(path, f"in {name!r}, {error}") from None


def write_legacy(path: str, tensors: Mapping[str, Array] | Iterable[Entry]) -> None:
    """Writes a V1 checkpoint of one file, which replaces any at `path` atomically."""
    listed: dict[str, Any] = {}
    pieces = {}
    for name, array, given in as_entries(tensors):
        part, dtype = given or Part.all_of(array.shape), dtypes.from_numpy(array.dtype)
        meta = pb.SavedSliceMeta(name=name, shape=shape_to_proto(part.whole), type=dtype.code)
        listed.setdefault(name, meta).slice.append(part.to_proto())
        pieces[part.key(name)] = name, part, array, dtype

    def items() -> Iterator[Item]:
        contents = {"tensor": list(listed.values()), "versions": {"producer": VERSION}}
        yield _META_KEY, pb.SavedTensorSlices(meta=contents).SerializeToString()
        for key in sorted(pieces):
            name, part, array, dtype = pieces[key]
            message = pb.SavedTensorSlices(data={"name": name, "slice": part.to_proto()})
            set_values(message.data.data, array, dtype, packed=False)
            yield key, message.SerializeToString()

    with atomic.replacing_file(path) as file:
        write_table(file, items())
