"""An op's inputs, outputs and attributes, parsed from the short text that declares them.

    "values: N * T, axis: Tidx -> output: T"
    "N: int >= 2; T: type; Tidx: int32 | int64 = int32; padding: 'SAME' | 'VALID' = 'SAME'"

An argument's type is a dtype, a type attribute, `N * type`, or a `list(type)` attribute. An
attribute's kind is int, float, bool, string, shape, tensor, func, type, `list(kind)`, a choice of
strings, or a choice of dtypes and the groups in `_GROUPS`.
"""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, SupportsFloat

from tensorbrook._src.core import dtypes, shapes
from tensorbrook._src.core.dtypes import DType

REQUIRED: Any = object()

_GROUPS: dict[str, Callable[[DType], bool]] = {
    "floats": lambda d: d.is_floating and d.is_numeric,
    "complexes": lambda d: d.is_complex,
    "signed": lambda d: d.is_integer and not d.is_unsigned,
    "unsigned": lambda d: d.is_unsigned,
    "ints": lambda d: d.is_integer,
    "reals": lambda d: d.is_numeric and not d.is_complex,
    "numbers": lambda d: d.is_numeric,
}


def whole_number(value: Any) -> int:
    """Also takes 2.0, which programs get from `/`, and a variable."""
    try:
        return operator.index(value)
    except TypeError:
        if not isinstance(value, SupportsFloat) or not float(value).is_integer():
            raise
        return int(float(value))


def _as_bool(value: Any) -> bool:
    if isinstance(value, str) or value not in (True, False):
        raise TypeError(f"expected a bool, not {value!r}")
    return bool(value)


def _as_text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if not isinstance(value, str):
        raise TypeError(f"expected a string, not {value!r}")
    return value


_NORMALIZERS: dict[str, Callable[[Any], Any]] = {
    "int": whole_number,
    "float": float,
    "bool": _as_bool,
    "string": _as_text,
    "type": dtypes.as_dtype,
    "shape": shapes.as_dims,
    "tensor": lambda value: value,
    "func": lambda value: value,
}


class Attr(NamedTuple):
    name: str
    kind: str
    is_list: bool
    default: Any
    allowed: tuple[Any, ...] | None
    minimum: int | None  # Of an integer's value, or of a list's length.

    def normalize(self, value: Any) -> Any:
        """The value in its stored form: lists are tuples, strings are str, shapes are tuples."""
        convert = _NORMALIZERS[self.kind]
        try:
            items = tuple(map(convert, value)) if self.is_list else (convert(value),)
        except TypeError as error:
            raise AttributeKindError(f"Attribute {self.name!r}: {error}") from None
        for item in items:
            if self.allowed is not None and item not in self.allowed:
                failure = TypeError if self.kind == "type" else ValueError
                raise failure(
                    f"Value {item!r} for attribute {self.name!r} is not in the list of allowed "
                    f"values: {', '.join(map(repr, self.allowed))}"
                )
        if self.minimum is not None and (len(items) if self.is_list else items[0]) < self.minimum:
            raise ValueError(f"Attribute {self.name!r} is {value}; its minimum is {self.minimum}")
        return items if self.is_list else items[0]


class AttributeKindError(TypeError):
    """An attribute is missing, unknown or of the wrong Python type: a TypeError in every mode."""


class Arg(NamedTuple):
    name: str
    dtype: DType | None = None
    type_attr: str | None = None
    number_attr: str | None = None
    type_list_attr: str | None = None

    @property
    def is_list(self) -> bool:
        return bool(self.number_attr or self.type_list_attr)

    def length(self, attrs: Mapping[str, Any]) -> int:
        if self.type_list_attr:
            return len(attrs[self.type_list_attr])
        return attrs[self.number_attr] if self.number_attr else 1

    def dtypes(self, attrs: Mapping[str, Any]) -> list[DType]:
        if self.type_list_attr:
            return list(attrs[self.type_list_attr])
        return [self.dtype or attrs[str(self.type_attr)]] * self.length(attrs)


def _parse_choice(text: str) -> tuple[str, tuple[Any, ...] | None]:
    if text in _NORMALIZERS:
        return text, None
    choices = [choice.strip() for choice in text.split("|")]
    if text.startswith("'"):
        return "string", tuple(choice.strip("'") for choice in choices)
    allowed: list[DType] = []
    for choice in choices:
        group = _GROUPS.get(choice)
        allowed += filter(group, dtypes.ALL) if group else [dtypes.as_dtype(choice)]
    return "type", tuple(allowed)


def _parse_attr(text: str) -> Attr:
    name, _, rest = text.strip().partition(": ")
    rest, has_default, default = rest.partition(" = ")
    rest, _, minimum = rest.partition(" >= ")
    is_list = rest.startswith("list(")
    kind, allowed = _parse_choice(rest[5:-1] if is_list else rest)
    attr = Attr(name, kind, is_list, REQUIRED, allowed, int(minimum) if minimum else None)
    if not has_default:
        return attr
    is_word = (kind == "type" and not is_list) or default in ("inf", "-inf")
    return attr._replace(default=attr.normalize(default if is_word else ast.literal_eval(default)))


class Signature:
    def __init__(self, arguments: str, attributes: str) -> None:
        parsed = [_parse_attr(text) for text in attributes.split(";") if text.strip()]
        self.attrs = {attr.name: attr for attr in parsed}
        self.inputs, self.outputs = (
            tuple(self._parse_arg(text) for text in side.split(",") if text.strip())
            for side in arguments.split("->")
        )
        self.has_list_input = any(arg.is_list for arg in self.inputs)
        self.has_one_output = len(self.outputs) == 1 and not self.outputs[0].is_list
        # Attributes that follow from the inputs, which callers do not give.
        self.inferred = {
            name
            for arg in self.inputs
            for name in (arg.type_attr, arg.number_attr, arg.type_list_attr)
            if name
        }

    def _parse_arg(self, text: str) -> Arg:
        name, _, kind = text.strip().partition(": ")
        number, _, kind = kind.rpartition(" * ")
        if kind not in self.attrs:
            return Arg(name, dtype=dtypes.as_dtype(kind), number_attr=number or None)
        if self.attrs[kind].is_list:
            return Arg(name, type_list_attr=kind)
        return Arg(name, type_attr=kind, number_attr=number or None)

    def group(self, flat: Sequence[Any], attrs: Mapping[str, Any]) -> Sequence[Any]:
        """One item per declared input, with a list for each list input."""
        return group_by(self.inputs, flat, attrs) if self.has_list_input else flat

    def resolve(self, input_dtypes: Sequence[DType], given: Mapping[str, Any]) -> dict[str, Any]:
        """All attributes, checked: those given, those inferred from inputs, and defaults.

        Names that start with an underscore are private to the runtime and pass unchecked.
        """
        attrs = dict(given)
        for name, value in given.items():
            if name in self.attrs:
                if value is None and self.attrs[name].kind != "shape":
                    del attrs[name]
                else:
                    attrs[name] = self.attrs[name].normalize(value)
            elif not name.startswith("_"):
                raise AttributeKindError(f"There is no attribute {name!r}")
        for arg, found in zip(self.inputs, self.group(input_dtypes, attrs), strict=True):
            found = found if arg.is_list else [found]
            if arg.type_attr and found and arg.type_attr not in attrs:
                attrs[arg.type_attr] = self.attrs[arg.type_attr].normalize(found[0])
            for dtype, expected in zip(found, arg.dtypes(attrs) if found else (), strict=True):
                if dtype is not expected:
                    raise TypeError(
                        f"Input {arg.name!r} has dtype {dtype.name}, but {expected.name} is "
                        "expected. Use tf.cast to change it"
                    )
        for name, attr in self.attrs.items():
            if attrs.setdefault(name, attr.default) is REQUIRED:
                raise AttributeKindError(f"Attribute {name!r} is required")
        return attrs

    def output_dtypes(self, attrs: Mapping[str, Any]) -> list[DType]:
        return [dtype for arg in self.outputs for dtype in arg.dtypes(attrs)]


def group_by(args: Sequence[Arg], flat: Sequence[Any], attrs: Mapping[str, Any]) -> list[Any]:
    groups, start = [], 0
    for arg in args:
        end = start + arg.length(attrs)
        groups.append(list(flat[start:end]) if arg.is_list else flat[start])
        start = end
    return groups
