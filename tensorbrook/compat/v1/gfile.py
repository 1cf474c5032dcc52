"""Older names of tf.io.gfile."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    import tensorbrook as v2
    from tensorbrook._src.compat.v1.gfile import (
        Copy as Copy,
        DeleteRecursively as DeleteRecursively,
        Exists as Exists,
        Glob as Glob,
        IsDirectory as IsDirectory,
        ListDirectory as ListDirectory,
        MakeDirs as MakeDirs,
        MkDir as MkDir,
        Remove as Remove,
        Rename as Rename,
        Stat as Stat,
        Walk as Walk,
    )

    FastGFile = v2.io.gfile.GFile
    GFile = v2.io.gfile.GFile
    Open = v2.io.gfile.GFile

__getattr__, __dir__ = lazy_exports(__name__)
