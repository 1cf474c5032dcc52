"""The few operations on names that `gfile` is built from, for each kind of filesystem.

They take paths as their filesystem spells them, and raise OSError.
"""

from __future__ import annotations

import contextlib
import datetime
import errno
import os
import shutil
import stat
from typing import Any, NamedTuple

from tensorbrook._src.formats import filesystems

# Where the filesystems of fsspec put the time at which a file was last written.
_TIME_KEYS = ("mtime", "LastModified", "created")


class FileStatistics(NamedTuple):
    length: int
    mtime_nsec: int
    is_directory: bool


def _failure(number: int) -> OSError:
    return OSError(number, os.strerror(number))


class Disk:
    def stat(self, path: str) -> FileStatistics:
        found = os.stat(path)
        return FileStatistics(found.st_size, found.st_mtime_ns, stat.S_ISDIR(found.st_mode))

    def entries(self, path: str) -> dict[str, bool]:
        """The names in a folder, and whether each is a folder."""
        with os.scandir(path) as found:
            return {entry.name: entry.is_dir() for entry in found}

    def make_folder(self, path: str, *, parents: bool) -> None:
        (os.makedirs if parents else os.mkdir)(path)

    def remove_file(self, path: str) -> None:
        os.remove(path)

    def remove_tree(self, path: str) -> None:
        is_folder = os.path.isdir(path) and not os.path.islink(path)
        (shutil.rmtree if is_folder else os.remove)(path)

    def copy(self, source: str, target: str) -> None:
        with contextlib.suppress(shutil.SameFileError):
            shutil.copyfile(source, target)
            shutil.copymode(source, target)

    def move(self, source: str, target: str) -> None:
        os.replace(source, target)


class Remote:
    """A filesystem of fsspec's that has real folders."""

    def __init__(self, filesystem: Any) -> None:
        self._filesystem = filesystem

    def stat(self, path: str) -> FileStatistics:
        found = self._filesystem.info(path)
        written = next((found[key] for key in _TIME_KEYS if found.get(key)), 0)
        seconds = written.timestamp() if isinstance(written, datetime.datetime) else written
        return FileStatistics(found["size"] or 0, int(seconds * 1e9), found["type"] == "directory")

    def entries(self, path: str) -> dict[str, bool]:
        if not self.stat(path).is_directory:
            raise _failure(errno.ENOTDIR)
        found = self._filesystem.ls(path, detail=True)
        kinds = {each["name"][len(path) :].strip("/"): each["type"] for each in found}
        return {name: kind == "directory" for name, kind in kinds.items() if name}

    def make_folder(self, path: str, *, parents: bool) -> None:
        self._filesystem.mkdir(path, create_parents=parents)

    def _require_file(self, path: str) -> None:
        if self.stat(path).is_directory:
            raise _failure(errno.EISDIR)

    def remove_file(self, path: str) -> None:
        self._require_file(path)
        self._filesystem.rm_file(path)

    def _remove_empty_folder(self, path: str) -> None:
        with contextlib.suppress(FileNotFoundError):  # It was only implied by its files.
            self._filesystem.rmdir(path)

    def remove_tree(self, path: str) -> None:
        if not self.stat(path).is_directory:
            self._filesystem.rm_file(path)
            return
        for name in self.entries(path):
            self.remove_tree(f"{path}/{name}")
        self._remove_empty_folder(path)

    def copy(self, source: str, target: str) -> None:
        self._require_file(source)
        if source != target:
            self._filesystem.cp_file(source, target)

    def move(self, source: str, target: str) -> None:
        """Copies everything before it removes anything, so that a failure loses nothing."""
        if target.startswith(f"{source}/"):
            raise _failure(errno.EINVAL)
        with contextlib.suppress(FileNotFoundError):
            if source != target and self.stat(target).is_directory and self.entries(target):
                raise _failure(errno.ENOTEMPTY)
        self._copy_tree(source, target)
        if source != target:
            self.remove_tree(source)

    def _copy_tree(self, source: str, target: str) -> None:
        if not self.stat(source).is_directory:
            self.copy(source, target)
            return
        with contextlib.suppress(FileExistsError):
            self.make_folder(target, parents=True)
        for name in self.entries(source):
            self._copy_tree(f"{source}/{name}", f"{target}/{name}")


class Bucket(Remote):
    """An object store. An empty object whose name ends in a slash stands for a folder."""

    def make_folder(self, path: str, *, parents: bool) -> None:
        if self._filesystem.exists(path):
            raise _failure(errno.EEXIST)
        if "/" not in path:  # Making a bucket costs money, and is never a side effect.
            raise _failure(errno.ENOENT)
        self._filesystem.pipe_file(f"{path}/", b"")

    def _remove_empty_folder(self, path: str) -> None:
        if "/" in path:
            with contextlib.suppress(FileNotFoundError):
                self._filesystem.rm_file(f"{path}/")


def folders_for(path: filesystems.Path) -> tuple[Disk | Remote, str]:
    """The operations for a path, and the path as they take it."""
    local = filesystems.local_path(path)
    if local is not None:
        return Disk(), local
    filesystem, name = filesystems.filesystem_for(path)
    kind = Bucket if filesystems.is_object_store(path) else Remote
    return kind(filesystem), name.rstrip("/")
