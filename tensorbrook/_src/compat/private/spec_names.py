"""Stands in for `tensorflow.python.framework.type_spec_registry`. `.h5` files name specs by it."""

from __future__ import annotations

from tensorbrook._src.core.composite import TensorSpec, TypeSpec
from tensorbrook._src.core.sparse_tensor import SparseTensorSpec
from tensorbrook._src.library.ragged.tensor import RaggedTensorSpec

_NAMES: dict[type[TypeSpec], str] = {
    kind: f"tf.{kind.__name__}" for kind in (TensorSpec, SparseTensorSpec, RaggedTensorSpec)
}


def get_name(cls: type[TypeSpec]) -> str:
    if cls not in _NAMES:
        raise ValueError(f"{cls.__name__} has not been registered under a name.")
    return _NAMES[cls]


def lookup(name: str) -> type[TypeSpec]:
    for kind, known in _NAMES.items():
        if known == name:
            return kind
    raise ValueError(f"No TypeSpec has been registered under the name {name!r}.")
