"""Lazy public modules.

A public module lists its names once, as imports under `if TYPE_CHECKING:`, where editors and type
checkers see them. `lazy_exports` reads that block and imports each name on first use.

Besides imports, the block may hold `alias = name`, `alias = module.dotted.path` and `del name`. A
later statement overrides an earlier one.
"""

from __future__ import annotations

import ast
import functools
import importlib
import importlib.util
import operator
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any


def _declared_names(module_name: str) -> dict[str, tuple[str, str | None]]:
    """Maps each public name to the module and the attribute that it stands for."""
    spec: Any = importlib.util.find_spec(module_name)
    body = ast.parse(spec.loader.get_source(module_name)).body
    block = next(statement for statement in body if isinstance(statement, ast.If))
    names: dict[str, tuple[str, str | None]] = {}
    modules: dict[str, tuple[str, None]] = {}
    for statement in block.body:
        match statement:
            case ast.ImportFrom(module=str(source), names=[ast.alias(name="*")]):
                names |= _declared_names(source)
            case ast.ImportFrom(module=str(source), names=aliases):
                names |= {alias.asname or alias.name: (source, alias.name) for alias in aliases}
            case ast.Import(names=[ast.alias(name=source, asname=alias)]):
                modules[alias or source] = source, None
            case ast.Assign(targets=[ast.Name(id=alias)], value=ast.Name(id=original)):
                names[alias] = modules.get(original) or names[original]
            case ast.Assign(targets=[ast.Name(id=alias)], value=ast.Attribute() as dotted):
                module, _, path = ast.unparse(dotted).partition(".")
                names[alias] = modules[module][0], path
            case ast.Delete(targets=targets):
                for target in targets:
                    del names[ast.unparse(target)]
    return names


def _is_submodule(module_name: str, name: str) -> bool:
    is_package = "__path__" in vars(sys.modules[module_name])
    return (
        is_package
        and name.isidentifier()
        and bool(importlib.util.find_spec(f"{module_name}.{name}"))
    )


def lazy_exports(
    module_name: str, unlisted: Mapping[str, Sequence[str]] | None = None
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Returns the `__getattr__` and `__dir__` of a public module.

    `unlisted` gives, by the module that holds them, names that load on use but that `dir` and
    `import *` leave out, because they need an optional package or are only there for Keras.
    """
    declared = functools.cache(lambda: _declared_names(module_name))
    holders = {name: source for source, names in (unlisted or {}).items() for name in names}

    def load(name: str) -> Any:
        if name == "__all__":
            return [public for public in declared() if not public.startswith("_")]
        attribute: str | None
        if name in holders:
            source, attribute = holders[name], name
        elif name in declared():
            source, attribute = declared()[name]
        else:
            if _is_submodule(module_name, name):
                return importlib.import_module(f"{module_name}.{name}")
            from tensorbrook._src.missing import missing_name

            return missing_name(module_name, name, sys._getframe(1))
        if attribute is None:
            value = importlib.import_module(source)
        elif source == module_name:
            value = importlib.import_module(f"{source}.{attribute}")
        else:
            value = operator.attrgetter(attribute)(importlib.import_module(source))
        setattr(sys.modules[module_name], name, value)
        return value

    return load, lambda: sorted(declared())
