"""The functions of `tf.io.gfile`, for paths of any scheme."""

from __future__ import annotations

import fnmatch
import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator

from tensorbrook._src.core import errors
from tensorbrook._src.formats import atomic, filesystems
from tensorbrook._src.formats.filesystems import Path, as_text, split_scheme, translated_errors
from tensorbrook._src.formats.folders import FileStatistics, folders_for

_WILDCARD = re.compile(r"[*?\[\\]" if os.sep == "/" else r"[*?\[]")


def get_registered_schemes() -> list[str]:
    """The URI schemes that paths may start with. The empty one is the local disk."""
    return filesystems.registered_schemes()


def join(path: Path, *paths: Path) -> str:
    """Joins parts of a path. A URI gets forward slashes on every operating system."""
    first, *rest = map(as_text, (path, *paths))
    return (posixpath.join if split_scheme(first)[0] else os.path.join)(first, *rest)


def stat(path: Path) -> FileStatistics:
    """The length of a file, the time when it was last written, and whether it is a folder."""
    with translated_errors(path):
        folders, name = folders_for(path)
        return folders.stat(name)


def _stat_if_there(path: Path) -> FileStatistics | None:
    try:
        return stat(path)
    except (errors.NotFoundError, errors.FailedPreconditionError):
        return None


def exists(path: Path) -> bool:
    """Whether there is a file or a folder at a path."""
    return _stat_if_there(path) is not None


def isdir(path: Path) -> bool:
    """Whether there is a folder at a path."""
    found = _stat_if_there(path)
    return found is not None and found.is_directory


def _entries(path: Path) -> dict[str, bool]:
    with translated_errors(path):
        folders, name = folders_for(path)
        try:
            return dict(sorted(folders.entries(name).items()))
        except NotADirectoryError:
            raise errors.NotFoundError(None, None, f"{as_text(path)} is not a folder") from None


def listdir(path: Path) -> list[str]:
    """The names in a folder, sorted."""
    return list(_entries(path))


def walk(
    top: Path, topdown: bool = True, onerror: Callable[[Exception], object] | None = None
) -> Iterator[tuple[str, list[str], list[str]]]:
    """Each folder under `top`, with the names of its folders and of its files."""
    top = as_text(top)
    try:
        entries = _entries(top)
    except errors.NotFoundError as error:
        if onerror is not None:
            onerror(error)
        return
    folders = [name for name, is_folder in entries.items() if is_folder]
    here = top, folders, [name for name, is_folder in entries.items() if not is_folder]
    if topdown:
        yield here
    for name in folders:
        yield from walk(join(top, name), topdown, onerror)
    if not topdown:
        yield here


def _names_matching(folder: str, pattern: str) -> list[str]:
    try:
        names = listdir(folder)
    except (errors.NotFoundError, errors.PermissionDeniedError):
        return []
    # The C library's patterns, in the spelling of `fnmatch`.
    pattern = re.sub(
        r"\\(.)|\[\^",
        lambda found: "[!" if found[1] is None else re.sub(r"([*?\[])", r"[\1]", found[1]),
        pattern,
    )
    return [name for name in names if fnmatch.fnmatchcase(name, pattern)]


def _matches(pattern: str) -> list[str]:
    if not _WILDCARD.search(pattern):
        return [pattern] if exists(pattern) else []
    scheme, rest = split_scheme(pattern)
    parent, last = (posixpath if scheme else os.path).split(rest.rstrip("/"))
    parent = f"{scheme}://{parent}" if scheme else parent
    folders = _matches(parent) if _WILDCARD.search(parent) else [parent or "."]
    return [join(folder, name) for folder in folders for name in _names_matching(folder, last)]


def glob(pattern: Path | Iterable[Path]) -> list[str]:
    """The paths that match a pattern, or each of several. No wildcard matches a slash."""
    patterns = [pattern] if isinstance(pattern, str | bytes | os.PathLike) else pattern
    return [path for each in patterns for path in _matches(as_text(each))]


def _make_folder(path: Path, *, parents: bool) -> None:
    with translated_errors(path):
        folders, name = folders_for(path)
        try:
            folders.make_folder(name or ".", parents=parents)
        except FileExistsError:
            if name and not folders.stat(name).is_directory:
                raise NotADirectoryError from None


def mkdir(path: Path) -> None:
    """Makes a folder, whose parent must exist, unless it is there already."""
    _make_folder(path, parents=False)


def makedirs(path: Path) -> None:
    """Makes a folder and its parents, unless they are there already."""
    _make_folder(path, parents=True)


def remove(path: Path) -> None:
    """Deletes a file."""
    with translated_errors(path):
        folders, name = folders_for(path)
        folders.remove_file(name)


def rmtree(path: Path) -> None:
    """Deletes a folder and all that it holds. Links are deleted, and never followed."""
    with translated_errors(path):
        folders, name = folders_for(path)
        folders.remove_tree(name)


def _check_target(target: Path, overwrite: bool) -> None:
    if not overwrite and exists(target):
        message = f"{as_text(target)} already exists. Pass overwrite=True to replace it"
        raise errors.AlreadyExistsError(None, None, message)


def _share_filesystem(*paths: Path) -> bool:
    return len({split_scheme(path)[0] or "file" for path in paths}) == 1


def copy(src: Path, dst: Path, overwrite: bool = False) -> None:
    """Copies a file, within one filesystem or between two."""
    _check_target(dst, overwrite)
    with translated_errors(f"{as_text(src)} to {as_text(dst)}"):
        if _share_filesystem(src, dst):
            folders, source = folders_for(src)
            folders.copy(source, folders_for(dst)[1])
        else:
            atomic.copy_file(src, as_text(dst))


def rename(src: Path, dst: Path, overwrite: bool = False) -> None:
    """Moves a file or a folder within one filesystem. Only on a disk is that atomic."""
    _check_target(dst, overwrite)
    described = f"{as_text(src)} to {as_text(dst)}"
    if not _share_filesystem(src, dst):
        raise errors.unimplemented(f"Cannot rename {described}: copy it, then remove it")
    with translated_errors(described):
        folders, source = folders_for(src)
        folders.move(source, folders_for(dst)[1])
