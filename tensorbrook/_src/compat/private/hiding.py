"""Stands in for `tensorflow.python.util.all_util`, with which a package tidies its names."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from types import ModuleType


def make_all(module_name: str, doc_string_modules: Sequence[ModuleType] | None = None) -> list[str]:
    """The module's names that its docstring, or those of these modules, mark with `@@`."""
    module = sys.modules[module_name]
    text = "\n".join(each.__doc__ or "" for each in doc_string_modules or [module])
    return [name for name in re.findall(r"^@@(\w+)$", text, re.M) if hasattr(module, name)]


def remove_undocumented(
    module_name: str,
    allowed_exception_list: Sequence[str] | None = None,
    doc_string_modules: Sequence[ModuleType] | None = None,
) -> None:
    kept = {*make_all(module_name, doc_string_modules), *(allowed_exception_list or ())}
    members = vars(sys.modules[module_name])
    for name in [name for name in members if not name.startswith("_") and name not in kept]:
        del members[name]
