"""The files under `ram://`, which last as long as the process."""

from __future__ import annotations

import io
from typing import Any, ClassVar

from fsspec.implementations.memory import MemoryFileSystem


class RamFileSystem(MemoryFileSystem):  # type: ignore[misc]
    """fsspec's memory filesystem, with a store of its own and a position for each reader."""

    protocol = "ram"
    store: ClassVar[dict[str, Any]] = {}
    pseudo_dirs: ClassVar[list[str]] = [""]

    def _open(self, path: str, mode: str = "rb", **options: Any) -> Any:
        if mode != "rb":
            return super()._open(path, mode, **options)
        if path not in self.store:
            raise IsADirectoryError(path) if self.isdir(path) else FileNotFoundError(path)
        return io.BytesIO(self.store[path].getvalue())
