"""Replacing a file so that a crash at any moment leaves one whole version.

On a disk, new content goes under a temporary name, is synced, and is renamed into place. An object
store shows an object only once its upload is complete, so there the final name is used at once.
"""

from __future__ import annotations

import contextlib
import errno
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO

from tensorbrook._src.formats import filesystems

_TEMPORARY = re.compile(r"\.tensorbrook-[0-9a-f]{16}\.tmp")


def unique_path(folder: str, suffix: str) -> str:
    return os.path.join(folder, f".tensorbrook-{os.urandom(8).hex()}.{suffix}")


def _sync_descriptor(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some mounts have no such thing.
            raise


def sync(path: str) -> None:
    """Waits until a local file, or a local folder's list of names, is on the disk."""
    is_windows = sys.platform == "win32"
    if is_windows and os.path.isdir(path or "."):
        return
    descriptor = os.open(path or ".", os.O_RDWR if is_windows else os.O_RDONLY)
    try:
        _sync_descriptor(descriptor)
    finally:
        os.close(descriptor)


def _claim(file: IO[bytes]) -> bool:
    """Locks a file until it is closed, which also happens when its process is killed."""
    if sys.platform != "win32":  # There, an open file cannot be deleted anyway.
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True


@contextlib.contextmanager
def _replacing_local(path: str) -> Iterator[IO[bytes]]:
    folder = os.path.dirname(path)
    temporary = unique_path(folder, "tmp")
    try:
        with open(temporary, "xb") as file:
            _claim(file)  # Tells `remove_abandoned`, in any process, that the file is in use.
            yield file
            file.flush()
            _sync_descriptor(file.fileno())
            if sys.platform == "win32":
                file.close()
            os.replace(temporary, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.remove(temporary)
        raise
    sync(folder)


@contextlib.contextmanager
def replacing_file(path: str) -> Iterator[IO[bytes]]:
    """A file to write to, which takes the place of `path` if the block ends without an error.

    A symbolic link at `path` is replaced, and what it points to is left as it is.
    """
    with filesystems.translated_errors(path):
        if (local := filesystems.local_path(path)) is not None:
            with _replacing_local(local) as file:
                yield file
            return
        filesystem, name = filesystems.filesystem_for(path)
        # Closing a remote file would publish it, finished or not. So it is uploaded afterwards.
        with tempfile.TemporaryDirectory() as spool:
            with open(os.path.join(spool, "upload"), "wb") as file:
                yield file
            filesystem.put_file(file.name, name)


def replace_file(path: str, data: bytes) -> None:
    with replacing_file(path) as file:
        file.write(data)


def copy_file(source: filesystems.Path, target: str) -> None:
    with filesystems.open_file(source) as old, replacing_file(target) as new:
        shutil.copyfileobj(old, new)


def remove_abandoned(folder: str, names: Iterable[str]) -> None:
    """Removes those of a local folder's files that are temporary, and whose writer was killed."""
    for name in filter(_TEMPORARY.fullmatch, names):
        path = os.path.join(folder, name)
        with contextlib.suppress(OSError), open(path, "rb+") as file:
            # A writer claims its file a moment after making it, but before it writes.
            if os.path.getsize(path) and _claim(file):
                os.remove(path)
