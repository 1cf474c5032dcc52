"""`tf.io.gfile.GFile`."""

from __future__ import annotations

import codecs
import io
import os
import threading
from typing import IO, Any, Self

from tensorbrook._src.core import errors
from tensorbrook._src.formats import filesystems, gfile
from tensorbrook._src.formats.filesystems import Path, translated_errors

_MODES = ("r", "w", "a", "r+", "w+", "a+")


class GFile:
    """A file of any filesystem, opened when it is first used. Its text is UTF-8."""

    _reader: IO[bytes] | None = None
    _writer: IO[bytes] | None = None

    def __init__(self, name: Path, mode: str = "r") -> None:
        self._name = name
        self._mode = mode
        self._access = mode.replace("b", "")
        self._is_closed = False
        self._opening = threading.Lock()
        if self._access not in _MODES:
            raise errors.invalid_argument(f"The mode {mode!r} is none of {', '.join(_MODES)}")

    @property
    def name(self) -> Path:
        return self._name

    @property
    def mode(self) -> str:
        return self._mode

    @property
    def closed(self) -> bool:
        return self._is_closed

    def _refusal(self, action: str) -> errors.OpError:
        message = (
            f"{filesystems.as_text(self._name)} has mode {self._mode!r}, so cannot be {action}"
        )
        return errors.PermissionDeniedError(None, None, message)

    def _for_reading(self) -> IO[bytes]:
        if self._access in ("w", "a"):
            raise self._refusal("read")
        with self._opening:
            self._reader = self._reader or filesystems.open_file(self._name)
            return self._reader

    def _for_writing(self) -> IO[bytes]:
        if self._access == "r":
            raise self._refusal("written")
        with self._opening:
            mode = "ab" if "a" in self._access else "wb"
            self._writer = self._writer or filesystems.open_file(self._name, mode)
            return self._writer

    def size(self) -> int:
        return gfile.stat(self._name).length

    def write(self, file_content: Any) -> None:
        data = file_content.encode() if isinstance(file_content, str) else file_content
        with translated_errors(self._name):
            self._for_writing().write(data)

    def read(self, n: int = -1) -> Any:
        """Up to `n` bytes, or all the rest. Text goes on to the end of its last character."""
        with translated_errors(self._name):
            file = self._for_reading()
            data = file.read(n)
            if "b" in self._mode:
                return data
            decoder = codecs.getincrementaldecoder("utf-8")()
            text = decoder.decode(data)
            while decoder.getstate()[0]:
                more = file.read(1)
                text += decoder.decode(more, final=not more)
            return text

    def readline(self) -> Any:
        """The next line. It ends in a line feed alone, even if the file came from Windows."""
        try:
            line = (self._reader or self._for_reading()).readline()
        except Exception:
            with translated_errors(self._name):  # Entered only now, since lines are many.
                raise
        if line.endswith(b"\r\n"):
            line = line[:-2] + b"\n"
        return line if "b" in self._mode else line.decode()

    def readlines(self) -> list[Any]:
        return list(self)

    def seek(self, offset: int | None = None, whence: int = 0, position: int | None = None) -> None:
        """Moves the place of the next read. `position` is an old name of `offset`."""
        if (offset is None) == (position is None):
            raise TypeError("seek() takes one of `offset` and `position`.")
        if whence not in (os.SEEK_SET, os.SEEK_CUR, os.SEEK_END):
            raise errors.invalid_argument(f"`whence` is {whence}, but must be 0, 1 or 2")
        with translated_errors(self._name):
            self._for_reading().seek(offset or position or 0, whence)

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return (self._for_writing() if self._access in ("w", "a") else self._for_reading()).tell()

    def fileno(self) -> int:
        """Refuses, so that callers use `read` and `write`, which work on every filesystem."""
        raise io.UnsupportedOperation("A GFile has no file descriptor.")

    def flush(self) -> None:
        if self._writer is not None:
            with translated_errors(self._name):
                self._writer.flush()

    def close(self) -> None:
        files = self._reader, self._writer
        self._reader = self._writer = None
        self._is_closed = True
        for file in filter(None, files):
            with translated_errors(self._name):
                file.close()

    def __del__(self) -> None:
        self.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        line = self.readline()
        if not line:
            raise StopIteration
        return line

    next = __next__
