"""The private half of `tensorflow.python.util.nest`.

A function "up to" a shallow tree takes for leaves whatever lies where that tree has its leaves.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tensorbrook._src.core import nest
from tensorbrook._src.core.composite import CompositeTensor, TypeSpec

Path = tuple[Any, ...]

is_sequence = nest.is_nested


def is_mapping(obj: Any) -> bool:
    return isinstance(obj, Mapping)


def is_attrs(obj: Any) -> bool:
    return hasattr(type(obj), "__attrs_attrs__")


def is_namedtuple(instance: Any, strict: bool = False) -> bool:
    return isinstance(instance, tuple) and hasattr(instance, "_fields")


def is_nested_or_composite(seq: Any) -> bool:
    return nest.opens(seq, expand_composites=True)


def sequence_like(instance: Any, args: Any) -> Any:
    return nest.rebuild(instance, list(args))


def _yield_value(iterable: Any) -> Iterator[Any]:
    return iter(nest.children(iterable))


def _yield_sorted_items(iterable: Any) -> Iterator[tuple[Any, Any]]:
    return iter(nest.keyed_children(iterable))


_is_namedtuple, _sequence_like = is_namedtuple, sequence_like


def list_to_tuple(structure: Any) -> Any:
    """`structure` with a tuple for each list."""
    if not nest.is_nested(structure):
        return structure
    parts = list(map(list_to_tuple, nest.children(structure)))
    return tuple(parts) if isinstance(structure, list) else nest.rebuild(structure, parts)


def flatten_with_tuple_paths(structure: Any, expand_composites: bool = False) -> list[Any]:
    return nest.flatten_with_paths(structure, expand_composites)


def flatten_with_joined_string_paths(
    structure: Any, separator: str = "/", expand_composites: bool = False
) -> list[tuple[str, Any]]:
    pairs = nest.flatten_with_paths(structure, expand_composites)
    return [(separator.join(map(str, path)), leaf) for path, leaf in pairs]


def yield_flat_paths(nest: Any, expand_composites: bool = False) -> Iterator[Path]:
    return (path for path, _ in flatten_with_tuple_paths(nest, expand_composites))


def _require_like(shallow: Any, tree: Any, check_types: bool, expand_composites: bool) -> None:
    """Compares two structures, and not their children."""
    kinds = f"The shallow structure has a {type(shallow).__name__} where the input has a "
    if not nest.opens(tree, expand_composites):
        raise TypeError(f"{kinds}leaf, {tree!r}.")
    if isinstance(shallow, CompositeTensor | TypeSpec):
        return
    if check_types and not nest.same_family(shallow, tree):
        raise TypeError(f"{kinds}{type(tree).__name__}.")
    lengths = len(nest.children(shallow)), len(nest.children(tree))
    if lengths[0] != lengths[1]:
        raise ValueError("The shallow structure has {} items, and the input {}.".format(*lengths))
    if is_mapping(shallow) and (absent := [key for key in shallow if key not in _keys(tree)]):
        raise ValueError(f"The input lacks the keys {absent} of the shallow structure.")


def _keys(structure: Any) -> Any:
    return structure if is_mapping(structure) else getattr(structure, "_fields", ())


def flatten_with_tuple_paths_up_to(
    shallow_tree: Any, input_tree: Any, check_types: bool = True, expand_composites: bool = False
) -> list[tuple[Path, Any]]:
    if not nest.opens(shallow_tree, expand_composites):
        return [((), input_tree)]
    _require_like(shallow_tree, input_tree, check_types, expand_composites)
    shallow, given = nest.keyed_children(shallow_tree), nest.keyed_children(input_tree)
    by_key = dict(given)
    # A mapping and a named tuple match by name, and other structures by position.
    if all(key in by_key for key, _ in shallow):
        given = [(key, by_key[key]) for key, _ in shallow]
    return [
        ((key, *path), leaf)
        for (key, child), (_, part) in zip(shallow, given, strict=True)
        for path, leaf in flatten_with_tuple_paths_up_to(
            child, part, check_types, expand_composites
        )
    ]


def assert_shallow_structure(
    shallow_tree: Any, input_tree: Any, check_types: bool = True, expand_composites: bool = False
) -> None:
    flatten_with_tuple_paths_up_to(shallow_tree, input_tree, check_types, expand_composites)


def flatten_up_to(
    shallow_tree: Any, input_tree: Any, check_types: bool = True, expand_composites: bool = False
) -> list[Any]:
    pairs = flatten_with_tuple_paths_up_to(shallow_tree, input_tree, check_types, expand_composites)
    return [leaf for _, leaf in pairs]


def map_structure_with_tuple_paths_up_to(
    shallow_tree: Any,
    func: Callable[..., Any],
    *inputs: Any,
    check_types: bool = True,
    expand_composites: bool = False,
    **kwargs: Any,
) -> Any:
    if not inputs:
        raise ValueError("Give at least one structure to map over.")
    columns = [flatten_up_to(shallow_tree, each, check_types, expand_composites) for each in inputs]
    rows = zip(yield_flat_paths(shallow_tree, expand_composites), *columns, strict=True)
    return nest.fill(shallow_tree, iter([func(*row, **kwargs) for row in rows]), expand_composites)


def map_structure_up_to(
    shallow_tree: Any, func: Callable[..., Any], *inputs: Any, **kwargs: Any
) -> Any:
    return map_structure_with_tuple_paths_up_to(
        shallow_tree, lambda _, *leaves: func(*leaves), *inputs, **kwargs
    )


def map_structure_with_tuple_paths(func: Callable[..., Any], *structure: Any, **kwargs: Any) -> Any:
    return map_structure_with_tuple_paths_up_to(structure[0], func, *structure, **kwargs)


def get_traverse_shallow_structure(
    traverse_fn: Callable[[Any], Any], structure: Any, expand_composites: bool = False
) -> Any:
    """The top of `structure` that `traverse_fn` lets in, with a bool for each leaf.

    `traverse_fn` gives a bool for a whole structure, or a structure of one for each child.
    """
    verdict = traverse_fn(structure)
    if verdict is False or not nest.opens(structure, expand_composites):
        if not isinstance(verdict, bool):
            raise TypeError(f"For the leaf {structure!r}, expected a bool but got {verdict!r}.")
        return verdict
    children = nest.children(structure)
    verdicts = [True] * len(children) if verdict is True else nest.flatten(verdict)
    if len(verdicts) != len(children) or not all(isinstance(each, bool) for each in verdicts):
        raise TypeError(f"Expected a bool, or one for each child, but got {verdict!r}.")
    parts = [
        each and get_traverse_shallow_structure(traverse_fn, child, expand_composites)
        for each, child in zip(verdicts, children, strict=True)
    ]
    return nest.rebuild(structure, parts)
