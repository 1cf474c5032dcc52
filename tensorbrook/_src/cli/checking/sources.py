"""Finds a project's scripts and notebooks, and parses them. Nothing in them is run."""

from __future__ import annotations

import ast
import importlib.util
import json
import os
import re
import textwrap
import warnings
from collections.abc import Iterator
from pathlib import Path

_SUFFIXES = (".py", ".pyw", ".ipynb")
# A folder that holds one of these is an environment, full of other people's code.
_MARKS_OF_ENVIRONMENTS = ("pyvenv.cfg", "conda-meta")
_FOREIGN_FOLDERS = ("site-packages", "dist-packages", "node_modules")
# IPython's commands whose argument, or whose cell, is Python.
_WRAPPER = re.compile(r"^([ \t]*(?:\w+ *= *)?)%(?:time|timeit|prun) +(?!-)", re.M)
_OTHER_LANGUAGE = re.compile(r"\s*%%(?!(?:time|timeit|prun|capture)\b|(?:write)?file\b.*\.py\s)")
_COMMAND = re.compile(
    r"""^([ \t]*+)(
        ([\w, ]+=\ *)? (!(?!=) | %%?[a-z] | \?) (.*\\\n)* .*  # !ls, x = %pwd, ?name
        | [\w.*]+\?+\ *                                       # name?
        | pip3?\ install\ .*
    )$""",
    re.M | re.X,
)


def find(root: Path) -> Iterator[Path]:
    """A file is taken whatever its name. In a folder, what is hidden or installed is left out."""
    if not root.is_dir():
        yield root
        return
    for folder, folders, files in os.walk(root, onerror=_raise):
        folders[:] = sorted(name for name in folders if _is_own(Path(folder, name)))
        paths = (Path(folder, name) for name in sorted(files) if not name.startswith("."))
        yield from (path for path in paths if path.suffix.lower() in _SUFFIXES and path.is_file())


def _raise(error: OSError) -> None:
    raise error


def _is_own(folder: Path) -> bool:
    return not (
        folder.name.startswith(".")
        or folder.name in _FOREIGN_FOLDERS
        or any(os.path.exists(folder / mark) for mark in _MARKS_OF_ENVIRONMENTS)
    )


def read(path: Path) -> dict[int | None, str]:
    """The code of a notebook by the number of its cell, or that of a script under None."""
    data = path.read_bytes()
    if path.suffix.lower() != ".ipynb":
        return {None: importlib.util.decode_source(data)}
    notebook = json.loads(data)
    try:
        language = notebook.get("metadata", {}).get("kernelspec", {}).get("language", "python")
        if not language.lower().startswith("python"):
            return {}
        sheets = notebook.get("worksheets", [notebook])  # Version 3 has them, and calls code input.
        cells = [cell for sheet in sheets for cell in sheet["cells"]]
        return {
            number: "".join(cell.get("source", cell.get("input", ""))).replace("\r\n", "\n")
            for number, cell in enumerate(cells, 1)
            if cell["cell_type"] == "code"
        }
    except (AttributeError, KeyError, TypeError):
        raise ValueError("it is JSON, but not a notebook") from None


def parse(code: str) -> ast.Module:
    """IPython's commands are passed over, in scripts too: Colab's exports keep them."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(code)
        except SyntaxError:
            return ast.parse(_without_commands(code))


def _without_commands(code: str) -> str:
    """With every other line where it was."""
    if _OTHER_LANGUAGE.match(code):
        return ""
    code = _WRAPPER.sub(r"\1", textwrap.dedent(code))
    return _COMMAND.sub(lambda line: f"{line[1]}pass" + "\n" * line[0].count("\n"), code)
