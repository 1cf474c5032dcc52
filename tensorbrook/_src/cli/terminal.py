"""What the commands tell the user besides their results."""

from __future__ import annotations

import sys


def printable(text: str) -> str:
    """Names come from files, so control characters are spelt out instead of being obeyed."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def note(text: str) -> None:
    """Writes one line to standard error."""
    print(printable(" ".join(text.split())), file=sys.stderr)
