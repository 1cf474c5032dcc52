"""Starts a program as Python itself would, but with TensorFlow replaced."""

from __future__ import annotations

import builtins
import os
import sys
from collections.abc import Sequence
from types import ModuleType, TracebackType

from tensorbrook._src.compat.alias import replace_tensorflow

_SHEBANG_BYTES = 512


def find_command(name: str) -> str:
    """The file of a command that a package installed: in this environment, or else on the PATH."""
    import shutil
    import sysconfig

    folders = [sysconfig.get_path("scripts"), *os.get_exec_path()]
    path = shutil.which(name, path=os.pathsep.join(folders))
    if path is None:
        raise ValueError(f"there is no file or command {name!r}; to run a module, use -m")
    with open(path, "rb") as file:
        start = file.read(_SHEBANG_BYTES)
    # Installers start Python from a shell's second line if its path is too long for the first.
    if not (path.endswith(".exe") or (start.startswith(b"#!") and b"python" in start)):
        raise ValueError(f"{path} is not a Python program")
    return path


def run_script(path: str, arguments: Sequence[str]) -> None:
    # On Windows an installed command is a launcher with an archive at its end.
    if os.path.isdir(path) or path.endswith((".zip", ".pyz", ".pyc", ".exe")):
        import runpy

        _prepare(os.path.abspath(path), [path, *arguments])
        runpy.run_path(path, run_name="__main__")
        return
    _prepare(os.path.dirname(os.path.realpath(path)), [path, *arguments])
    # Unlike runpy's, this module stays `__main__` for threads and exit handlers that outlive it.
    module = sys.modules["__main__"] = ModuleType("__main__")
    filename = os.path.abspath(path)
    vars(module).update(__file__=filename, __builtins__=builtins)
    with open(path, "rb") as file:
        code = compile(file.read(), filename, "exec", dont_inherit=True)
    exec(code, vars(module))


def run_module(name: str, arguments: Sequence[str]) -> None:
    import importlib.util
    import runpy

    _prepare(os.getcwd(), ["-m", *arguments])
    if importlib.util.find_spec(name.partition(".")[0]) is None:
        sys.exit(f"tensorbrook run: there is no module named {name!r}")
    runpy.run_module(name, run_name="__main__", alter_sys=True)


def _prepare(folder: str, argv: list[str]) -> None:
    sys.argv = argv
    if not sys.flags.safe_path:
        sys.path[0] = folder
    replace_tensorflow()
    report = sys.excepthook

    def report_from_program(
        kind: type[BaseException], error: BaseException, traceback: TracebackType | None
    ) -> None:
        traceback = _after_launcher(traceback)
        report(kind, error.with_traceback(traceback), traceback)

    sys.excepthook = report_from_program


def _after_launcher(traceback: TracebackType | None) -> TracebackType | None:
    """The part of a traceback that the program would have had if Python had started it."""
    rest = traceback
    while rest is not None and rest.tb_frame.f_globals is not globals():
        rest = rest.tb_next
    if rest is None:  # The program passed an exception of its own to the hook.
        return traceback
    while rest is not None and rest.tb_frame.f_globals.get("__name__") in (__name__, "runpy"):
        rest = rest.tb_next
    return rest
