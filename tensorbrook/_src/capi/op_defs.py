"""What an op or a function declares, and the table of functions."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Iterable, Mapping
from typing import Any

from tensorbrook._src.core import errors, registry
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.formats.protos.schema_graphs import REFERENCE_OFFSET
from tensorbrook._src.missing import tensorflow_names
from tensorbrook._src.saving.graphs import attributes, versions
from tensorbrook._src.saving.graphs.exporting import version_def
from tensorbrook._src.saving.graphs.library import Adjust, FunctionLibrary

# By name, the AttrValues of a node.
AttrValues = Mapping[str, Any]

op_def_of = functools.cache(attributes.op_def)


def copy_of(message: Any) -> Any:
    copy = type(message)()
    copy.CopyFrom(message)
    return copy


def digest(*messages: Any) -> int:
    data = b"".join(message.SerializeToString(deterministic=True) for message in messages)
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest())


def is_list(arg: Any) -> bool:
    return bool(arg.number_attr or arg.type_list_attr)


def _attr(attrs: AttrValues, name: str) -> Any:
    if name not in attrs:
        raise errors.NotFoundError(None, None, f"The attribute {name!r} has not been set")
    return attrs[name]


def length_of(arg: Any, attrs: AttrValues) -> int:
    """How many tensors a declared input or output stands for."""
    if arg.type_list_attr:
        return len(_attr(attrs, arg.type_list_attr).list.type)
    return int(_attr(attrs, arg.number_attr).i) if arg.number_attr else 1


def length_by_name(args: Iterable[Any], name: str, attrs: AttrValues) -> int:
    for arg in args:
        if arg.name == name:
            return length_of(arg, attrs)
    raise ValueError(f"There is no argument {name!r}, only {[arg.name for arg in args]}")


def flat_types(args: Iterable[Any], attrs: AttrValues) -> list[int]:
    """The DataType of each tensor that some declared inputs or outputs stand for."""
    found: list[int] = []
    for arg in args:
        if arg.type_list_attr:
            codes = _attr(attrs, arg.type_list_attr).list.type
        else:
            codes = [arg.type or _attr(attrs, arg.type_attr).type] * length_of(arg, attrs)
        found += [code + REFERENCE_OFFSET * arg.is_ref for code in codes]
    return found


def infer_attrs(arg: Any, codes: list[int], attrs: Any) -> None:
    """Adds to a map of attributes those that follow from the DataTypes given for one input."""
    if arg.type_list_attr and arg.type_list_attr not in attrs:
        attrs[arg.type_list_attr].list.SetInParent()
        attrs[arg.type_list_attr].list.type.extend(codes)
    if arg.number_attr and arg.number_attr not in attrs:
        attrs[arg.number_attr].i = len(codes)
    if arg.type_attr and codes and arg.type_attr not in attrs:
        attrs[arg.type_attr].type = codes[0]


def add_defaults(op_def: Any, attrs: Any) -> None:
    for attr in op_def.attr:
        if attr.name not in attrs and attr.HasField("default_value"):
            attrs[attr.name].CopyFrom(attr.default_value)


def is_op_of_tensorflow(name: str) -> bool:
    return name in tensorflow_names()["tf.raw_ops"]


class FunctionTable(FunctionLibrary):
    """The functions of a graph or a context.

    A function with attributes is a template. `definitions` holds, besides what has been `declared`,
    a plain function for each set of values that a template has been used with.
    """

    def __init__(self, *adjustments: Adjust) -> None:
        super().__init__(pb.GraphDef(versions=version_def()), *adjustments)
        self.declared: dict[str, Any] = {}

    def add(self, definition: Any) -> None:
        name = definition.signature.name
        if self.declared.get(name, definition) != definition:
            raise ValueError(f"There is already a different function named {name!r}")
        if name in self.declared:
            return
        if is_op_of_tensorflow(name) or name in registry.OPS.entries:
            raise ValueError(f"A function cannot be named {name!r}, as an op is")
        with self._lock:
            self.declared[name] = copy_of(definition)
            self.definitions[name] = _for_any_shapes(self.declared[name])

    def forget_conversions(self) -> None:
        with self._lock:
            self.definitions = {name: self.definitions[name] for name in self.declared}
            self._converted = {}

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            del self.declared[name]
            self.forget_conversions()

    def find_op_def(self, name: str) -> Any:
        if name in self.declared:
            return self.declared[name].signature
        op = registry.find(versions.current_name(name))
        return op and op_def_of(op)

    def op_def(self, name: str) -> Any:
        if (found := self.find_op_def(name)) is not None:
            return found
        if is_op_of_tensorflow(name):
            raise errors.unimplemented(f"tensorbrook does not implement the op {name}")
        raise errors.NotFoundError(None, None, f"There is no op or function named {name!r}")

    def resolved(self, node_def: Any) -> Any:
        """The node, or a copy of it that names plain functions in place of templates."""
        used = [node_def.op, *(function.name for function in _functions_in(node_def))]
        if not any(map(self._is_template, used)):
            return node_def
        result = copy_of(node_def)
        result.op = self.instance(result.op, result.attr)
        for function in _functions_in(result):
            function.name = self.instance(function.name, function.attr)
        return result

    def _is_template(self, name: str) -> bool:
        return name in self.declared and bool(self.declared[name].signature.attr)

    def instance(self, name: str, attrs: AttrValues) -> str:
        """The name of the plain function that a name and some attributes come to."""
        if not self._is_template(name):
            return name
        plain = copy_of(self.definitions[name])
        signature = plain.signature
        given = pb.NameAttrList(
            attr={a.name: attrs[a.name] for a in signature.attr if a.name in attrs}
        )
        add_defaults(signature, given.attr)
        signature.name = f"{name}_{digest(given):x}"
        with self._lock:
            if signature.name not in self.definitions:
                _substitute(plain, given.attr)
                self.definitions[signature.name] = plain  # First, in case it calls itself.
                for node_def in plain.node_def:
                    node_def.CopyFrom(self.resolved(node_def))
        return str(signature.name)


def _for_any_shapes(definition: Any) -> Any:
    """A function that was cut out of a graph notes its arguments' shapes, but takes others too."""
    is_traced = "_input_shapes" in definition.attr or any(
        "_output_shapes" in node_def.attr for node_def in definition.node_def
    )
    if is_traced or not definition.arg_attr:
        return definition
    result = copy_of(definition)
    for notes in result.arg_attr.values():
        notes.attr.pop("_output_shapes", None)
    return result


def _functions_in(node_def: Any) -> list[Any]:
    return [
        function
        for value in node_def.attr.values()
        for function in ([value.func] if value.HasField("func") else value.list.func)
    ]


def _substitute(template: Any, values: AttrValues) -> None:
    signature = template.signature
    for arg in (*signature.input_arg, *signature.output_arg):
        if is_list(arg):
            raise errors.unimplemented(f"The argument {arg.name!r} of a function is a list")
        (arg.type,), arg.type_attr = flat_types([arg], values), ""
    for node_def in template.node_def:
        for holder in (node_def, *_functions_in(node_def)):
            for value in holder.attr.values():
                if value.placeholder:
                    value.CopyFrom(_attr(values, value.placeholder))
    del signature.attr[:]
