"""The `tensorbrook` command."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence

from tensorbrook._src.cli import run
from tensorbrook._src.version import TENSORFLOW_VERSION, __version__


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="tensorbrook", description="Runs TensorFlow programs unchanged."
    )
    parser.add_argument(
        "--version",
        action="version",
        version=f"tensorbrook {__version__} (follows TensorFlow {TENSORFLOW_VERSION})",
    )
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    summary = "run a Python program in which `import tensorflow` gives tensorbrook"
    runner = commands.add_parser(
        "run", help=summary, description=summary, usage="%(prog)s [-h] [-m] PROGRAM [ARGUMENT ...]"
    )
    runner.add_argument("-m", action="store_true", help="PROGRAM is a module, as for python -m")
    runner.add_argument("program", metavar="PROGRAM", help="a script; the rest is its arguments")
    own, passed_on = _split(sys.argv[1:] if argv is None else argv)
    options = parser.parse_args(own)
    if options.m:
        run.run_module(options.program, passed_on)
    elif os.path.exists(options.program):
        run.run_script(options.program, passed_on)
    else:
        runner.error(f"there is no file {options.program!r}; to run a module, use -m")


def _split(argv: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """Splits after the command and the program, since argparse would alter what follows."""
    words = [index for index, word in enumerate(argv) if not word.startswith("-")]
    end = words[1] + 1 if len(words) > 1 else len(argv)
    return argv[:end], argv[end:]
