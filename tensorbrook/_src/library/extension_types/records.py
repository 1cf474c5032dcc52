"""Extension types and their specs: immutable records whose fields are annotated."""

from __future__ import annotations

import functools
import inspect
import typing
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar, Self

from tensorbrook._src.core import nest
from tensorbrook._src.core.composite import (
    NAMED_SPECS,
    CompositeTensor,
    TypeSpec,
    type_spec_from_value,
)
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.library.extension_types.fields import converted
from tensorbrook._src.library.math.reductions import reduce_all

_FIELDS = "_extension_fields"


def _is_tensor(leaf: Any) -> bool:
    return isinstance(leaf, Tensor | CompositeTensor | TypeSpec)


class _RecordClass(type):
    """Converts, freezes and validates an instance once any constructor has set its fields."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        record = super().__call__(*args, **kwargs)
        fields = {}
        for name, kind in record._annotations().items():
            if name not in vars(record):
                raise ValueError(f"The constructor of {cls.__qualname__} did not set {name!r}.")
            try:
                fields[name] = converted(vars(record)[name], kind, isinstance(record, TypeSpec))
            except TypeError as error:
                raise TypeError(f"{cls.__qualname__}.{name}: {error}") from None
        vars(record).update(fields, **{_FIELDS: fields})
        record.__validate__()
        return record


class _Record(metaclass=_RecordClass):
    _extension_fields: dict[str, Any]

    @classmethod
    def _annotations(cls) -> dict[str, Any]:
        raise NotImplementedError

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        names, defaults = list(self._annotations()), {}
        if len(args) > len(names) or kwargs.keys() - names[len(args) :]:
            raise TypeError(f"{type(self).__qualname__} takes each of {names} once.")
        if not isinstance(self, TypeSpec):
            defaults = {name: getattr(self, name) for name in names if hasattr(type(self), name)}
        given = defaults | dict(zip(names, args, strict=False)) | kwargs
        if missing := [name for name in names if name not in given]:
            raise TypeError(f"{type(self).__qualname__} needs the fields {missing}.")
        vars(self).update(given)

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        """Without the constructor, which need not take the fields."""
        record = object.__new__(cls)
        vars(record).update(fields, **{_FIELDS: fields})
        return record

    def __validate__(self) -> None:
        """A subclass may raise here for fields that do not fit together."""

    def _tensors(self) -> list[Any]:
        return list(filter(_is_tensor, nest.flatten(self._extension_fields)))

    def _fields_with(self, tensors: Iterable[Any]) -> dict[str, Any]:
        others: Iterator[Any] = iter(tensors)
        return self._mapped(lambda leaf: next(others) if _is_tensor(leaf) else leaf)

    def _mapped(self, function: Callable[[Any], Any]) -> dict[str, Any]:
        return dict(nest.map_structure(function, self._extension_fields))

    def __setattr__(self, name: str, value: Any) -> None:
        if _FIELDS in vars(self) or name not in self._annotations():
            raise AttributeError(f"Cannot set {name!r}: only a constructor sets, and only fields.")
        vars(self)[name] = value

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"Cannot delete {name!r}: a {type(self).__qualname__} is immutable.")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self)._from_fields, (self._extension_fields,)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self._extension_fields.items())
        return f"{type(self).__qualname__}({fields})"


class ExtensionTypeSpec(_Record, TypeSpec):
    """Has the fields of its extension type, with specs in the places of tensors."""

    _value_class: ClassVar[type[ExtensionType]]
    _saved_name: ClassVar[str | None] = None

    @classmethod
    def _annotations(cls) -> dict[str, Any]:
        return cls._value_class._annotations()

    @classmethod
    def from_value(cls, value: ExtensionType) -> Self:
        return cls._from_fields(value._fields_with(map(type_spec_from_value, value._tensors())))

    @property
    def value_type(self) -> type:
        return self._value_class

    def _serialize(self) -> tuple[Any, ...]:
        return tuple(self._extension_fields.items())

    @classmethod
    def _deserialize(cls, serialization: Any) -> Self:
        return cls._from_fields(dict(serialization))

    @property
    def _component_specs(self) -> Any:
        return tuple(self._tensors())

    def _to_components(self, value: Any) -> Any:
        return tuple(value._tensors())

    def _from_components(self, components: Any) -> Any:
        return self._value_class._from_fields(self._fields_with(components))

    def _leaves(self) -> tuple[Any, ...]:
        """The paths to the leaves of the fields, and then those leaves."""
        pairs = nest.flatten_with_paths(self._extension_fields)
        return tuple(path for path, _ in pairs), *(leaf for _, leaf in pairs)

    def _paired_parts(self, other: Any) -> list[tuple[Any, Any]]:
        # Unless the paths are equal, nothing looks at the rest.
        return list(zip(self._leaves(), other._leaves(), strict=False))

    def _from_parts(self, parts: list[Any]) -> Self:
        return self._from_fields(nest.pack_sequence_as(self._extension_fields, parts[1:]))

    def __eq__(self, other: Any) -> bool:
        return type(other) is type(self) and self._leaves() == other._leaves()

    def __hash__(self) -> int:
        return hash(self._leaves())


def _are_equal(a: Any, b: Any) -> Tensor:
    x, y = (nest.flatten(each, expand_composites=True) for each in (a, b))
    checks = []
    for pair in zip(x, y, strict=True):
        for left, right in (pair, map(ops.Shape, pair)):
            checks.append(reduce_all(ops.Equal(left, right, incompatible_shape_error=False)))
    return reduce_all(checks)


class ExtensionType(_Record, CompositeTensor):
    """Subclass it and annotate fields, to pass them as one value to functions, loops and datasets.

    A subclass gets a constructor, equality and a `Spec`, to which a nested class of that name adds.
    To be part of a SavedModel, it sets `__name__` in its body.
    """

    Spec: ClassVar[type[ExtensionTypeSpec]] = ExtensionTypeSpec

    def __init_subclass__(cls) -> None:
        custom = vars(vars(cls)["Spec"]) if "Spec" in vars(cls) else {}
        members = {key: x for key, x in custom.items() if key not in ("__dict__", "__weakref__")}
        members |= {"_value_class": cls, "_saved_name": None, "__module__": cls.__module__}
        inherited = next(base.Spec for base in cls.__bases__ if hasattr(base, "Spec"))
        cls.Spec = typing.cast(Any, _RecordClass("Spec", (inherited,), members))
        cls.Spec.__qualname__ = f"{cls.__qualname__}.Spec"
        if "__name__" in vars(cls):
            cls.Spec._saved_name = name = f"{vars(cls)['__name__']}.Spec"
            NAMED_SPECS[name] = cls.Spec

    @classmethod
    @functools.cache
    def _annotations(cls) -> dict[str, Any]:
        """Resolved on first use, so that a field may name its own class."""
        hints = typing.get_type_hints(cls, localns={cls.__name__: cls})
        own = [base for base in reversed(cls.__mro__) if base.__module__ != __name__]
        return {name: hints[name] for base in own for name in inspect.get_annotations(base)}

    @property
    def _type_spec(self) -> ExtensionTypeSpec:
        return self.Spec.from_value(self)

    def __eq__(self, other: Any) -> Any:
        if type(other) is not type(self) or not self._type_spec.is_compatible_with(other):
            return False
        return _are_equal(self, other) if self._tensors() else True

    def __ne__(self, other: object) -> Any:
        equal = self == other
        return not equal if isinstance(equal, bool) else ~equal

    __hash__ = None  # type: ignore[assignment]


class ExtensionTypeBatchEncoder:
    """Says how a batch's spec follows from an element's. A subclass may keep other fields right."""

    def batch(self, spec: Any, batch_size: int | None) -> Any:
        def batched(leaf: Any) -> Any:
            if isinstance(leaf, TensorShape):
                return TensorShape([batch_size]).concatenate(leaf)
            return leaf._batch(batch_size) if _is_tensor(leaf) else leaf

        return spec._from_fields(spec._mapped(batched))

    def unbatch(self, spec: Any) -> Any:
        def unbatched(leaf: Any) -> Any:
            if isinstance(leaf, TensorShape):
                return leaf[1:]
            return leaf._unbatch() if _is_tensor(leaf) else leaf

        return spec._from_fields(spec._mapped(unbatched))


class BatchableExtensionType(ExtensionType):
    """An extension type whose tensors share a first axis, along which it is stacked and sliced."""

    __batch_encoder__ = ExtensionTypeBatchEncoder()

    class Spec:
        def _batch(self: Any, batch_size: int | None) -> Any:
            return self.value_type.__batch_encoder__.batch(self, batch_size)

        def _unbatch(self: Any) -> Any:
            return self.value_type.__batch_encoder__.unbatch(self)


def as_dict(value: ExtensionType) -> dict[str, Any]:
    """The fields of an extension type, by name."""
    return dict(value._extension_fields)
