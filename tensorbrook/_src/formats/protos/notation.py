"""The short notation of our schemas, and the descriptors that it stands for.

    Outer: 1 name string, 2 parts [Inner], 3 index string->Inner, 4 a int32 kind, 5 b Color kind;
    Outer.Inner: 1 size int64;
    enum Color: 0 RED, 1 GREEN

A field is a number, a name, a type and perhaps the `oneof` that it belongs to. `[T]` is repeated
and `K->V` is a map. Types are looked up from the innermost message outwards.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple


class Declaration(NamedTuple):
    name: str
    is_enum: bool
    members: list[list[str]]


def declarations(text: str) -> Iterator[Declaration]:
    for statement in text.split(";"):
        head, _, body = statement.partition(":")
        *keyword, name = head.split()
        members = [member.split() for member in body.split(",") if member.strip()]
        yield Declaration(name, bool(keyword), members)


def _add_field(message: Any, number: str, name: str, kind: str, oneof: str | None = None) -> None:
    field = message.field.add(number=int(number), name=name)
    field.label = field.LABEL_REPEATED if kind[0] == "[" or "->" in kind else field.LABEL_OPTIONAL
    kind = kind.strip("[]")
    if "->" in kind:
        key, value = kind.split("->")
        kind = name.title().replace("_", "") + "Entry"
        entry = message.nested_type.add(name=kind, options={"map_entry": True})
        _add_field(entry, "1", "key", key)
        _add_field(entry, "2", "value", value)
    if kind.islower():
        field.type = field.Type.Value(f"TYPE_{kind.upper()}")
    else:
        field.type_name = kind
    if oneof:
        if not message.oneof_decl or message.oneof_decl[-1].name != oneof:
            message.oneof_decl.add(name=oneof)
        field.oneof_index = len(message.oneof_decl) - 1


def describe(file: Any, declared: Iterable[Declaration]) -> None:
    """Adds messages and enums to a FileDescriptorProto. Outer messages come before inner ones."""
    messages: dict[str, Any] = {}
    for full_name, is_enum, members in declared:
        outer, _, name = full_name.rpartition(".")
        scope = messages[outer] if outer else file
        if is_enum:
            values = [{"number": int(number), "name": label} for number, label in members]
            scope.enum_type.add(name=name, value=values)
            continue
        siblings = scope.nested_type if outer else scope.message_type
        messages[full_name] = siblings.add(name=name)
        for member in members:
            _add_field(messages[full_name], *member)
