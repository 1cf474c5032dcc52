"""Datasets that come from values, from Python and from other whole datasets."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, nest, shapes
from tensorbrook._src.core.composite import CompositeTensor, TensorSpec, TypeSpec
from tensorbrook._src.core.conversion import convert, is_tensor_like, to_array
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.data import blocks, elements, layouts
from tensorbrook._src.data.blocks import Element
from tensorbrook._src.data.plans import Scalar, flag, integer
from tensorbrook._src.data.recipes import Recipe
from tensorbrook._src.data.stages.batching import Slices
from tensorbrook._src.data.stages.shuffling import Random
from tensorbrook._src.data.stages.sources import Constant, Generator, Range, Rows
from tensorbrook._src.library.random.seeds import get_seed


def from_tensors(tensors: Any) -> Recipe:
    element = elements.normalized(tensors)
    return elements.spec_of(element), Constant, elements.tensors_of(element), 1


def _holds_datasets(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and hasattr(value[0], "_variant_tensor")


def from_tensor_slices(tensors: Any) -> Recipe:
    if _holds_datasets(tensors):
        return from_list(tensors)
    element = elements.normalized(tensors)
    spec = elements.spec_of(element)
    sliced = layouts.unbatched_spec(spec)
    lengths = {leaf.shape[0] for leaf in nest.flatten(element) if hasattr(leaf, "shape")} - {None}
    if len(lengths) > 1:
        raise ValueError(
            f"Dimensions {min(lengths)} and {max(lengths)} are not compatible: all components "
            "must have the same first dimension."
        )
    return sliced, Slices, layouts.layouts_of(spec), elements.tensors_of(element)


def from_list(items: Any) -> Recipe:
    if not isinstance(items, list) or not items:
        raise ValueError(f"`elements` must be a list that is not empty, but is {items!r}.")
    items = list(map(elements.normalized, items))
    spec = elements.spec_of(items[0])
    for item in items:
        spec = elements.common_spec(spec, elements.spec_of(item))
        if spec is None:
            raise TypeError(f"All elements must have the structure and dtypes of {items[0]!r}.")
    return spec, Rows, blocks.block_of(list(map(elements.tensors_of, items)))


def range_of(*bounds: Any, output_type: Any = dtypes.int64, name: str | None = None) -> Recipe:
    if not 1 <= len(bounds) <= 3:
        raise ValueError(f"`range` takes from 1 to 3 bounds, but got {len(bounds)}.")
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    dtype = dtypes.as_dtype(output_type)
    arguments = integer(start, "start"), integer(stop, "stop"), integer(step, "step")
    return TensorSpec((), dtype), Range, *arguments, dtype


def counter(start: Any, step: Any, dtype: Any) -> Recipe:
    start, step = (
        ops.Cast(convert(x, hint=dtypes.int64), DstT=dtypes.int64) for x in (start, step)
    )
    ends = convert([-(2**63), 2**63 - 1], dtypes.int64)
    return range_of(start, ops.SelectV2(step < 0, ends[0], ends[1]), step, output_type=dtype)


def seed_pair(seed: Any) -> list[Scalar]:
    """Two zeros where the order is to be unpredictable."""
    if is_tensor_like(seed):
        pair: Any = get_seed(1)[0], ops.Cast(convert(seed), DstT=dtypes.int64)
    else:
        pair = get_seed(seed)
    return [integer(0 if each is None else each, "seed") for each in pair]


def random(seed: Any, rerandomizes: Any) -> Recipe:
    return TensorSpec((), dtypes.int64), Random, *seed_pair(seed), flag(rerandomizes, "rerandomize")


def from_generator(
    generator: Callable[..., Any], types: Any, element_shapes: Any, args: Any, spec: Any
) -> Recipe:
    if not callable(generator):
        raise TypeError(f"`generator` must be callable, but is {generator!r}.")
    if spec is None:
        if types is None:
            raise TypeError("Give `output_signature`, or else `output_types`.")
        spec = elements.from_types_and_shapes(types, element_shapes)
    elif types is not None or element_shapes is not None:
        raise TypeError("`output_signature` excludes `output_types` and `output_shapes`.")
    leaves = nest.flatten(spec)
    if isinstance(spec, list) or not all(isinstance(leaf, TypeSpec) for leaf in leaves):
        raise TypeError(
            f"`output_signature` must be a spec, or tuples and dicts of them: {spec!r}."
        )
    flatten = functools.partial(_flatten_item, spec, leaves)
    return spec, Generator, generator, flatten, [convert(arg) for arg in args or ()]


def _flatten_item(spec: Any, leaves: list[Any], item: Any) -> Element:
    try:
        parts = elements.leaves_up_to(spec, item)
    except TypeError:
        raise TypeError(
            f"`generator` yielded an element that does not have the structure {spec!r}: {item!r}"
        ) from None
    values = []
    for part, leaf in zip(parts, leaves, strict=True):
        if type(leaf) is TensorSpec:
            values.append(_dense_value(part, leaf))
        else:
            values += _components(part, leaf)
    return values


def _dense_value(part: Any, spec: TensorSpec) -> Any:
    dtype = spec.dtype
    try:
        # A copy, since a generator may write to its array again.
        array = to_array(part, dtype)[0] if dtype.numpy.hasobject else np.array(part, dtype.numpy)
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"`generator` yielded a value that cannot be converted to {dtype.name}: {error}"
        ) from None
    if not shapes.compatible(array.shape, shapes.as_dims(spec.shape)):
        raise TypeError(
            f"`generator` yielded an element of shape {array.shape} where an element of shape "
            f"{spec.shape} was expected."
        )
    return array


def _components(part: Any, spec: TypeSpec) -> list[Any]:
    if not isinstance(part, CompositeTensor | Tensor | None):
        part = convert(part, getattr(spec, "dtype", None))
    if not spec.is_compatible_with(part):
        raise TypeError(f"`generator` yielded {part!r}, which does not fit {spec}.")
    tensors: Any = elements.tensors_of(part)
    return [tensor._value for tensor in tensors]


def path_text(path: Any) -> Any:
    return os.fspath(path) if isinstance(path, os.PathLike) else path


def matching_files(pattern: Any) -> Tensor:
    pattern = convert(nest.map_structure(path_text, pattern), dtypes.string)
    names = ops.MatchingFiles(pattern)
    complaint = [convert("No files matched pattern:"), pattern]
    ops.Assert.many(ops.Size(names) > 0, complaint, summarize=100)
    return names
