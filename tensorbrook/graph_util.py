"""Importing a GraphDef."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.saving.graphs.importing import import_graph_def as import_graph_def

__getattr__, __dir__ = lazy_exports(__name__)
