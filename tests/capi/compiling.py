"""Building the C programs."""

import pathlib
import subprocess

PROGRAMS = pathlib.Path(__file__).with_name("programs")


def cc(*arguments):
    process = subprocess.run(["cc", *arguments], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr


def compile_programs(include, folder):
    sources = sorted(PROGRAMS.glob("*.c"))
    objects = [folder / f"{source.stem}.o" for source in sources]
    for source, target in zip(sources, objects, strict=True):
        cc("-c", "-Wall", "-Werror", f"-I{include}", source, "-o", target)
    return objects


def link(objects, libraries, program):
    rpath = "-Xlinker", f"-rpath={libraries[0].parent}"
    cc(*objects, *libraries, *rpath, "-pthread", "-o", program)
    return program
