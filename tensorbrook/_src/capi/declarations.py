"""What the headers declare. They are the one list of the library's functions."""

from __future__ import annotations

import pathlib
import re

INCLUDE = pathlib.Path(__file__).with_name("include")
NATIVE = pathlib.Path(__file__).with_name("native")
# The exported function checks that Python runs, and then calls its namesake with this prefix.
PREFIX = "python_"

_API = INCLUDE / "tensorflow" / "c"
# In each list, a header comes after those that it needs.
_WRITTEN_IN_C = ["tf_attrtype", "tf_buffer", "tf_datatype", "tf_status", "tf_tensor", "tf_tstring"]
_WRITTEN_IN_PYTHON = ["c_api", "eager/c_api", "c_api_experimental", "eager/c_api_experimental"]
HEADERS = [_API / f"{name}.h" for name in _WRITTEN_IN_C + _WRITTEN_IN_PYTHON]

_NOT_DECLARATIONS = re.compile(r"/\*.*?\*/|^#[^\n]*|^TF_(BEGIN|END)_DECLARATIONS", re.S | re.M)
# TF_Version is native, since programs call it to see whether the library is there at all.
_FUNCTION = re.compile(r"^(?!typedef)(\w[\w *]*) (?!TF_Version\b)(TFE?_\w+)\(([^;]*)\);", re.M)
_STRING_TYPES = "typedef struct { ...; } TF_TString; typedef int... TF_TString_Type;"


def _text(header: pathlib.Path) -> str:
    return _NOT_DECLARATIONS.sub("", header.read_text())


def _python_part() -> str:
    return "".join(map(_text, HEADERS[len(_WRITTEN_IN_C) :]))


def python_functions() -> list[tuple[str, str, list[str]]]:
    """The result type, name and parameters of each function that enters Python."""
    return [
        (result, name, [] if listed == "void" else [each.strip() for each in listed.split(",")])
        for result, name, listed in _FUNCTION.findall(_python_part())
    ]


def for_cffi() -> str:
    """The types, the native functions and, each under `PREFIX`, those that Python defines."""
    native = [*HEADERS[: len(_WRITTEN_IN_C)], NATIVE / "internal.h"]
    external = _FUNCTION.sub(rf'extern "Python" \1 {PREFIX}\2(\3);', _python_part())
    return _STRING_TYPES + "".join(map(_text, native)) + external
