"""The registries that plug-ins add to, and the loading of plug-ins, whole or not at all.

A plug-in is a module with an `INTERFACE_VERSION` and a `register()` function. Those that are
installed load when a registry is first listed, added to, or asked for a name that it lacks.
"""

from __future__ import annotations

import contextlib
import contextvars
import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Generic, TypeVar

from tensorbrook._src.core import context, settings

T = TypeVar("T")

INTERFACE_VERSION = 1
ENTRY_POINT_GROUP = "tensorbrook.plugins"


class PluginError(ValueError):
    """A plug-in, or something that it would register, was refused."""


class Plugin:
    """A plug-in that was loaded, or an installed one that was refused."""

    def __init__(self, name: str, origin: str) -> None:
        self.name = name
        self.origin = origin
        # What it registered, as in "op 'Swish'".
        self.provides: list[str] = []
        # Why it was refused, if it was.
        self.error: PluginError | None = None
        self._undoings: list[Callable[[], object]] = []

    def unload(self) -> None:
        """Removes all that it registered. Functions that have already run are not changed."""
        while self._undoings:
            self._undoings.pop()()
        self.provides.clear()

    def __repr__(self) -> str:
        return f"<plug-in {self.name!r} from {self.origin}>"


_registering: contextvars.ContextVar[Plugin | None] = contextvars.ContextVar("plugin", default=None)


def on_unload(undo: Callable[[], object]) -> None:
    """Has `undo` called if the plug-in that is now registering is refused or unloaded."""
    if (plugin := _registering.get()) is not None:
        plugin._undoings.append(undo)


@contextlib.contextmanager
def all_or_nothing() -> Iterator[None]:
    """Undoes what a `with` block registered if it raises, whether or not a plug-in runs it."""
    if _registering.get() is None:
        load_installed()
    plugin = _registering.get() or Plugin("", "this program")
    undoings, provided = len(plugin._undoings), len(plugin.provides)
    token = _registering.set(plugin)
    try:
        yield
    except BaseException:
        while len(plugin._undoings) > undoings:
            plugin._undoings.pop()()
        del plugin.provides[provided:]
        raise
    finally:
        _registering.reset(token)


class Registry(Generic[T]):
    """Things of one kind, by name. `changed` is called with each name that comes or goes."""

    def __init__(
        self,
        kind: str,
        built_in: Mapping[str, T] | None = None,
        changed: Callable[[str], object] = lambda name: None,
    ) -> None:
        self.kind = kind
        # Reading this loads no plug-in, and what is written to it belongs to none.
        self.entries: dict[str, T] = dict(built_in or {})
        self._changed = changed
        self._owners: dict[str, Plugin] = {}

    def add(self, name: str, value: T) -> None:
        if not isinstance(name, str) or not name:
            raise PluginError(
                f"The name of the {self.kind} is {name!r}; it must be text, not empty"
            )
        plugin = _registering.get()
        if plugin is None:
            load_installed()  # So that which of two is refused does not depend on what ran before.
        if name in self.entries:
            owner = self._owners.get(name)
            by_whom = f" by plug-in {owner.name!r}" if owner and owner.name else ""
            raise PluginError(f"The {self.kind} {name!r} is already registered{by_whom}")
        self.entries[name] = value
        if plugin is not None:
            self._owners[name] = plugin
            plugin.provides.append(f"{self.kind} {name!r}")
            on_unload(lambda: self.remove(name))
        self._changed(name)

    def remove(self, name: str) -> None:
        self.entries.pop(name, None)
        self._owners.pop(name, None)
        self._changed(name)

    def names_from(self, plugin: Plugin) -> list[str]:
        return [name for name, owner in self._owners.items() if owner is plugin]

    def get(self, name: str) -> T | None:
        if name not in self.entries:
            load_installed()
        return self.entries.get(name)

    def all(self) -> dict[str, T]:
        load_installed()
        return dict(self.entries)


_plugins: dict[str, Plugin] = {}
_loading = threading.RLock()
# The entry points that have not been tried; None until they have been looked for.
_waiting: list[Any] | None = None
_all_tried = False


def install(name: str, register: Callable[[], object], origin: str = "this program") -> Plugin:
    """Calls `register` on behalf of a plug-in. If it raises, what it registered is removed."""
    plugin = Plugin(name, origin)
    token = _registering.set(plugin)
    try:
        if name in _plugins and _plugins[name].error is None:
            raise PluginError(f"One of that name is already loaded, from {_plugins[name].origin}")
        # What led here may be an op that is being traced or recorded.
        with context.scoped(handler=None, recorders=()):
            register()
    except (Exception, SystemExit) as error:
        plugin.unload()
        reason = error if isinstance(error, PluginError) else f"{type(error).__name__}: {error}"
        raise PluginError(f"Plug-in {name!r} from {origin} was refused. {reason}") from error
    except BaseException:
        plugin.unload()
        raise
    finally:
        _registering.reset(token)
    _plugins[name] = plugin
    plugin._undoings.append(lambda: _plugins.pop(name))
    return plugin


def register_module(module: Any) -> None:
    version = getattr(module, "INTERFACE_VERSION", None)
    if version is None:
        raise PluginError(f"It must state `INTERFACE_VERSION = {INTERFACE_VERSION}`")
    if type(version) is not int or version != INTERFACE_VERSION:
        raise PluginError(
            f"It was written for interface version {version!r}, and this release of tensorbrook "
            f"has version {INTERFACE_VERSION}"
        )
    if not callable(getattr(module, "register", None)):
        raise PluginError("It has no `register()` function")
    module.register()


def _may_declare_plugins(folder: str) -> bool:
    """Spares most programs the import of `importlib.metadata`, which takes 40 ms."""
    try:
        names = os.listdir(folder or ".")
    except OSError as error:
        return isinstance(error, NotADirectoryError)  # An archive.
    for name in names:
        if name.endswith((".dist-info", ".egg-info")):
            path = os.path.join(folder, name, "entry_points.txt")
            with contextlib.suppress(OSError), open(path, "rb") as file:
                if ENTRY_POINT_GROUP.encode() in file.read():
                    return True
    return False


def _entry_points() -> list[Any]:
    is_off = not settings.switch("TENSORBROOK_PLUGINS", default=True)
    if is_off or not any(map(_may_declare_plugins, sys.path)):
        return []
    from importlib import metadata

    try:
        return sorted(metadata.entry_points(group=ENTRY_POINT_GROUP), key=lambda found: found.name)
    except Exception as error:  # The metadata of any installed package may be damaged.
        warnings.warn(f"Plug-ins could not be listed: {error!r}", RuntimeWarning, stacklevel=2)
        return []


def _is_being_imported(entry_point: Any) -> bool:
    """Whether the program's own import of a plug-in's module is what has led here."""
    spec = getattr(sys.modules.get(entry_point.value.partition(":")[0].strip()), "__spec__", None)
    return bool(getattr(spec, "_initializing", False))


def _try(entry_point: Any) -> None:
    name, origin = entry_point.name, entry_point.value
    try:
        install(name, lambda: register_module(entry_point.load()), origin)
    except PluginError as error:
        refused = Plugin(name, origin)
        refused.error = error
        _plugins.setdefault(name, refused)
        warnings.warn(str(error), RuntimeWarning, stacklevel=2)


def load_installed() -> None:
    """Tries each installed plug-in once. One that asks for what another provides loads that too."""
    global _waiting, _all_tried
    if _all_tried:
        return
    with _loading:
        if _waiting is None:
            _waiting = _entry_points()
        while ready := [each for each in _waiting if not _is_being_imported(each)]:
            _waiting.remove(ready[0])
            _try(ready[0])
        _all_tried = not _waiting and _registering.get() is None


def list_plugins() -> list[Plugin]:
    """The plug-ins that are loaded, and the installed ones that were refused."""
    load_installed()
    return list(_plugins.values())


def refusals() -> str:
    """Text to end the message about a missing name with, since a plug-in may have held it."""
    return "".join(f" {plugin.error}." for plugin in _plugins.values() if plugin.error)
