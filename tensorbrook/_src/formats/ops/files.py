"""Ops that read, write and list whole files."""

from __future__ import annotations

import os

import numpy as np

from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.op import Effect
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.formats import filesystems, gfile
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.string_arrays import define_string_op, vector

define_string_op(
    "ReadFile",
    "filename: string -> contents: string",
    shape=lambda filename: rules.with_rank(filename, 0, "filename"),
    kernel=lambda filename: np.array(filesystems.read_bytes(filename.item()), object),
    effect=Effect.EXTERNAL,
)


def _write_shape(filename: Fact, contents: Fact) -> list[Shape]:
    rules.with_rank(filename, 0, "filename")
    rules.with_rank(contents, 0, "contents")
    return []


def _write(filename: Array, contents: Array) -> None:
    path = filesystems.as_text(filename.item())
    if filesystems.local_path(path) is not None:  # Elsewhere a file implies its folders.
        gfile.makedirs(os.path.dirname(path))
    filesystems.write_bytes(path, contents.item())


define_string_op(
    "WriteFile",
    "filename: string, contents: string ->",
    shape=_write_shape,
    kernel=_write,
    reaches="files",
    effect=Effect.EXTERNAL,
)


def _matching_shape(pattern: Fact) -> Shape:
    if pattern.rank not in (None, 0, 1):
        shape = format_shape(pattern.shape)
        raise ValueError(f"`pattern` must be a scalar or a vector, but has shape {shape}")
    return (None,)


define_string_op(
    "MatchingFiles",
    "pattern: string -> filenames: string",
    shape=_matching_shape,
    kernel=lambda pattern: vector(sorted(map(os.fsencode, gfile.glob(pattern.flat)))),
    effect=Effect.EXTERNAL,
)
