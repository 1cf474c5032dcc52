"""Tables that are nodes of a graph, and that a session must fill."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.compat.v1.collections import GraphKeys
from tensorbrook._src.compat.v1.graph_building import add_operation, holding_graph, lifted_to
from tensorbrook._src.core import context
from tensorbrook._src.core.op import Op
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.graph import Graph
from tensorbrook._src.library.flow.scopes import no_op
from tensorbrook._src.library.lookup import initializers, tables
from tensorbrook._src.state.name_scope import current_scope


class StaticHashTable(tables.StaticHashTable):
    """A table that is filled once: in a tf.Graph, when its `initializer` is run."""

    initializer: Any = None

    def _create(self, op: Op, *inputs: Tensor, **attrs: Any) -> None:
        self._graph = graph = holding_graph()
        if graph is None:
            super()._create(op, *inputs, **attrs)
            return
        types = {"key_dtype": self.key_dtype, "value_dtype": self.value_dtype}
        with (
            lifted_to(graph, current_scope()),
            graph.name_scope(self.name or "hash_table") as scope,
        ):
            node = add_operation(op, name=scope, shared_name=scope[:-1], **types)
            self._handle = node.outputs[0]
            with context.scoped(substitutes=(self._asset_constants(graph),)):
                self._initializer.initialize(self)
        self.initializer = graph.nodes[-1]
        graph.add_to_collection(GraphKeys.TABLE_INITIALIZERS, self.initializer)

    def _asset_constants(self, graph: Graph) -> dict[int, Tensor]:
        """A constant in place of the path of its file, which a SavedModel then copies."""
        if not isinstance(self._initializer, initializers.TextFileInitializer):
            return {}
        path = self._initializer._filename.asset_path
        constant = graph.constant(path._value, path.dtype)
        graph.add_to_collection(GraphKeys.ASSET_FILEPATHS, constant)
        return {id(path): constant}

    def _initialize(self) -> None:
        if self._graph is None:
            super()._initialize()


class StaticVocabularyTable(tables.StaticVocabularyTable):
    """Maps keys to ids, and hashes unknown keys into the ids that follow."""

    _table_class = StaticHashTable

    @property
    def initializer(self) -> Any:
        return no_op() if self._table is None else self._table.initializer  # type: ignore[attr-defined]
