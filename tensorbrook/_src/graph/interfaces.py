"""What TensorFlow's methods of graphs, operations and tensors need from the layers above."""

from __future__ import annotations

from typing import Any, Protocol

from tensorbrook._src.services import Service


class Sessions(Protocol):
    def run_element(self, element: Any, feed_dict: Any, session: Any) -> Any:
        """Runs a tensor or an operation in `session`, or else in the default session."""


class Protos(Protocol):
    """Describes graphs and nodes in TensorFlow's protocol buffers."""

    def version_def(self) -> Any: ...

    def graph_to_graph_def(self, graph: Any, add_shapes: bool) -> Any: ...

    def function_def(self, graph: Any) -> Any: ...

    def node_def_of(self, node: Any) -> Any: ...

    def op_def_of(self, node: Any) -> Any: ...

    def attr_of(self, node: Any, name: str) -> Any: ...


sessions: Service[Sessions] = Service("sessions")
protos: Service[Protos] = Service("protos")
