"""Ops on iterators. Reading one runs users' functions, which may have any effect."""

from __future__ import annotations

import functools
import itertools
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import errors, shapes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.op import Effect, define, no_gradient
from tensorbrook._src.core.shapes import Shape, format_shape
from tensorbrook._src.data.blocks import Element
from tensorbrook._src.data.plans import as_plan
from tensorbrook._src.data.running import Pass
from tensorbrook._src.graph.graph import Callee
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.optionals import OptionalValue

ELEMENT_TYPES = "output_types: list(type) >= 1; output_shapes: list(shape) >= 1"

_define = functools.partial(
    define, shape=rules.scalar_shape, gradient=no_gradient, effect=Effect.EXTERNAL
)
_by_string_handle: weakref.WeakValueDictionary[bytes, Pass] = weakref.WeakValueDictionary()
_serial_numbers = itertools.count()


def declared_shapes(
    *inputs: Any, output_types: Sequence[DType], output_shapes: Sequence[Shape]
) -> list[Shape]:
    if len(output_types) != len(output_shapes):
        raise ValueError(f"Got {len(output_shapes)} shapes for {len(output_types)} types")
    return list(output_shapes)


def checked(element: Element, declared: Sequence[Shape]) -> Element:
    """The rest of a graph relies on the declared shapes."""
    for value, shape in zip(element, declared, strict=True):
        if value.shape != shape and not shapes.compatible(value.shape, shape):
            raise ValueError(
                f"An element has shape {format_shape(value.shape)}, not {format_shape(shape)}"
            )
    return element


def _as_pass(handle: Any) -> Pass:
    if type(handle) is not Pass:
        raise TypeError(f"Expected the handle of an iterator, but got a {type(handle).__name__}")
    return handle


def end_of_sequence() -> errors.OpError:
    return errors.OutOfRangeError(None, None, "End of sequence")


def _next_if_any(handle: Any, types: Sequence[DType]) -> Element | None:
    element = _as_pass(handle).element()
    for value, dtype in zip(element, types, strict=True) if element else ():
        if dtype.is_opaque == hasattr(value, "dtype") or not (
            dtype.is_opaque or value.dtype == dtype.numpy
        ):
            raise TypeError(f"The iterator's elements do not have the dtypes {list(types)}")
    return element


def _next(handle: Any, *, output_types: Sequence[DType], output_shapes: Sequence[Shape]) -> Element:
    element = _next_if_any(handle, output_types)
    if element is None:
        raise end_of_sequence()
    return checked(element, output_shapes)


def _one_shot(*, dataset_factory: Callee) -> Pass:
    handle = Pass()
    handle.start(as_plan(dataset_factory.run([])[0]))
    return handle


def _to_string_handle(handle: Any) -> Array:
    text = vars(_as_pass(handle)).setdefault("text", b"iterator_%d" % next(_serial_numbers))
    _by_string_handle[text] = handle
    return np.array(text, object)


def _from_string_handle(text: Array) -> Pass:
    handle = _by_string_handle.get(text.item())
    if handle is None:
        raise ValueError(f"{text.item()!r} is not the string handle of an iterator")
    return handle


_define("AnonymousIteratorV3", "-> handle: resource", ELEMENT_TYPES, kernel=lambda: Pass())
_define(
    "IteratorV2",
    "-> handle: resource",
    f"shared_name: string; container: string; {ELEMENT_TYPES}",
    kernel=lambda: Pass(),
)
_define(
    "OneShotIterator",
    "-> handle: resource",
    f"dataset_factory: func; {ELEMENT_TYPES}; container: string = ''; shared_name: string = ''",
    kernel=_one_shot,
)
_define(
    "MakeIterator",
    "dataset: variant, iterator: resource ->",
    shape=rules.no_outputs,
    kernel=lambda dataset, handle: _as_pass(handle).start(as_plan(dataset)),
)

for _name in ("IteratorGetNext", "IteratorGetNextSync"):
    _define(
        _name,
        "iterator: resource -> components: output_types",
        ELEMENT_TYPES,
        shape=declared_shapes,
        kernel=_next,
    )

_define(
    "IteratorGetNextAsOptional",
    "iterator: resource -> optional: variant",
    ELEMENT_TYPES,
    kernel=lambda handle, *, output_types: OptionalValue(
        _next_if_any(handle, output_types), output_types
    ),
)
_define(
    "IteratorToStringHandle",
    "resource_handle: resource -> string_handle: string",
    kernel=_to_string_handle,
)
_define(
    "IteratorFromStringHandleV2",
    "string_handle: string -> resource_handle: resource",
    "output_types: list(type) >= 0 = (); output_shapes: list(shape) >= 0 = ()",
    shape=lambda text: rules.with_rank(text, 0, "string_handle"),
    kernel=_from_string_handle,
)
