"""Loading a plug-in by an explicit call."""

from __future__ import annotations

import errno
import functools
import importlib.util
import os
import pathlib
import re
import sys
import types
from typing import Any

from tensorbrook._src.core import errors, plugins, registry
from tensorbrook._src.core.plugins import Plugin, PluginError
from tensorbrook._src.extension.ops import op_function

Location = str | os.PathLike[str]


def load_plugin(source: Location | types.ModuleType) -> Plugin:
    """Loads a plug-in from a Python file, a package's folder or a module.

    If it is refused, this raises `PluginError`, and nothing of it stays registered.
    """
    plugins.load_installed()
    if isinstance(source, types.ModuleType):
        origin = getattr(source, "__file__", None) or "this program"
        return plugins.install(source.__name__, lambda: plugins.register_module(source), origin)
    path = pathlib.Path(source).resolve()
    return plugins.install(path.stem, lambda: plugins.register_module(_import(path)), str(path))


def _import(path: pathlib.Path) -> types.ModuleType:
    file = path / "__init__.py" if path.is_dir() else path
    if not file.is_file():
        raise PluginError(f"There is no file {file}")
    if file.suffix != ".py":
        raise PluginError("A plug-in is Python source; a library built for TensorFlow cannot load")
    # A name of its own, so that a file called json.py does not become the module json.
    name = "_tensorbrook_plugin_" + re.sub(r"\W", "_", path.stem)
    spec: Any = importlib.util.spec_from_file_location(name, file)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    plugins.on_unload(functools.partial(_forget_modules, name))
    spec.loader.exec_module(module)
    return module


def _forget_modules(package: str) -> None:
    for name in [name for name in sys.modules if name.partition(".")[0] == package]:
        del sys.modules[name]


def load_once(location: Location) -> Plugin:
    """As TensorFlow's functions load a library: again is no error, and a bad one is not found."""
    origin = str(pathlib.Path(location).resolve())
    try:
        loaded = (plugin for plugin in plugins.list_plugins() if plugin.origin == origin)
        return next(loaded, None) or load_plugin(origin)
    except PluginError as error:
        raise errors.NotFoundError(None, None, str(error)) from error


def load_op_library(library_filename: Location) -> types.ModuleType:
    """Loads a plug-in's file, and returns a module with a function for each op that it defines."""
    plugin = load_once(library_filename)
    module = types.ModuleType(plugin.name)
    for name in registry.OPS.names_from(plugin):
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z])|>", "_", name)
        setattr(module, words.lower(), op_function(name))
    return module


def load_library(library_location: Location) -> None:
    """Loads a plug-in's file, or each one in a folder that is not a package."""
    path = pathlib.Path(library_location)
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, "There is no plug-in to load", str(path))
    is_collection = path.is_dir() and not (path / "__init__.py").exists()
    found = [each for each in path.glob("*") if each.suffix in (".py", ".so", ".dylib", ".dll")]
    for each in sorted(found) if is_collection else [path]:
        load_once(each)


def register_filesystem_plugin(plugin_location: Location) -> None:
    """Loads a plug-in's file, for the filesystems that it registers."""
    load_library(plugin_location)
