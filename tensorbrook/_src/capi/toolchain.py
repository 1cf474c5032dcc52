"""The system's C compiler."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
from collections.abc import Iterable


def run_compiler(arguments: Iterable[str | os.PathLike[str]]) -> None:
    """Runs `cc`, or what the variable CC names. Raises OSError with its complaint if it fails."""
    command = shlex.split(os.environ.get("CC", "")) or ["cc"]
    if shutil.which(command[0]) is None:
        raise OSError(f"There is no C compiler {command[0]!r}. Install one, or name it in CC.")
    process = subprocess.run(
        [*command, *arguments], capture_output=True, text=True, errors="replace"
    )
    if process.returncode:
        raise OSError(f"{command[0]} failed: {process.stderr[-2000:]}")
