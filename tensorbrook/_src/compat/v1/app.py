"""The entry point of TensorFlow 1 scripts."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn


def run(main: Callable[..., Any] | None = None, argv: Sequence[str] | None = None) -> NoReturn:
    """Exits with what `main(argv)` returns. It first parses absl's flags, if those are in use."""
    arguments = list(sys.argv if argv is None else argv)
    if flags := sys.modules.get("absl.flags"):
        arguments = flags.FLAGS(arguments, known_only=True)
    sys.exit((main or sys.modules["__main__"].main)(arguments))
