"""All that a plug-in may build on. docs/extending.md walks through it."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.core.plugins import (
        INTERFACE_VERSION as INTERFACE_VERSION,
        Plugin as Plugin,
        PluginError as PluginError,
        list_plugins as list_plugins,
    )

__getattr__, __dir__ = lazy_exports(__name__)
