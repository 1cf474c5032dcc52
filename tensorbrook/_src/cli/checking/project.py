"""The uses of TensorFlow in a set of files, which may import it from one another."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tensorbrook._src.cli.checking import names, sources
from tensorbrook._src.cli.checking.aliases import Meanings, Scan, either

# How many of the project's modules a name is followed through.
_MOST_HOPS = 4
_FROM_DEEP_NESTING = RecursionError, MemoryError


class Place(NamedTuple):
    file: str
    cell: int | None = None
    line: int | None = None

    def __str__(self) -> str:
        cell, line = f":cell {self.cell}" if self.cell else "", f":{self.line}" if self.line else ""
        return self.file + cell + line


class Project:
    def __init__(self) -> None:
        self.scans: dict[Path, Scan] = {}
        self.unread: list[tuple[Place, str]] = []
        self._modules: dict[str, list[Scan]] = {}
        self._followed: dict[tuple[str, int], Meanings] = {}

    def add(self, root: Path) -> None:
        for path in sources.find(root):
            if path not in self.scans:
                self._add_file(path, root)

    def _add_file(self, path: Path, root: Path) -> None:
        folders = itertools.takewhile(_is_package, path.absolute().parents)
        package = [folder.name for folder in folders][::-1]
        from_root = path.relative_to(root).parent.parts  # A package needs no __init__.py.
        scan = Scan(max(package, from_root, key=len))
        try:
            scan.read(dict(self._trees(path)))
        except (OSError, SyntaxError, ValueError, *_FROM_DEEP_NESTING) as error:
            self._skip(Place(str(path)), error)
            return
        self.scans[path] = scan
        own = [] if path.stem == "__init__" else [path.stem]
        for name in {".".join([*each, *own]) for each in (package, from_root)}:
            self._modules.setdefault(name, []).append(scan)

    def _trees(self, path: Path) -> Iterator[tuple[int | None, ast.Module]]:
        for cell, code in sources.read(path).items():
            try:
                yield cell, sources.parse(code)
            except SyntaxError as error:
                if cell is None:
                    raise
                self._skip(Place(str(path), cell), error)

    def _skip(self, place: Place, error: BaseException) -> None:
        if isinstance(error, SyntaxError):
            self.unread.append((place._replace(line=error.lineno), error.msg))
        else:
            is_deep = isinstance(error, _FROM_DEEP_NESTING)
            self.unread.append((place, "it is nested too deeply" if is_deep else str(error)))

    def _follow(self, name: str, hops: int = _MOST_HOPS) -> Meanings:
        """The names of TensorFlow's, from "tf" on, that a dotted name may stand for."""
        if (name, hops) not in self._followed:
            if direct := names.from_tf(name):
                found: Meanings = (direct,)
            else:
                earlier = self._sources_of(name) if hops else ()
                found = either(self._follow(each, hops - 1) for each in earlier)
            self._followed[name, hops] = found
        return self._followed[name, hops]

    def _sources_of(self, name: str) -> Iterator[str]:
        """What `name` is called where one of the project's modules took it from."""
        parts = name.split(".")
        for end in range(1, len(parts)):
            for scan in self._modules.get(".".join(parts[:end]), ()):
                for meaning in scan.exported(parts[end]):
                    yield ".".join([meaning, *parts[end + 1 :]])

    def uses(self) -> Iterator[tuple[Place, Meanings]]:
        for path, scan in self.scans.items():
            for cell, line, meanings in sorted(scan.uses, key=lambda use: use[:2]):
                if found := either(map(self._follow, meanings)):
                    yield Place(str(path), cell, line), found

    def supplied(self) -> set[str]:
        """The names that the project adds to TensorFlow's modules itself."""
        assigned = (name for scan in self.scans.values() for name in scan.assigned)
        return {each for name in assigned for each in self._follow(name)}


def _is_package(folder: Path) -> bool:
    return (folder / "__init__.py").exists()
