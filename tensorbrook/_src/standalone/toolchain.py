"""The system's C compiler."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path


def compiler_command(default: str = "cc") -> list[str]:
    """What the variable CC names, or else `default`. It can be run from any folder."""
    name, *options = shlex.split(os.environ.get("CC", "")) or [default]
    path = shutil.which(name)
    if path is None:
        raise OSError(f"There is no C compiler {name!r}. Install one, or name it in CC.")
    return [os.path.abspath(path), *options]


def run(command: Sequence[str], folder: Path | None = None) -> str:
    """Gives what a tool printed. Raises OSError with the end of its complaint if it fails."""
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise OSError(f"{os.path.basename(command[0])} failed: {done.stderr[-2000:].strip()}")
    return done.stdout.strip()
