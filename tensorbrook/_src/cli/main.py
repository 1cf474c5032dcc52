"""The `tensorbrook` command."""

from __future__ import annotations

import argparse
import functools
import importlib
import itertools
import os
import sys
from collections.abc import Callable, Sequence

from tensorbrook._src.cli import run
from tensorbrook._src.cli.arguments import parsers
from tensorbrook._src.cli.terminal import note

# By command, the module whose `main` takes its options. Only the one that is needed is imported.
_MODULES = {
    "check": "checking.report",
    "inspect": "inspection",
    "predict": "prediction",
    "profile": "profile",
    "libtensorflow": "libtensorflow",
    "compile": "compiling",
    "info": "info",
}


def main(argv: Sequence[str] | None = None) -> None:
    parser, commands = parsers()
    argv = sys.argv[1:] if argv is None else argv
    command = argv[0] if argv else ""
    if command == "profile" and (end := _end_of_program(argv)):
        _profile_program(commands[command], argv[1:end], argv[end:])
    elif command in _MODULES:
        _run_on_files(command, commands[command].parse_intermixed_args(argv[1:]))
    else:  # `run`, or else argparse ends the process with its help or an error.
        own, passed_on = _split(argv)
        options = parser.parse_args(own)
        launch = _launcher(commands["run"], options.program, options.m, passed_on)
        if options.workers:
            from tensorbrook._src.cli import workers

            workers.become_worker(options.workers, argv)
        launch()


def _launcher(
    parser: argparse.ArgumentParser, program: str, is_module: bool, arguments: Sequence[str]
) -> Callable[[], None]:
    if not is_module and not os.path.exists(program):
        try:
            program = run.find_command(program)
        except ValueError as error:
            parser.error(str(error))
    return functools.partial(run.run_module if is_module else run.run_script, program, arguments)


def _end_of_program(argv: Sequence[str]) -> int | None:
    """Where a program's own arguments begin; None if the command names no program."""
    pairs = enumerate(itertools.pairwise(argv), 2)
    return next((at for at, (last, word) in pairs if last == "-m" or word.endswith(".py")), None)


def _profile_program(
    parser: argparse.ArgumentParser, own: Sequence[str], arguments: Sequence[str]
) -> None:
    from tensorbrook._src.cli import profile

    options = parser.parse_args(own)
    for name in ["inputs", "calls", "batch_size", "fetch", "pixel_range", "signature", "tags"]:
        if getattr(options, name) not in (parser.get_default(name), []):
            parser.error(f"a program takes no {name.replace('_', ' ')}; that is for a model")
    try:
        profile.check_options(options)
    except ValueError as error:
        parser.error(str(error))
    profile.profile_program(_launcher(parser, options.model, options.m, arguments), options)


def _run_on_files(command: str, options: argparse.Namespace) -> None:
    """What is wrong with a user's files takes one line to say, and needs no traceback."""
    from tensorbrook._src.core.errors import OpError

    try:
        importlib.import_module(f"{__package__}.{_MODULES[command]}").main(options)
        sys.stdout.flush()
    except BrokenPipeError:  # A reader such as `head` has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (OpError, OSError, ValueError, MemoryError, ModuleNotFoundError) as error:
        note(f"tensorbrook {command}: {error}")
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)


def _split(argv: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """Splits after the command and the program, since argparse would alter what follows."""
    words = [
        index
        for index, (before, word) in enumerate(itertools.pairwise(["", *argv]))
        if not word.startswith("-") and before != "--workers"
    ]
    end = words[1] + 1 if len(words) > 1 else len(argv)
    return argv[:end], argv[end:]
