"""The private functions with which Keras 2 saves its models as SavedModels, and revives them."""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tensorbrook._src.compat.private.tracking import ByIdentity, paths_from_root
from tensorbrook._src.core import context
from tensorbrook._src.formats.protos import structures
from tensorbrook._src.saving.models import exporting, files
from tensorbrook._src.saving.models.load_objects import ObjectLoader
from tensorbrook._src.saving.models.options import LoadOptions

Setter = Callable[[Any, str, Any], None]

decode_proto = structures.decode
_options: contextvars.ContextVar[Any] = contextvars.ContextVar("load_options", default=None)


@contextlib.contextmanager
def load_context(load_options: Any) -> Iterator[None]:
    """Lets the layers that are revived in a `with` block load models with the same options."""
    token = _options.set(load_options)
    try:
        yield
    finally:
        _options.reset(token)


def get_load_options() -> Any:
    return _options.get()


def parse_saved_model(export_dir: Any) -> Any:
    return files.read_saved_model(export_dir).proto


def save_and_return_nodes(
    obj: Any, export_dir: Any, signatures: Any = None, options: Any = None
) -> tuple[list[Any], ByIdentity]:
    """Saves, and gives the objects in the order of their nodes, and the path to each."""
    graph = exporting.export(obj, export_dir, signatures, options)
    return graph.objects, ByIdentity(graph, paths_from_root(graph))


class _PartialLoader(ObjectLoader):
    """Uses the caller's objects for some nodes, and has a setter give each its children."""

    def __init__(self, given: Mapping[str, tuple[Any, Setter] | None], *args: Any) -> None:
        super().__init__(*args)
        self._node_ids = {path: self._follow(path) for path in given}
        self._given = {
            id(self._nodes[self._node_ids[path]]): pair for path, pair in given.items() if pair
        }

    def _follow(self, path: str) -> int:
        node_id, pending = 0, []
        for part in path.split(".")[1:]:
            pending.append(part)  # A name may have dots of its own.
            children = {ref.local_name: ref.node_id for ref in self._nodes[node_id].children}
            if ".".join(pending) in children:
                node_id, pending = children[".".join(pending)], []
        if pending:
            raise ValueError(f"it has no object at {path!r}")
        return node_id

    def _make(self, node: Any, kind: str | None) -> Any:
        return self._given[id(node)][0] if id(node) in self._given else super()._make(node, kind)

    def _join(self, node: Any, obj: Any) -> None:
        if id(node) not in self._given:
            super()._join(node, obj)
            return
        children = {ref.local_name: self._get(ref.node_id) for ref in node.children}
        self._children[id(obj)] = children
        for name, child in children.items():
            self._given[id(node)][1](obj, name, child)

    def by_path(self) -> dict[str, Any]:
        return {path: self._get(node_id) for path, node_id in self._node_ids.items()}


def load_partial(
    export_dir: Any, filters: Any, tags: Any = None, options: Any = None
) -> dict[str, Any]:
    """The objects at the paths in `filters`, which may map a path to an object and a setter."""
    given = filters if isinstance(filters, Mapping) else dict.fromkeys(filters)
    export = files.read_saved_model(export_dir)
    with context.scoped(handler=None, recorders=(), substitutes=()):
        loader = _PartialLoader(given, export, export.meta_graph(tags), options or LoadOptions())
        loader.build()
        loader.restore()
    return loader.by_path()
