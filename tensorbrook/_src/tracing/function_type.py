"""The signature of a trace as users see it, with the type of each argument and of the result."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from tensorbrook._src.core import nest
from tensorbrook._src.core.composite import CompositeTensor, TypeSpec
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.tracing.arguments import spec_of


class _Annotation:
    def __init__(self, value: Any) -> None:
        self._value = value

    def __repr__(self) -> str:
        value = self._value
        if isinstance(value, Tensor | CompositeTensor | TypeSpec):
            return repr(spec_of(value))
        if isinstance(value, Mapping):
            return f"Dict[{', '.join(repr([key, _Annotation(v)]) for key, v in value.items())}]"
        if nest.is_nested(value):
            parts = ", ".join(repr(_Annotation(part)) for part in nest.children(value))
            return f"{'List' if isinstance(value, list) else 'Tuple'}[{parts}]"
        return f"Literal[{value!r}]"


class FunctionType(inspect.Signature):
    """`str` gives one line, and `repr` a line for each part."""

    captures: Sequence[Tensor] = ()

    @classmethod
    def of(
        cls, parameters: inspect.Signature, types: Mapping[str, Any], result: Any, captures: Any
    ) -> FunctionType:
        typed: list[inspect.Parameter] = []
        for name, parameter in parameters.parameters.items():
            named, kind = {name: types[name]}, parameter.kind
            if kind is parameter.VAR_POSITIONAL:
                named = {f"{name}_{i}": item for i, item in enumerate(types[name])}
                kind = parameter.POSITIONAL_ONLY
                typed = [each.replace(kind=kind) for each in typed] if named else typed
            elif kind is parameter.VAR_KEYWORD:
                named, kind = types[name], parameter.KEYWORD_ONLY
            typed += [
                inspect.Parameter(key, kind, annotation=_Annotation(value))
                for key, value in named.items()
            ]
        function_type = cls(typed, return_annotation=_Annotation(result))
        function_type.captures = captures
        return function_type

    def __repr__(self) -> str:
        inputs = [f"{p.name} ({p.kind.name}): {p.annotation}" for p in self.parameters.values()]
        captures = [f"{id(tensor)}: {spec_of(tensor)}" for tensor in self.captures]
        sections = {
            "Input Parameters": inputs,
            "Output Type": [repr(self.return_annotation)],
            "Captures": captures,
        }
        return "\n".join(
            "\n  ".join([f"{title}:", *(lines or ["None"])]) for title, lines in sections.items()
        )
