"""Whole files as string tensors."""

from __future__ import annotations

import os
from typing import Any

from tensorbrook._src.core.api import api
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor


def _path(value: Any) -> Any:
    return os.fsencode(value) if isinstance(value, os.PathLike) else value


@api
def read_file(filename: Any, name: str | None = None) -> Tensor:
    """The bytes of a file."""
    return ops.ReadFile(_path(filename))


@api
def write_file(filename: Any, contents: Any, name: str | None = None) -> None:
    """Writes a string to a file, and makes its folder if there is none."""
    ops.WriteFile.many(_path(filename), contents)


@api
def matching_files(pattern: Any, name: str | None = None) -> Tensor:
    """The sorted paths that match a pattern, or any of several."""
    return ops.MatchingFiles(_path(pattern))
