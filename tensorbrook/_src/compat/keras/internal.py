"""The namespaces of `tf.__internal__` that no private module stands for."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from tensorbrook._src.graph.graph import Graph


class _OfFunctions(type):
    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, Graph) and instance.building_function


class FuncGraph(metaclass=_OfFunctions):
    """Keras finds the shapes of a layer's results by tracing it into a graph that never runs."""

    def __new__(cls, name: str) -> Any:
        return Graph(name)


class _TensorBase:
    """A base for Keras's variables, which act as tensors through `__tf_tensor__`."""

    is_tensor_like = True


types = SimpleNamespace(Tensor=_TensorBase)
