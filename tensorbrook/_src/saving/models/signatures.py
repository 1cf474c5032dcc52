"""Signatures: functions from named tensors to named tensors, which is what servers call."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from tensorbrook._src.core import nest
from tensorbrook._src.core.composite import CompositeTensor, TensorSpec, TypeSpec
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.saving.models import constants
from tensorbrook._src.saving.models.binding import flat_specs
from tensorbrook._src.saving.models.objects import SignatureMap
from tensorbrook._src.state.variable import VariableSpec
from tensorbrook._src.tracing.concrete import ConcreteFunction
from tensorbrook._src.tracing.function import Function
from tensorbrook._src.tracing.types import PolymorphicFunction

ATTRIBUTE = "signatures"
_DEFAULT_ATTRIBUTE = "_default_save_signature"


def flat_keywords(trace: ConcreteFunction) -> list[str]:
    """A name for each of the arguments of a trace's graph."""
    args, kwargs = trace.structured_input_signature
    if keywords := getattr(trace, "flat_keywords", None):
        return list(keywords)
    names = [tensor.op.name for tensor in trace._function.graph.arguments]
    # A keyword that a signature takes need not be a valid name for a node.
    is_signature = not args and trace._traced_with.get("kwargs") == kwargs
    return sorted(kwargs) if is_signature and len(names) == len(kwargs) else names


def _named_outputs(outputs: Any, key: str) -> dict[str, Any]:
    if hasattr(outputs, "_asdict"):
        outputs = outputs._asdict()
    if not isinstance(outputs, Mapping):
        items = outputs if isinstance(outputs, list | tuple) else [outputs]
        outputs = {f"output_{position}": item for position, item in enumerate(items)}
    for name, value in outputs.items():
        if not isinstance(name, str) or not isinstance(value, Tensor | CompositeTensor | TypeSpec):
            raise ValueError(
                f"The signature {key!r} must return a tensor, or a flat sequence or dictionary of "
                f"tensors with strings for keys, but gives {value!r:.100} for {name!r}."
            )
    return dict(outputs)


def _only_trace(function: Any, key: str) -> ConcreteFunction:
    """The trace to serve for a function. Raises ValueError if it cannot be a signature."""
    if isinstance(function, PolymorphicFunction) and function.input_signature is not None:  # type: ignore[attr-defined]
        function = function.get_concrete_function()
    if not isinstance(function, ConcreteFunction):
        raise ValueError(
            f"The signature {key!r} must be a tf.function with an input signature, or a concrete "
            f"function from get_concrete_function, not {function!r}."
        )
    if any(isinstance(s, VariableSpec) for s in flat_specs(function.structured_input_signature)):
        raise ValueError(f"The signature {key!r} takes a tf.Variable, which no server can pass.")
    _named_outputs(function.structured_outputs, key)
    return function


def _signature(function: Any, key: str) -> ConcreteFunction:
    trace = _only_trace(function, key)
    keywords = flat_keywords(trace)

    def signature_wrapper(**kwargs: Tensor) -> dict[str, Any]:
        return _named_outputs(trace.call_leaves([kwargs[name] for name in keywords]), key)

    pairs = zip(keywords, trace._function.graph.arguments, strict=True)
    specs = {name: TensorSpec.from_tensor(tensor, name) for name, tensor in pairs}
    return Function(signature_wrapper, autograph=False).get_concrete_function(**specs)


def _default_signatures(children: Mapping[str, Any]) -> Any:
    if _DEFAULT_ATTRIBUTE in children:
        return children[_DEFAULT_ATTRIBUTE]
    if children.get(ATTRIBUTE):
        return children[ATTRIBUTE]
    found = []
    for name, child in children.items():
        with contextlib.suppress(ValueError):
            if nest.flatten(_only_trace(child, name).structured_outputs):
                found.append(child)
    return found[0] if len(found) == 1 else {}


def signatures_of(children: Mapping[str, Any], given: Any) -> SignatureMap:
    """The signatures to save for a root with these children, from the argument of `save`."""
    if not isinstance(children.get(ATTRIBUTE), SignatureMap | None):
        raise ValueError(
            f"The attribute {ATTRIBUTE!r} of a saved object is reserved for its signatures. "
            "Rename it, and pass any signatures to save()."
        )
    given = _default_signatures(children) if given is None else given
    if not isinstance(given, Mapping):
        given = {constants.DEFAULT_SERVING_SIGNATURE_DEF_KEY: given}
    return SignatureMap({key: _signature(function, key) for key, function in given.items()})
