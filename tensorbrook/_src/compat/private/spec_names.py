"""Stands in for `tensorflow.python.framework.type_spec_registry`. `.h5` files name specs by it."""

from __future__ import annotations

from collections.abc import Callable

from tensorbrook._src.core.composite import TensorSpec, TypeSpec
from tensorbrook._src.core.sparse_tensor import SparseTensorSpec
from tensorbrook._src.library.ragged.tensor import RaggedTensorSpec

# TensorFlow Probability edits both tables, by these names.
_TYPE_SPEC_TO_NAME: dict[type[TypeSpec], str] = {}
_NAME_TO_TYPE_SPEC: dict[str, type[TypeSpec]] = {}


def register(name: str) -> Callable[[type[TypeSpec]], type[TypeSpec]]:
    def decorate(cls: type[TypeSpec]) -> type[TypeSpec]:
        if name in _NAME_TO_TYPE_SPEC or cls in _TYPE_SPEC_TO_NAME:
            raise ValueError(f"{cls.__name__}, or the name {name!r}, has been registered already.")
        _TYPE_SPEC_TO_NAME[cls], _NAME_TO_TYPE_SPEC[name] = name, cls
        return cls

    return decorate


def get_name(cls: type[TypeSpec]) -> str:
    if cls not in _TYPE_SPEC_TO_NAME:
        raise ValueError(f"{cls.__name__} has not been registered under a name.")
    return _TYPE_SPEC_TO_NAME[cls]


def lookup(name: str) -> type[TypeSpec]:
    if name not in _NAME_TO_TYPE_SPEC:
        raise ValueError(f"No TypeSpec has been registered under the name {name!r}.")
    return _NAME_TO_TYPE_SPEC[name]


for _kind in TensorSpec, SparseTensorSpec, RaggedTensorSpec:
    register(f"tf.{_kind.__name__}")(_kind)
