"""Building libtensorflow: the native code, and an entry point for each function in Python."""

from __future__ import annotations

import contextlib
import io
import os
import pathlib
import re
import shutil
import sys
import sysconfig
import tempfile

from tensorbrook._src.capi import declarations
from tensorbrook._src.core import extras
from tensorbrook._src.standalone import toolchain
from tensorbrook._src.version import TENSORFLOW_VERSION, __version__

_MODULE = "_tensorbrook_capi"
_MAJOR_VERSION = TENSORFLOW_VERSION.partition(".")[0]
_SONAME = f"libtensorflow.so.{_MAJOR_VERSION}"
_EXPORTS = "{ global: TF_*; TFE_*; TSL_*; local: *; };"
_PKG_CONFIG = f"""\
prefix=${{pcfiledir}}/../..

Name: TensorFlow
Description: TensorFlow's C API, on tensorbrook {__version__}
Version: {TENSORFLOW_VERSION}
Libs: -L${{prefix}}/lib -ltensorflow
Cflags: -I${{prefix}}/include
"""
_PARAMETER_NAME = re.compile(r"(?<=[\w*]) (?!const$|int$|char$)\w+$")


def _shared_python() -> pathlib.Path:
    """This Python's shared library, which some distributions package apart from the program."""
    if sys.platform != "linux":
        raise OSError("libtensorflow can be built only on Linux.")
    if not pathlib.Path(sysconfig.get_path("include"), "Python.h").exists():
        raise OSError("This Python has no Python.h. Install its headers (python3-dev on Debian).")
    name = f"libpython{sysconfig.get_config_var('LDVERSION')}.so.1.0"
    for folder in (sysconfig.get_config_var("LIBDIR"), os.path.join(sys.base_prefix, "lib")):
        if folder and (path := pathlib.Path(folder, name)).exists():
            return path
    raise OSError(
        f"This Python has no {name}. Install it (python3-dev on Debian), or use a Python that "
        "was built with --enable-shared."
    )


def _first_program() -> str:
    """What the embedded Python runs. It gets the path that PYTHONPATH or a clone gave this one."""
    root = str(pathlib.Path(__file__).parents[3])
    folders = [each for each in sys.path[1:] if os.path.isabs(each)]
    folders = folders if root in folders else [root, *folders]
    return f"""
import sys
sys.path[:] = dict.fromkeys({folders!a} + sys.path)
from {_MODULE} import ffi, lib
from {__package__} import entry
entry.install(ffi, lib, built_by={__version__!r})
"""


def _entry_point(result: str, name: str, parameters: list[str]) -> str:
    types = [_PARAMETER_NAME.sub("", parameter) for parameter in parameters]
    names = [f"a{position}" for position in range(len(types))]
    status = names[types.index("TF_Status*")] if "TF_Status*" in types else "NULL"
    declared = ", ".join(map(" ".join, zip(types, names, strict=True))) or "void"
    call = f"{declarations.PREFIX}{name}({', '.join(names)})"
    if result == "void":
        return f"void {name}({declared}) {{ if (tb_enter({status})) {call}; }}"
    return (
        f"{result} {name}({declared}) {{ return tb_enter({status}) ? {call} : ({result}){{0}}; }}"
    )


def _write_source(path: pathlib.Path) -> None:
    builder = extras.require("cffi", extra="capi").FFI()
    builder.embedding_api("")
    builder.cdef(declarations.for_cffi())
    headers = [header.relative_to(declarations.INCLUDE) for header in declarations.HEADERS]
    builder.set_source(_MODULE, "".join(f'#include "{h}"\n' for h in [*headers, "internal.h"]))
    builder.embedding_init_code(_first_program())
    with contextlib.redirect_stdout(io.StringIO()):  # cffi reports each file that it writes.
        builder.emit_c_code(str(path))
    executable = "".join(f"\\{byte:03o}" for byte in os.fsencode(sys.executable))
    lines = [
        f'const char tb_python_executable[] = "{executable}";',
        "int tb_start_module(void) { return cffi_start_python(); }",
        "bool tb_enter(TF_Status* status);",
        *(_entry_point(*function) for function in declarations.python_functions()),
    ]
    with path.open("a") as file:
        file.writelines(f"{line}\n" for line in lines)


def _compile(work: pathlib.Path, python: pathlib.Path) -> pathlib.Path:
    source, exports, library = work / "entry.c", work / "exports", work / "library"
    _write_source(source)
    exports.write_text(_EXPORTS)
    includes = declarations.INCLUDE, declarations.NATIVE, sysconfig.get_path("include")
    # Python cannot be started twice, so the library stays even when the program closes it.
    linking = (
        f"-soname={_SONAME}",
        f"--version-script={exports}",
        f"-rpath={python.parent}",
        "-znodelete",
    )
    toolchain.run(
        [
            *toolchain.compiler_command(),
            *("-shared", "-fPIC", "-O1", "-pthread", f"-o{library}"),
            f'-DTB_TENSORFLOW_VERSION="{TENSORFLOW_VERSION}"',
            *(f"-I{folder}" for folder in includes),
            *map(str, [source, *sorted(declarations.NATIVE.glob("*.c")), python, "-ldl"]),
            *(word for option in linking for word in ("-Xlinker", option)),
        ]
    )
    return library


def build(folder: pathlib.Path) -> pathlib.Path:
    """Writes `lib` and `include` in a folder, and gives the path to link with."""
    python, lib = _shared_python(), folder / "lib"
    (lib / "pkgconfig").mkdir(parents=True, exist_ok=True)
    real_name = f"libtensorflow.so.{TENSORFLOW_VERSION}"
    # Files are moved into place, so programs that have the old library open keep running.
    with tempfile.TemporaryDirectory(dir=lib) as name:
        work = pathlib.Path(name)
        _compile(work, python).replace(lib / real_name)
        # TensorFlow has a second library, which build scripts often name too.
        for stem in ("libtensorflow", "libtensorflow_framework"):
            for link in (f"{stem}.so", f"{stem}.so.{_MAJOR_VERSION}"):
                (work / link).symlink_to(real_name)
                (work / link).replace(lib / link)
    (lib / "pkgconfig" / "tensorflow.pc").write_text(_PKG_CONFIG)
    for header in declarations.INCLUDE.rglob("*.h"):
        copy = folder / "include" / header.relative_to(declarations.INCLUDE)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(header, copy)
    return lib / "libtensorflow.so"
