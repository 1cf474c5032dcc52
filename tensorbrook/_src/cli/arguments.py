"""The commands and their options."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import Any

from tensorbrook._src.version import TENSORFLOW_VERSION, __version__

_MOST_WORKERS = 256
_MODEL = "a SavedModel's folder, or a graph's file"
_AddCommand = Callable[..., argparse.ArgumentParser]


def parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """The parser of a whole command line, and that of each command."""
    parser = argparse.ArgumentParser(
        prog="tensorbrook", description="Runs TensorFlow programs unchanged."
    )
    parser.add_argument(
        "--version",
        action="version",
        version=f"tensorbrook {__version__} (follows TensorFlow {TENSORFLOW_VERSION})",
    )
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")

    def add(name: str, summary: str, detail: str = "", **options: Any) -> argparse.ArgumentParser:
        description = f"{summary}. {detail}".rstrip()
        return commands.add_parser(name, help=summary, description=description, **options)

    _add_run(add)
    _add_check(add)
    _add_inspect(add)
    _add_predict(add)
    _add_profile(add)
    _add_libtensorflow(add)
    _add_compile(add)
    add("info", "show the processor, threads, cache, plug-ins and GPUs that would be used")
    return parser, commands.choices


def _add_run(add: _AddCommand) -> None:
    summary = "run a Python program in which `import tensorflow` gives tensorbrook"
    usage = "%(prog)s [-h] [--workers N] [-m] PROGRAM [ARGUMENT ...]"
    parser = add("run", summary, usage=usage, allow_abbrev=False)
    parser.add_argument(
        "--workers",
        type=_worker_count,
        metavar="N",
        help="run it in N processes, as the workers of a MultiWorkerMirroredStrategy",
    )
    parser.add_argument("-m", action="store_true", help="PROGRAM is a module, as for python -m")
    parser.add_argument(
        "program",
        metavar="PROGRAM",
        help="a script, or a command that a package installed; the rest is its arguments",
    )


def _add_check(add: _AddCommand) -> None:
    summary = "list the TensorFlow names that a project's source uses and tensorbrook lacks"
    parser = add("check", summary, "Nothing in the project is run.")
    parser.add_argument("paths", metavar="PATH", nargs="+", help="a folder, script or notebook")
    parser.add_argument("--json", action="store_true", help="print JSON, for scripts")


def _add_inspect(add: _AddCommand) -> None:
    summary = "show the signatures, tensors and ops of a SavedModel, graph or checkpoint"
    parser = add("inspect", summary)
    parser.add_argument("path", metavar="PATH", help="a folder, a file or a checkpoint's prefix")
    parser.add_argument("--json", action="store_true", help="print JSON, for scripts")
    parser.add_argument("--svg", metavar="FILE", help="also draw the graph into this file")
    _add_model_choice(parser, "draw")


def _add_predict(add: _AddCommand) -> None:
    summary = "run a SavedModel or a frozen graph on arrays, images or JSON"
    parser = add("predict", summary)
    parser.add_argument("model", metavar="MODEL", help=_MODEL)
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


def _add_profile(add: _AddCommand) -> None:
    summary = "show where the time of a model or a program goes"
    parser = add(
        "profile",
        summary,
        "A model's inputs that are not given are made up.",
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


def _add_libtensorflow(add: _AddCommand) -> None:
    summary = "build TensorFlow's C library, which then runs on this Python's tensorbrook"
    parser = add("libtensorflow", summary)
    parser.add_argument("folder", metavar="DIR", help="where to write lib/ and include/")


def _add_compile(add: _AddCommand) -> None:
    summary = "compile a SavedModel or a frozen graph into a C library that needs no Python"
    parser = add("compile", summary, "CC names the C compiler.")
    parser.add_argument("model", metavar="MODEL", help=_MODEL)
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


def _worker_count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= _MOST_WORKERS:
        raise argparse.ArgumentTypeError(f"expected from 1 to {_MOST_WORKERS}, not {text!r}")
    return int(text)


def _whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number from 0 up, not {text!r}")
    return int(text)


def _named_shape(text: str) -> tuple[str, tuple[int, ...]]:
    name, equals, extents = text.rpartition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected INPUT=N,N,..., not {text!r}")
    return name, tuple(_whole_number(each.strip()) for each in extents.split(",") if extents)
