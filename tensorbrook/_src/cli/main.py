"""The `tensorbrook` command."""

from __future__ import annotations

import argparse
import functools
import importlib
import itertools
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook._src.cli import run
from tensorbrook._src.cli.terminal import note
from tensorbrook._src.version import TENSORFLOW_VERSION, __version__

_MOST_WORKERS = 256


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
    usage = "%(prog)s [-h] [--workers N] [-m] PROGRAM [ARGUMENT ...]"
    runner = commands.add_parser(
        "run", help=summary, description=summary, usage=usage, allow_abbrev=False
    )
    runner.add_argument(
        "--workers",
        type=_worker_count,
        metavar="N",
        help="run it in N processes, as the workers of a MultiWorkerMirroredStrategy",
    )
    runner.add_argument("-m", action="store_true", help="PROGRAM is a module, as for python -m")
    runner.add_argument("program", metavar="PROGRAM", help="a script; the rest is its arguments")
    file_commands = {
        "inspect": _add_inspect(commands),
        "predict": _add_predict(commands),
        "profile": _add_profile(commands),
        "libtensorflow": _add_libtensorflow(commands),
        "compile": _add_compile(commands),
        "info": _add_info(commands),
    }
    argv = sys.argv[1:] if argv is None else argv
    if argv and argv[0] == "profile" and (end := _end_of_program(argv)):
        _profile_program(file_commands["profile"], argv[1:end], argv[end:])
        return
    if argv and argv[0] in file_commands:
        _run_on_files(argv[0], file_commands[argv[0]].parse_intermixed_args(argv[1:]))
        return
    own, passed_on = _split(argv)
    options = parser.parse_args(own)
    launch = _launcher(runner, options.program, options.m, passed_on)
    if options.workers:
        from tensorbrook._src.cli import workers

        workers.become_worker(options.workers, argv)
    launch()


def _launcher(
    parser: argparse.ArgumentParser, program: str, is_module: bool, arguments: Sequence[str]
) -> Callable[[], None]:
    if not is_module and not os.path.exists(program):
        parser.error(f"there is no file {program!r}; to run a module, use -m")
    return functools.partial(run.run_module if is_module else run.run_script, program, arguments)


def _add_model_choice(parser: argparse.ArgumentParser, verb: str) -> None:
    parser.add_argument(
        "--signature",
        metavar="NAME",
        help=f"the signature to {verb} (default: serving_default, or the only one)",
    )
    parser.add_argument(
        "--tags",
        type=lambda text: text.split(","),
        metavar="TAG,TAG",
        help="which graph of a SavedModel to use, if it has several",
    )


def _add_inspect(commands: Any) -> argparse.ArgumentParser:
    summary = "show the signatures, tensors and ops of a SavedModel, graph or checkpoint"
    parser: argparse.ArgumentParser = commands.add_parser(
        "inspect", help=summary, description=summary
    )
    parser.add_argument("path", metavar="PATH", help="a folder, a file or a checkpoint's prefix")
    parser.add_argument("--json", action="store_true", help="print JSON, for scripts")
    parser.add_argument("--svg", metavar="FILE", help="also draw the graph into this file")
    _add_model_choice(parser, "draw")
    parser.set_defaults(module="inspection")
    return parser


def _worker_count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= _MOST_WORKERS:
        raise argparse.ArgumentTypeError(f"expected from 1 to {_MOST_WORKERS}, not {text!r}")
    return int(text)


def _whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number from 0 up, not {text!r}")
    return int(text)


def _add_fetch(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--fetch",
        action="append",
        default=[],
        metavar="NAME",
        help="an output to give, or any tensor of a frozen graph; may be repeated (default: all)",
    )


def _add_model_inputs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        metavar="[NAME=]INPUT",
        nargs="*",
        help="a .npy or .npz file, an image, a folder of images, or a request in TensorFlow "
        "Serving's JSON (a .json file, or - for standard input)",
    )
    _add_fetch(parser)
    parser.add_argument(
        "--pixel-range",
        type=float,
        nargs=2,
        metavar=("BLACK", "WHITE"),
        help="the values of pixels for a floating-point input (default: 0 1)",
    )
    _add_model_choice(parser, "run")


def _add_predict(commands: Any) -> argparse.ArgumentParser:
    summary = "run a SavedModel or a frozen graph on arrays, images or JSON"
    parser: argparse.ArgumentParser = commands.add_parser(
        "predict", help=summary, description=summary
    )
    parser.add_argument("model", metavar="MODEL", help="a SavedModel's folder, or a graph's file")
    _add_model_inputs(parser)
    parser.add_argument(
        "-o", "--output", metavar="FILE", help="a .npz or .json file (default: print JSON)"
    )
    parser.add_argument(
        "--batch-size",
        type=_whole_number,
        default=32,
        metavar="N",
        help="rows to run at a time (default: %(default)s); 0 runs all at once",
    )
    parser.set_defaults(module="prediction")
    return parser


def _add_profile(commands: Any) -> argparse.ArgumentParser:
    summary = "show where the time of a model or a program goes"
    parser: argparse.ArgumentParser = commands.add_parser(
        "profile",
        help=summary,
        description=f"{summary}. A model's inputs that are not given are made up.",
        usage="%(prog)s [OPTION ...] MODEL [[NAME=]INPUT ...]\n"
        "       %(prog)s [--trace FILE] [--top N] (SCRIPT.py | -m MODULE) [ARGUMENT ...]",
    )
    parser.add_argument(
        "model", metavar="MODEL", help="a SavedModel's folder, a graph's file, or a script"
    )
    parser.add_argument("-m", action="store_true", help="run a module, as python -m does")
    parser.add_argument(
        "--trace", metavar="FILE", help="also write a trace for Perfetto (.json or .json.gz)"
    )
    for option, default, text in [
        ("--top", 20, "rows in each table (default: 20); 0 shows all"),
        ("--calls", 0, "calls of a model to measure (default: a second's worth)"),
        ("--batch-size", 1, "rows of the inputs that are made up (default: 1)"),
    ]:
        parser.add_argument(option, type=_whole_number, default=default, metavar="N", help=text)
    _add_model_inputs(parser)
    parser.set_defaults(module="profile")
    return parser


def _add_libtensorflow(commands: Any) -> argparse.ArgumentParser:
    summary = "build TensorFlow's C library, which then runs on this Python's tensorbrook"
    parser: argparse.ArgumentParser = commands.add_parser(
        "libtensorflow", help=summary, description=summary
    )
    parser.add_argument("folder", metavar="DIR", help="where to write lib/ and include/")
    parser.set_defaults(module="libtensorflow")
    return parser


def _add_info(commands: Any) -> argparse.ArgumentParser:
    summary = "show the processor, threads, cache, plug-ins and GPUs that would be used"
    parser: argparse.ArgumentParser = commands.add_parser("info", help=summary, description=summary)
    parser.set_defaults(module="info")
    return parser


def _named_shape(text: str) -> tuple[str, tuple[int, ...]]:
    name, equals, extents = text.rpartition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected INPUT=N,N,..., not {text!r}")
    return name, tuple(_whole_number(each.strip()) for each in extents.split(",") if extents)


def _add_compile(commands: Any) -> argparse.ArgumentParser:
    summary = "compile a SavedModel or a frozen graph into a C library that needs no Python"
    parser: argparse.ArgumentParser = commands.add_parser(
        "compile", help=summary, description=f"{summary}. CC names the C compiler."
    )
    parser.add_argument("model", metavar="MODEL", help="a SavedModel's folder, or a graph's file")
    parser.add_argument(
        "--out", required=True, metavar="DIR", help="for libNAME.so, libNAME.a and NAME.h"
    )
    parser.add_argument("--name", required=True, help="of the library, and before its functions")
    parser.add_argument(
        "--shape",
        action="append",
        default=[],
        type=_named_shape,
        metavar="INPUT=N,N",
        help="an input's shape; in a frozen graph, any tensor can be made an input this way",
    )
    parser.add_argument(
        "--batch-size",
        type=_whole_number,
        default=1,
        metavar="N",
        help="the first extent of inputs that leave it open (default: %(default)s)",
    )
    parser.add_argument(
        "--cpu",
        default="native",
        help="x86-64, x86-64-v2, x86-64-v3, x86-64-v4, aarch64, or native: the highest of those "
        "that this machine has (default)",
    )
    _add_fetch(parser)
    _add_model_choice(parser, "compile")
    parser.set_defaults(module="compiling")
    return parser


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
        importlib.import_module(f"{__package__}.{options.module}").main(options)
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
