"""What the benchmarks' command lines have in common."""

import argparse

from benchmarks.workloads import WORKLOADS


def count(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def _size(text):
    name, value = text.split("=")
    return name, [int(part) for part in value.split(",")] if name == "widths" else int(value)


def new_parser(part, description, rounds=None):
    parser = argparse.ArgumentParser(
        prog=f"python -m benchmarks {part}".strip(),
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    if rounds:
        parser.add_argument("--rounds", type=count, default=rounds, help="turns for each engine")
    return parser


def add_timing(parser, warm_up=None):
    parser.add_argument("--duration", type=float, default=0.1, help="seconds of timing in a turn")
    if warm_up:
        parser.add_argument("--warm-up", type=float, default=warm_up, help="seconds of steps first")


def parse_with_workloads(parser, argv, default, known=WORKLOADS):
    """Adds the choice of workloads and sizes, and gives `sizes`: those of each that was chosen."""
    add = parser.add_argument
    add("workloads", nargs="*", default=list(default), help=f"any of {', '.join(known)}")
    add("--odd", action="store_true", help="use sizes that no vector width or tile divides")
    add("--size", nargs="+", type=_size, default=[], help="such as batch=33 or widths=90,70,5")
    options = parser.parse_args(argv)
    if unknown := set(options.workloads) - set(known):
        parser.error(f"no workload is named {', '.join(unknown)}")
    names = {name for workload in options.workloads for name in WORKLOADS[workload].sizes}
    if unknown := dict(options.size).keys() - names:
        parser.error(f"no size is named {', '.join(unknown)}; there are {', '.join(sorted(names))}")
    options.sizes = {}
    for name in options.workloads:
        sizes = WORKLOADS[name].odd_sizes if options.odd else WORKLOADS[name].sizes
        options.sizes[name] = sizes | {key: value for key, value in options.size if key in sizes}
    return options
