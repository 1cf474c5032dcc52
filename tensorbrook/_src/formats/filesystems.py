"""The filesystem that holds a path, chosen by its URI scheme.

Every path that the package reads or writes comes through here. Filesystems are fsspec's, which
loads only when a path needs it.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple, cast

from tensorbrook._src.core import errors, extras, plugins

Path = str | bytes | os.PathLike[Any]

_SCHEME = r"[A-Za-z][A-Za-z0-9.+-]*"
_URI = re.compile(f"({_SCHEME})://")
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


class _Scheme(NamedTuple):
    # fsspec keeps one instance per class, options and process, so this is cheap to call again.
    factory: Callable[[], Any]
    is_object_store: bool = False


SCHEMES = plugins.Registry(
    "filesystem scheme",
    {
        "": _Scheme(_local),
        "file": _Scheme(_local),
        "ram": _Scheme(_ram),
        "gs": _Scheme(_gcs, is_object_store=True),
        "s3": _Scheme(_s3, is_object_store=True),
    },
)


def register_filesystem(
    scheme: str, factory: Callable[[], Any], *, object_store: bool = False
) -> None:
    """Sends the paths that start with `scheme://` to the fsspec filesystem that `factory` gives.

    `factory` is called for each access. An `object_store` has no real folders, and cannot append.
    """
    if not isinstance(scheme, str) or not re.fullmatch(_SCHEME, scheme):
        raise plugins.PluginError(
            f"The filesystem scheme is {scheme!r}. It must not be empty: it is a letter and then "
            "letters, digits, '.', '+' or '-', without '://'"
        )
    if not callable(factory):
        raise plugins.PluginError(
            f"The scheme {scheme!r} needs a class or function that gives a filesystem, "
            f"not {factory!r}"
        )
    SCHEMES.add(scheme, _Scheme(factory, object_store))


def registered_schemes() -> list[str]:
    return list(SCHEMES.all())


def is_object_store(path: Path) -> bool:
    found = SCHEMES.get(split_scheme(path)[0])
    return found is not None and found.is_object_store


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
    found = SCHEMES.get(scheme)
    if found is None:
        known = ", ".join(f"{name}://" for name in registered_schemes() if name)
        raise errors.unimplemented(
            f"File system scheme '{scheme}' not implemented (file: '{as_text(path)}'). "
            f"The known schemes are {known}.{plugins.refusals()}"
        )
    filesystem = found.factory()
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
        if mode == "ab" and is_object_store(path):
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


def write_bytes(path: Path, data: bytes, *, append: bool = False) -> None:
    """Writes in place. `atomic.replace_file` is for what must survive a crash."""
    with translated_errors(path), open_file(path, "ab" if append else "wb") as file:
        file.write(data)
