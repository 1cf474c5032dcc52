"""Saving, loading, snapshots and caches in files."""

from __future__ import annotations

import time
from typing import Any

from tensorbrook._src.core import dtypes, errors
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.tensor import static_value
from tensorbrook._src.data import elements
from tensorbrook._src.data.functions import TracedFunction
from tensorbrook._src.data.plans import Scalar, scalar
from tensorbrook._src.data.recipes import Recipe, functional
from tensorbrook._src.data.recipes.sources import path_text
from tensorbrook._src.data.specs import DatasetSpec
from tensorbrook._src.data.stages import storing
from tensorbrook._src.data.stages.caching import Cache
from tensorbrook._src.formats import filesystems
from tensorbrook._src.formats.protos import structures

_COMPRESSIONS = {None: "", "": "", "NONE": "", "AUTO": "", "GZIP": "GZIP", "ZLIB": "ZLIB"}
_WAIT_SECONDS = 1


def _path(path: Any) -> Scalar:
    return scalar(path_text(path), dtypes.string, "path")


def _format(spec: Any, compression: Any, reader_func: Any = None) -> storing.Format:
    if compression not in _COMPRESSIONS:
        raise errors.unimplemented(f"`compression` is {compression!r}. Use 'GZIP', or None.")
    types = [each.dtype for each in elements.component_specs(spec)]
    if any(dtype.is_opaque for dtype in types):
        raise TypeError(f"Only tensors can be written to files, not {spec!r}.")
    structures.encode(spec)  # Raises now, and not after the last element.
    return storing.Format(types, _COMPRESSIONS[compression], spec, is_read_whole=not reader_func)


def _in_turn(shards: Any) -> Any:
    return shards.interleave(lambda shard: shard)


def _reader(function: Any, spec: Any) -> TracedFunction:
    shards = DatasetSpec(DatasetSpec(spec))
    return functional.dataset_function(function or _in_turn, shards, "reader_func")


def _sharder(function: Any, spec: Any) -> TracedFunction | None:
    return function and functional.integer_function(function, spec, "shard_func")


def save(dataset: Any, path: Any, compression: Any, shard_func: Any, checkpoints: Any) -> Recipe:
    if checkpoints:
        raise NotImplementedError("`save` cannot resume from checkpoints: omit `checkpoint_args`.")
    spec = dataset.element_spec
    writing = _path(path), _format(spec, compression), _sharder(shard_func, spec)
    return spec, storing.Save, dataset, *writing


def load(path: Any, spec: Any, compression: Any, reader_func: Any, wait: bool) -> Recipe:
    folder = _path(path)
    if spec is None or wait:
        if (known := static_value(folder.tensor)) is None:
            raise ValueError("A `path` that a graph computes needs `element_spec`, and no `wait`.")
        text = filesystems.as_text(known.item())
        while wait and not storing.is_complete(text):
            time.sleep(_WAIT_SECONDS)
    if spec is None:
        spec = storing.stored_spec(text)
    reader, form = _reader(reader_func, spec), _format(spec, compression, reader_func)
    return reader.output_spec.element_spec, storing.Load, folder, form, reader


def snapshot(
    dataset: Any,
    path: Any,
    compression: Any,
    reader_func: Any,
    shard_func: Any,
    is_keyed: bool = True,
) -> Recipe:
    spec = dataset.element_spec
    writing = _path(path), _format(spec, compression, reader_func), _sharder(shard_func, spec)
    return spec, storing.Snapshot, dataset, *writing, _reader(reader_func, spec), is_keyed


def cache(dataset: Any, filename: Any) -> Recipe:
    if static_value(convert(path_text(filename), dtypes.string)) == b"":
        return dataset.element_spec, Cache, dataset
    return snapshot(dataset, filename, None, None, None, is_keyed=False)
