"""Stands in for `tensorflow.python.util.tf_export`. Keras 2 stores functions by these names."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Iterator, Sequence
from typing import Any

# Where a public function is looked for. TensorFlow prefers `math.add` to `add`, and so on.
_FIRST = (
    "__operators__ math linalg nn image signal strings random sparse ragged bitwise io debugging "
    "quantization sets math.special"
)
_LAST = "compat.v1 compat.v1.nn compat.v1.image compat.v1.math raw_ops"
_NAMESPACES = [name and f"{name}." for name in [*_FIRST.split(), "", *_LAST.split()]]

_exported: dict[str, Any] = {}


class api_export:
    """A decorator that gives a package's function or class its public names."""

    def __init__(
        self,
        *names: str,
        api_name: str = "tensorflow",
        v1: Sequence[str] | None = None,
        allow_multiple_exports: bool = True,
    ) -> None:
        self._attribute = _names_attribute(api_name)
        self._names, self._v1_names = names, names if v1 is None else v1

    def __call__(self, symbol: Any) -> Any:
        setattr(symbol, self._attribute, self._names)
        setattr(symbol, f"{self._attribute}_v1", self._v1_names)
        names = [*self._names, *(f"compat.v1.{name}" for name in self._v1_names)]
        _exported.update(dict.fromkeys(names, symbol))
        return symbol

    def export_constant(self, module_name: str, name: str) -> None:
        """Only a generator of public modules needs to hear of constants, and none runs here."""


tf_export = api_export
keras_export = functools.partial(api_export, api_name="keras")


def _names_attribute(api_name: str) -> str:
    return "_keras_api_names" if api_name == "keras" else "_tf_api_names"


def _public(name: str) -> Any:
    found: Any = importlib.import_module("tensorflow")
    for part in filter(None, name.split(".")):
        found = getattr(found, part, None)
    return found


def _candidate_names(symbol: Any) -> Iterator[str]:
    """Its own name is nearly always public too, and trying that loads little."""
    for namespace in _NAMESPACES:
        yield namespace + getattr(symbol, "__name__", "")
    for namespace in _NAMESPACES:
        yield from (namespace + name for name in dir(_public(namespace)))


def get_canonical_name_for_symbol(
    symbol: Any, api_name: str = "tensorflow", add_prefix_to_v1_names: bool = False
) -> str | None:
    own, attribute = getattr(symbol, "__dict__", {}), _names_attribute(api_name)
    if attribute in own:
        prefix = "compat.v1." if add_prefix_to_v1_names else ""
        names = [*own[attribute], *(prefix + name for name in own[f"{attribute}_v1"])]
        return min(names, key=own.get("_tf_deprecated_api_names", ()).__contains__, default=None)
    is_ours = str(getattr(symbol, "__module__", "")).startswith(("tensorbrook.", "tensorflow."))
    if api_name == "keras" or not is_ours:
        return None
    return next((name for name in _candidate_names(symbol) if _public(name) is symbol), None)


def get_symbol_from_name(name: str) -> Any:
    """Names come from models' files, so they reach only what TensorFlow lists as public."""
    if name in _exported:
        return _exported[name]
    namespace, dot, last = name.rpartition(".")
    is_listed = namespace + dot in _NAMESPACES and last in dir(_public(namespace))
    return _public(name) if is_listed else None
