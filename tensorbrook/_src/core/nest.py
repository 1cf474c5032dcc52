"""Nested structures, by TensorFlow's rules.

Any mapping or sequence (but not text) is a structure, whatever its class, and mappings are
visited in sorted key order. So are attrs classes, and classes that define `__tf_flatten__` and
`__tf_unflatten__`. A plain dataclass is a leaf.
"""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable, Iterator, Mapping, MappingView, Sequence
from typing import Any

from tensorbrook._src.core.composite import CompositeTensor, TensorSpec, TypeSpec


@functools.lru_cache(maxsize=1024)
def _is_container(kind: type) -> bool:
    if issubclass(kind, str | bytes | bytearray | memoryview):
        return False
    return (
        issubclass(kind, Mapping | Sequence | MappingView)
        or hasattr(kind, "__attrs_attrs__")
        or hasattr(kind, "__tf_flatten__")
    )


def _is_composite(value: Any) -> bool:
    return isinstance(value, CompositeTensor | TypeSpec) and not isinstance(value, TensorSpec)


def is_nested(seq: Any) -> bool:
    """Whether `seq` is a structure rather than a leaf."""
    kind: type = type(seq)
    return _is_container(kind)


def opens(value: Any, expand_composites: bool) -> bool:
    """Whether flattening looks inside `value`."""
    kind: type = type(value)
    return _is_container(kind) or (expand_composites and _is_composite(value))


def _sorted_keys(mapping: Any) -> list[Any]:
    try:
        return sorted(mapping)
    except TypeError:
        raise TypeError("A nested structure's mappings need keys that can be sorted.") from None


def children(value: Any) -> Sequence[Any]:
    """The direct parts of a structure or composite, in flattening order."""
    if type(value) is list or type(value) is tuple:
        return value
    if hasattr(type(value), "__tf_flatten__"):
        return value.__tf_flatten__()[1]  # type: ignore[no-any-return]
    if isinstance(value, Mapping):
        return [value[key] for key in _sorted_keys(value)]
    if isinstance(value, CompositeTensor):
        return [value._type_spec._to_components(value)]
    if isinstance(value, TypeSpec):
        return [value._component_specs]
    if hasattr(value, "__attrs_attrs__"):
        return [getattr(value, field.name) for field in value.__attrs_attrs__]
    return list(value)


def keyed_children(value: Any) -> list[tuple[Any, Any]]:
    """The direct parts, each with its key, field name or position."""
    parts = children(value)
    if isinstance(value, Mapping):
        keys = _sorted_keys(value)
    else:
        keys = getattr(value, "_fields", list(range(len(parts))))
    return list(zip(keys, parts, strict=True))


def rebuild(like: Any, parts: list[Any]) -> Any:
    """A structure of the same kind as `like`, with `parts` in place of its children."""
    kind = type(like)
    if kind is list or isinstance(like, MappingView | range):
        return parts
    if hasattr(kind, "__tf_flatten__"):
        return kind.__tf_unflatten__(like.__tf_flatten__()[0], tuple(parts))
    if isinstance(like, Mapping):
        by_key = dict(zip(_sorted_keys(like), parts, strict=True))
        items = {key: by_key[key] for key in like}
        if isinstance(like, collections.defaultdict):
            return kind(like.default_factory, items)
        return kind(items)
    if isinstance(like, CompositeTensor):
        return like._type_spec._from_components(parts[0])
    if isinstance(like, TypeSpec):
        return like._from_components(parts[0])
    if hasattr(like, "_fields"):
        return kind(*parts)
    if hasattr(like, "__attrs_attrs__"):
        names = (getattr(field, "alias", None) or field.name for field in like.__attrs_attrs__)
        return kind(**dict(zip(names, parts, strict=True)))
    return kind(parts)


def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    """The leaves of a structure, in a fixed order."""
    if not opens(structure, expand_composites):
        return [structure]
    parts = children(structure)
    if not expand_composites and not any(map(_is_container, map(type, parts))):
        return [*parts]
    leaves = []
    for child in parts:
        if opens(child, expand_composites):
            leaves += flatten(child, expand_composites)
        else:
            leaves.append(child)
    return leaves


def flatten_with_paths(
    structure: Any, expand_composites: bool = False, prefix: tuple[Any, ...] = ()
) -> list[tuple[tuple[Any, ...], Any]]:
    """The leaves, each with the keys, field names and positions that lead to it."""
    if not opens(structure, expand_composites):
        return [(prefix, structure)]
    leaves = []
    for key, child in keyed_children(structure):
        leaves += flatten_with_paths(child, expand_composites, (*prefix, key))
    return leaves


def fill(structure: Any, leaves: Iterator[Any], expand_composites: bool = False) -> Any:
    """A copy of `structure` whose leaves are drawn from an iterator."""
    if not opens(structure, expand_composites):
        return next(leaves)
    parts = children(structure)
    if not expand_composites and not any(map(_is_container, map(type, parts))):
        return rebuild(structure, [next(leaves) for _ in parts])
    return rebuild(structure, [fill(part, leaves, expand_composites) for part in parts])


def pack_sequence_as(structure: Any, flat_sequence: Any, expand_composites: bool = False) -> Any:
    """The inverse of `flatten`."""
    if not is_nested(flat_sequence) and not hasattr(flat_sequence, "__array__"):
        raise TypeError(f"flat_sequence must be a sequence, not {type(flat_sequence).__name__}.")
    needed = len(flatten(structure, expand_composites))
    if needed != len(flat_sequence):
        raise ValueError(
            f"Could not pack the sequence: the structure has {needed} leaves, "
            f"but flat_sequence has {len(flat_sequence)}."
        )
    return fill(structure, iter(flat_sequence), expand_composites)


def same_family(a: Any, b: Any) -> bool:
    """Whether two structures count as being of one type."""
    if hasattr(a, "_fields") and hasattr(b, "_fields"):
        return (type(a).__name__, a._fields) == (type(b).__name__, b._fields)
    if hasattr(a, "_fields") or hasattr(b, "_fields"):
        return False
    families = (list, tuple, Mapping)
    return type(a) is type(b) or any(isinstance(a, f) and isinstance(b, f) for f in families)


def assert_same_structure(
    nest1: Any, nest2: Any, check_types: bool = True, expand_composites: bool = False
) -> None:
    """Raises unless both are nested in the same way."""

    def differ(reason: str) -> str:
        return f"The two structures don't have the same nested structure: {reason}"

    is_structure = opens(nest1, expand_composites)
    if is_structure != opens(nest2, expand_composites):
        raise ValueError(differ(f"only one of {nest1!r} and {nest2!r} is a structure."))
    if not is_structure:
        return
    if _is_composite(nest1) or _is_composite(nest2):
        a, b = (getattr(value, "_type_spec", value) for value in (nest1, nest2))
        if not (isinstance(a, TypeSpec) and isinstance(b, TypeSpec)):
            raise TypeError(differ(f"{type(nest1).__name__} against {type(nest2).__name__}."))
        if a.most_specific_common_supertype([b]) is None:
            raise ValueError(differ(f"{a!r} and {b!r} are incompatible."))
    elif check_types and not same_family(nest1, nest2):
        raise TypeError(differ(f"{type(nest1).__name__} against {type(nest2).__name__}."))
    if isinstance(nest1, Mapping) and isinstance(nest2, Mapping) and set(nest1) != set(nest2):
        raise ValueError(differ(f"keys {list(nest1)} against {list(nest2)}."))
    first, second = children(nest1), children(nest2)
    if len(first) != len(second):
        raise ValueError(differ(f"{len(first)} elements against {len(second)}."))
    for pair in zip(first, second, strict=True):
        assert_same_structure(*pair, check_types, expand_composites)


def map_structure(func: Callable[..., Any], *structure: Any, **kwargs: Any) -> Any:
    """Applies `func` to corresponding leaves, and nests the results in the same way."""
    check_types = kwargs.pop("check_types", True)
    expand = kwargs.pop("expand_composites", False)
    if not callable(func):
        raise TypeError(f"func must be callable, got {func!r}")
    if kwargs or not structure:
        raise ValueError("Give at least one structure, and only check_types or expand_composites.")
    for other in structure[1:]:
        assert_same_structure(structure[0], other, check_types, expand)
    columns = zip(*(flatten(each, expand) for each in structure), strict=True)
    return fill(structure[0], iter([func(*leaves) for leaves in columns]), expand)
