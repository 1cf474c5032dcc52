"""The ops that savers are made of."""

from __future__ import annotations

import os
from collections.abc import Sequence

import numpy as np

from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Effect, define, no_gradient
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.formats import gfile, staging
from tensorbrook._src.formats.checkpoints import bundle
from tensorbrook._src.formats.checkpoints.legacy import write_legacy
from tensorbrook._src.formats.checkpoints.parts import Part, key_to_name
from tensorbrook._src.formats.checkpoints.reader import open_checkpoint
from tensorbrook._src.formats.checkpoints.stored import CheckpointReader, Entry
from tensorbrook._src.ops import rules

_READS_FILES = {"effect": Effect.EXTERNAL, "gradient": no_gradient}
_WRITES_FILES = _READS_FILES | {"reaches": "files"}


def _path(scalar: Array) -> str:
    return os.fsdecode(scalar.item())


def _texts(strings: Array) -> list[str]:
    return list(map(key_to_name, strings.flat))


def _require_scalars(**facts: Fact) -> None:
    for name, fact in facts.items():
        rules.with_rank(fact, 0, name)


def _require_one_per_tensor(count: int, **facts: Fact) -> None:
    for name, fact in facts.items():
        (length,) = rules.with_rank(fact, 1, name)
        if length not in (None, count):
            raise ValueError(f"`{name}` has {length} elements, for {count} tensors")


def _save_shape(path: Fact, names: Fact, specs: Fact, tensors: Sequence[Fact]) -> list[Shape]:
    _require_scalars(path=path)
    _require_one_per_tensor(len(tensors), tensor_names=names, shape_and_slices=specs)
    return []


def _entries(names: Array, specs: Array, tensors: Sequence[Array]) -> list[Entry]:
    if any(not isinstance(tensor, np.ndarray) for tensor in tensors):
        raise ValueError("A tensor of dtype resource or variant cannot be saved")
    return list(zip(_texts(names), tensors, map(Part.parse, _texts(specs)), strict=True))


def _save_slices(filename: Array, names: Array, specs: Array, tensors: Sequence[Array]) -> None:
    write_legacy(_path(filename), _entries(names, specs, tensors))


define(
    "SaveV2",
    "prefix: string, tensor_names: string, shape_and_slices: string, tensors: dtypes ->",
    "dtypes: list(type) >= 1",
    shape=_save_shape,
    kernel=lambda prefix, *what: bundle.write_bundle(_path(prefix), _entries(*what)),
    **_WRITES_FILES,
)

define(
    "SaveSlices",
    "filename: string, tensor_names: string, shapes_and_slices: string, data: T ->",
    "T: list(type) >= 1",
    shape=_save_shape,
    kernel=_save_slices,
    **_WRITES_FILES,
)

define(
    "Save",
    "filename: string, tensor_names: string, data: T ->",
    "T: list(type) >= 1",
    shape=lambda filename, names, data: _save_shape(filename, names, names, data),
    kernel=lambda filename, names, data: _save_slices(
        filename, names, np.full_like(names, b""), data
    ),
    **_WRITES_FILES,
)


def _restored_shapes(specs: Fact, count: int) -> list[Shape]:
    if specs.value is None:
        return [None] * count
    return [None if part is None else part.shape for part in map(Part.parse, _texts(specs.value))]


def _restore_shape(
    prefix: Fact, names: Fact, specs: Fact, *, dtypes: Sequence[DType]
) -> list[Shape]:
    _require_scalars(prefix=prefix)
    _require_one_per_tensor(len(dtypes), tensor_names=names, shape_and_slices=specs)
    return _restored_shapes(specs, len(dtypes))


def _read(reader: CheckpointReader, name: str, spec: str, dtype: DType) -> Array:
    if (found := reader.dtype(name)) is not dtype:
        raise ValueError(f"{name!r} in {reader.path} has dtype {found.name}, not {dtype.name}")
    return reader.read(name, Part.parse(spec)) if spec else reader.read_shared(name)


def _restore(prefix: Array, names: Array, specs: Array, *, dtypes: Sequence[DType]) -> list[Array]:
    reader = open_checkpoint(_path(prefix))
    return [_read(reader, *each) for each in zip(_texts(names), _texts(specs), dtypes, strict=True)]


define(
    "RestoreV2",
    "prefix: string, tensor_names: string, shape_and_slices: string -> tensors: dtypes",
    "dtypes: list(type) >= 1",
    shape=_restore_shape,
    kernel=_restore,
    constants=["shape_and_slices"],
    **_READS_FILES,
)


def _restore_one_shape(pattern: Fact, name: Fact, spec: Fact | None = None) -> Shape:
    _require_scalars(file_pattern=pattern, tensor_name=name)
    if spec is None:
        return None
    _require_scalars(shape_and_slice=spec)
    return _restored_shapes(spec, 1)[0]


def _restore_one(pattern: Array, name: Array, spec: Array | None = None, *, dt: DType) -> Array:
    return _restore(pattern, name, np.array(b"", object) if spec is None else spec, dtypes=[dt])[0]


define(
    "Restore",
    "file_pattern: string, tensor_name: string -> tensor: dt",
    "dt: type; preferred_shard: int = -1",
    shape=_restore_one_shape,
    kernel=_restore_one,
    **_READS_FILES,
)

define(
    "RestoreSlice",
    "file_pattern: string, tensor_name: string, shape_and_slice: string -> tensor: dt",
    "dt: type; preferred_shard: int = -1",
    shape=_restore_one_shape,
    kernel=_restore_one,
    constants=["shape_and_slice"],
    **_READS_FILES,
)


def _merge_shape(sources: Fact, destination: Fact) -> list[Shape]:
    rules.with_rank(sources, 1, "checkpoint_prefixes")
    _require_scalars(destination_prefix=destination)
    return []


def _merge(
    prefixes: Array, destination: Array, *, delete_old_dirs: bool, allow_missing_files: bool
) -> None:
    sources, target = list(map(os.fsdecode, prefixes)), _path(destination)
    if allow_missing_files:
        sources = [source for source in sources if gfile.exists(bundle.index_path(source))]
    if not sources:
        raise ValueError("There is no checkpoint to merge")
    bundle.merge_bundles(sources, target)
    if delete_old_dirs:
        for folder in set(map(os.path.dirname, sources)) - {os.path.dirname(target)}:
            staging.discard_if_empty(folder)


define(
    "MergeV2Checkpoints",
    "checkpoint_prefixes: string, destination_prefix: string ->",
    "delete_old_dirs: bool = True; allow_missing_files: bool = False",
    shape=_merge_shape,
    kernel=_merge,
    **_WRITES_FILES,
)


def _name_shape(basename: Fact, *numbers: Fact) -> Shape:
    _require_scalars(basename=basename, shard=numbers[0], num_shards=numbers[-1])
    return ()


define(
    "ShardedFilename",
    "basename: string, shard: int32, num_shards: int32 -> filename: string",
    shape=_name_shape,
    kernel=lambda base, shard, count: np.array(
        b"%b-%05d-of-%05d" % (base.item(), shard.item(), count.item()), object
    ),
    gradient=no_gradient,
)

define(
    "ShardedFilespec",
    "basename: string, num_shards: int32 -> filename: string",
    shape=_name_shape,
    kernel=lambda base, count: np.array(b"%b-?????-of-%05d" % (base.item(), count.item()), object),
    gradient=no_gradient,
)
