"""The Python structure of elements. Unlike in `tf.nest`, a list is one tensor."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook._src.core import dtypes, nest, shapes
from tensorbrook._src.core.composite import (
    CompositeTensor,
    TensorSpec,
    TypeSpec,
    type_spec_from_value,
)
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.shapes import TensorShape
from tensorbrook._src.core.sparse_tensor import SparseTensorSpec
from tensorbrook._src.core.tensor import EagerTensor, Tensor
from tensorbrook._src.data.blocks import Element
from tensorbrook._src.library.ragged.tensor import RaggedTensorSpec


def is_structure(value: Any) -> bool:
    return nest.is_nested(value) and not isinstance(value, list | range)


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    if not is_structure(value):
        return function(value)
    parts = [map_leaves(function, part) for part in nest.children(value)]
    if hasattr(value, "_storage"):  # A dict that a Module has wrapped.
        value = dict(value)
    return nest.rebuild(value, parts)


def leaves_of(value: Any) -> list[Any]:
    if not is_structure(value):
        return [value]
    return [leaf for part in nest.children(value) for leaf in leaves_of(part)]


def leaves_up_to(like: Any, value: Any) -> list[Any]:
    """The parts of `value` that stand where `like` has its leaves."""
    if not nest.is_nested(like):
        return [value]
    parts = nest.children(like)
    if not nest.is_nested(value) or _keys(value) != _keys(like):
        raise TypeError(f"Expected a structure like {like!r}, but got {value!r}.")
    pairs = zip(parts, nest.children(value), strict=True)
    return [leaf for pair in pairs for leaf in leaves_up_to(*pair)]


def _keys(structure: Any) -> Any:
    return set(structure) if hasattr(structure, "keys") else len(nest.children(structure))


def as_leaf(value: Any, hint: dtypes.DType | None = None) -> Any:
    is_kept = value is None or isinstance(value, CompositeTensor)
    return value if is_kept else convert(value, hint=hint)


def normalized(element: Any) -> Any:
    """The element with tensors, composite tensors and None as its leaves."""
    return map_leaves(as_leaf, element)


def spec_of(element: Any) -> Any:
    return nest.map_structure(type_spec_from_value, element)


def tensors_of(element: Any) -> list[Tensor]:
    return [leaf for leaf in nest.flatten(element, expand_composites=True) if leaf is not None]


def component_specs(spec: Any) -> list[TensorSpec]:
    return nest.flatten(spec, expand_composites=True)


def type_attrs(spec: Any) -> dict[str, Any]:
    """The attributes by which ops declare elements."""
    specs = component_specs(spec)
    return {
        "output_types": tuple(each.dtype for each in specs),
        "output_shapes": tuple(shapes.as_dims(each.shape) for each in specs),
    }


def assembled(spec: Any, tensors: Sequence[Tensor]) -> Any:
    return nest.fill(spec, iter(tensors), expand_composites=True)


def eager_builder(spec: Any) -> Callable[[Element], Any]:
    """A function that gives flat values as a structure of eager tensors."""
    types = [each.dtype for each in component_specs(spec)]
    if isinstance(spec, TensorSpec):
        return lambda values: EagerTensor(values[0], types[0])
    if type(spec) is tuple and all(isinstance(part, TensorSpec) for part in spec):
        return lambda values: tuple(map(EagerTensor, values, types))
    build = _builder(spec)
    return lambda values: build(map(EagerTensor, values, types))


def _builder(spec: Any) -> Callable[[Any], Any]:
    """Like `nest.fill`, with the structure looked at only once."""
    if isinstance(spec, TensorSpec):
        return next
    if type(spec) not in (tuple, dict):
        return lambda tensors: nest.fill(spec, tensors, expand_composites=True)
    parts = list(map(_builder, nest.children(spec)))
    if type(spec) is tuple:
        return lambda tensors: tuple([part(tensors) for part in parts])
    template, keyed = dict.fromkeys(spec), list(zip(sorted(spec), parts, strict=True))
    return lambda tensors: template | {key: part(tensors) for key, part in keyed}


def common_spec(first: Any, second: Any) -> Any:
    """The narrowest structure of specs that covers both; None if there is none."""
    try:
        nest.assert_same_structure(first, second)
    except (TypeError, ValueError):
        return None
    pairs = zip(nest.flatten(first), nest.flatten(second), strict=True)
    covering = [_common_leaf(*pair) for pair in pairs]
    return None if None in covering else nest.fill(first, iter(covering))


def _common_leaf(first: TypeSpec, second: TypeSpec) -> Any:
    if type(first) is not type(second):
        first, second = dense_if_flat(first), dense_if_flat(second)
    return first.most_specific_common_supertype([second])


def dense_if_flat(spec: Any) -> Any:
    """A row of a ragged matrix is dense, but its spec says that it batches to a ragged tensor."""
    is_flat = isinstance(spec, RaggedTensorSpec) and not spec.ragged_rank
    return TensorSpec(spec.shape, spec.dtype) if is_flat else spec


def are_compatible(first: Any, second: Any) -> bool:
    try:
        nest.assert_same_structure(first, second)
    except (TypeError, ValueError):
        return False
    pairs = zip(nest.flatten(first), nest.flatten(second), strict=True)
    return all(dense_if_flat(a).is_compatible_with(dense_if_flat(b)) for a, b in pairs)


def is_scalar_of(spec: Any, *allowed: dtypes.DType) -> bool:
    return (
        isinstance(spec, TensorSpec) and spec.dtype in allowed and spec.shape.is_compatible_with(())
    )


def from_types_and_shapes(types: Any, element_shapes: Any = None) -> Any:
    """The specs for the older way to describe elements."""
    leaves = nest.flatten(types)
    dims = [None] * len(leaves) if element_shapes is None else leaves_up_to(types, element_shapes)
    pairs = zip(dims, leaves, strict=True)
    return nest.fill(types, (x if isinstance(x, TypeSpec) else TensorSpec(n, x) for n, x in pairs))


def types_of(spec: Any) -> Any:
    return nest.map_structure(lambda leaf: getattr(leaf, "dtype", leaf), spec)


def shapes_of(spec: Any) -> Any:
    return nest.map_structure(lambda leaf: getattr(leaf, "shape", TensorShape(())), spec)


def classes_of(spec: Any) -> Any:
    plain = TensorSpec | SparseTensorSpec
    return nest.map_structure(lambda x: x.value_type if isinstance(x, plain) else x, spec)


class OlderDescriptions:
    """TensorFlow 1's three views of `element_spec`."""

    output_types = property(lambda self: types_of(self.element_spec))
    output_shapes = property(lambda self: shapes_of(self.element_spec))
    output_classes = property(lambda self: classes_of(self.element_spec))
