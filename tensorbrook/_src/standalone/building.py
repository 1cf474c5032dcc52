"""Writes a model's header, and links its kernels, tables and data into C libraries."""

from __future__ import annotations

import importlib.resources
import re
import tempfile
from pathlib import Path

from tensorbrook._src.compiler.cpu import llvm
from tensorbrook._src.compiler.cpu.executor import emit_executor
from tensorbrook._src.compiler.cpu.ir import KERNEL_NAME
from tensorbrook._src.runtime import native_code
from tensorbrook._src.standalone.header import header
from tensorbrook._src.standalone.model import Model
from tensorbrook._src.standalone.processors import Processor
from tensorbrook._src.standalone.tables import DATA_FILE, Tables
from tensorbrook._src.standalone.toolchain import compiler_command, run

_LONGEST_NAME = 100


def check_name(name: str) -> None:
    if not re.fullmatch(rf"[A-Za-z]\w{{,{_LONGEST_NAME - 1}}}", name, re.ASCII):
        raise ValueError(
            f"the name must be a letter and then letters, digits or underscores, up to "
            f"{_LONGEST_NAME} in all, not {name!r}"
        )


def find_compiler(processor: Processor) -> list[str]:
    is_native = processor.is_like(native_code.host())
    command = compiler_command("cc" if is_native else f"{processor.machine}-linux-gnu-gcc")
    machine = run([*command, "-dumpmachine"])
    if not (machine.startswith(processor.machine) and "linux" in machine):
        raise ValueError(
            f"{Path(command[0]).name} compiles for {machine}, and not for Linux on "
            f"{processor.machine}; name another in CC"
        )
    return command


def _hidden(source: str, symbols: dict[str, str]) -> str:
    """IR whose only global functions are these, under new names that a shared library hides."""

    def definition(found: re.Match[str]) -> str:
        return f"define {'hidden' if found[2] in symbols else 'internal'} {found[1]} @{found[2]}("

    source = re.sub(r"^define (?:internal )?(\w+) @(\w+)\(", definition, source, flags=re.M)
    return re.sub(r"@(\w+)", lambda found: "@" + symbols.get(found[1], found[1]), source)


def build(
    model: Model, name: str, processor: Processor, compiler: list[str], out: Path
) -> list[Path]:
    """The three files. None of them is replaced unless all could be made."""
    out.mkdir(parents=True, exist_ok=True)
    files = shared, static, declarations = f"lib{name}.so", f"lib{name}.a", f"{name}.h"
    with tempfile.TemporaryDirectory(dir=out, prefix=".building-") as temporary:
        folder, target = Path(temporary), processor.target
        (folder / declarations).write_text(
            header(model, name, f"{processor.cpu} ({processor.machine})")
        )
        with (folder / DATA_FILE).open("wb") as data:
            tables = Tables(name, data)
            (folder / "model.inc").write_text(tables.source(model, processor))
        exported = {symbol: tables.prefix + symbol for symbol in ("run", "worker")}
        modules = {f"{tables.prefix}executor": _hidden(emit_executor(target), exported)}
        for kernel, symbol in tables.kernels.items():
            modules[symbol] = _hidden(
                native_code.kernel_source(kernel, target), {KERNEL_NAME: symbol}
            )
        for stem, source in modules.items():
            (folder / f"{stem}.o").write_bytes(llvm.compile_object(source, target))
        runtime = importlib.resources.files(__package__).joinpath("runtime.c").read_text()
        (folder / f"{name}.c").write_text(runtime)
        run([*compiler, "-O2", "-fPIC", "-c", f"{name}.c"], folder)
        objects = [f"{stem}.o" for stem in (name, *modules)]
        archiver = run([*compiler, "-print-prog-name=ar"], folder)
        run([archiver, "rcsD", static, *objects], folder)
        linking = ["-shared", f"-Wl,-soname,{shared}", "-Wl,-z,defs", "-s", "-o", shared]
        run([*compiler, *linking, *objects, "-lm", "-pthread"], folder)
        return [(folder / file).replace(out / file) for file in files]
