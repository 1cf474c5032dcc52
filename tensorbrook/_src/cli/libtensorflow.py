"""`tensorbrook libtensorflow`."""

from __future__ import annotations

import argparse
import pathlib
import sys

from tensorbrook._src.capi.build import build
from tensorbrook._src.cli.terminal import note


def main(options: argparse.Namespace) -> None:
    library = build(pathlib.Path(options.folder))
    note(f"Wrote {library}. It needs this Python, {sys.executable}, to stay where it is.")
