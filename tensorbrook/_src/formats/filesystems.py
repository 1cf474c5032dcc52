"""The filesystem that holds a path, chosen by its URI scheme.

Every path that the package reads or writes comes through here. Filesystems are fsspec's, which
loads only when a path needs it.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from typing import IO, Any, cast

from tensorbrook._src.core import errors, extras

Path = str | bytes | os.PathLike[Any]

OBJECT_STORES = ("gs", "s3")

_URI = re.compile(r"([A-Za-z][A-Za-z0-9.+-]*)://")
# Other processes change a bucket at any time, so a remembered listing would go stale.
_STORE_OPTIONS = {"use_listings_cache": False}


def _local() -> Any:
    from fsspec.implementations.local import LocalFileSystem

    return LocalFileSystem()


def _ram() -> Any:
    from tensorbrook._src.formats.ram_filesystem import RamFileSystem

    return RamFileSystem()


def _s3() -> Any:
    return extras.require("s3fs", extra="s3").S3FileSystem(**_STORE_OPTIONS)


def _gcs() -> Any:
    # An emulator takes no credentials, and looking for them would reach beyond it.
    login = {"token": "anon"} if os.environ.get("STORAGE_EMULATOR_HOST") else {}
    return extras.require("gcsfs", extra="gcs").GCSFileSystem(**login, **_STORE_OPTIONS)


# fsspec keeps one instance per class, options and process, so a factory is cheap to call again.
_factories: dict[str, Callable[[], Any]] = {
    "": _local,
    "file": _local,
    "ram": _ram,
    "gs": _gcs,
    "s3": _s3,
}


def register_filesystem(scheme: str, factory: Callable[[], Any]) -> None:
    """Sends the paths that start with `scheme://` to the fsspec filesystem that `factory` gives."""
    if scheme in _factories:
        raise errors.AlreadyExistsError(None, None, f"The scheme {scheme!r} is registered already")
    _factories[scheme] = factory


def registered_schemes() -> list[str]:
    return list(_factories)


def as_text(path: Path) -> str:
    """A path as str. Bytes that are not UTF-8 survive the round trip to the operating system."""
    return os.fsdecode(path)


def split_scheme(path: Path) -> tuple[str, str]:
    """The scheme, which is empty for a plain path, and what follows its `://`."""
    text = as_text(path)
    match = _URI.match(text)
    return (match[1], text[match.end() :]) if match else ("", text)


def local_path(path: Path) -> str | None:
    """The path as the operating system takes it, or None if it lies on another filesystem."""
    scheme, rest = split_scheme(path)
    return rest if scheme in ("", "file") else None


def filesystem_for(path: Path) -> tuple[Any, str]:
    """The fsspec filesystem that holds a path, and the path as that filesystem spells it.

    Its methods raise OSError: call them under `translated_errors`. Those of fsspec's that take
    several paths (`rm`, `cp`, `mv`, `cat`) read `[`, `*` and `?` as wildcards; their `_file`
    forms do not.
    """
    scheme, rest = split_scheme(path)
    if scheme not in _factories:
        known = ", ".join(f"{name}://" for name in _factories if name)
        raise errors.unimplemented(
            f"File system scheme '{scheme}' not implemented (file: '{as_text(path)}'). "
            f"The known schemes are {known}"
        )
    filesystem = _factories[scheme]()
    if local_path(path) is not None:
        # Made absolute here, since fsspec would take a leading ~ for the home folder.
        rest = rest if os.path.isabs(rest) else os.path.join(os.getcwd(), rest)
    return filesystem, filesystem._strip_protocol(rest)


@contextlib.contextmanager
def translated_errors(path: Path) -> Iterator[None]:
    """Turns the failures of a filesystem into TensorFlow's errors, which name `path`."""
    try:
        yield
    except OSError as error:
        raise errors.from_os_error(error, as_text(path)) from error
    except Exception as error:
        kind = _client_error_class(error)
        if kind is None:
            raise
        raise kind(None, None, f"{as_text(path)}; {error}") from error


def _client_error_class(error: Exception) -> Callable[..., errors.OpError] | None:
    """The class for a failure of an object store's client, which is not an OSError."""
    package = type(error).__module__.partition(".")[0]
    if package not in ("aiobotocore", "aiohttp", "botocore", "gcsfs", "google"):
        return None
    if "Credential" in type(error).__name__ or getattr(error, "code", None) == 401:
        return errors.UnauthenticatedError
    return errors.UnavailableError


def open_file(path: Path, mode: str = "rb") -> IO[bytes]:
    """Opens a file in a binary mode. An object store shows what is written once it is closed."""
    with translated_errors(path):
        local = local_path(path)
        if local is not None:
            return open(local, mode)
        filesystem, stripped = filesystem_for(path)
        if mode == "ab" and split_scheme(path)[0] in OBJECT_STORES:
            return _rewriting(filesystem, stripped)
        return cast(IO[bytes], filesystem.open(stripped, mode))


def _rewriting(filesystem: Any, path: str) -> IO[bytes]:
    """Objects cannot grow, and gcsfs, asked to append to one, drops what it held."""
    held = filesystem.cat_file(path) if filesystem.exists(path) else b""
    file: IO[bytes] = filesystem.open(path, "wb")
    file.write(held)
    return file


def read_bytes(path: Path) -> bytes:
    with translated_errors(path), open_file(path) as file:
        return file.read()
