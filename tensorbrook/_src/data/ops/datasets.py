"""Ops that make a dataset, and that read a whole one."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import errors
from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.op import Effect, define, no_gradient
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.data.blocks import Element
from tensorbrook._src.data.fingerprints import fingerprint
from tensorbrook._src.data.ops.iterators import ELEMENT_TYPES, checked, declared_shapes
from tensorbrook._src.data.plans import Plan, as_plan
from tensorbrook._src.data.running import begin
from tensorbrook._src.graph.graph import Callee
from tensorbrook._src.ops import rules

_define = functools.partial(define, gradient=no_gradient)


def _make(values: list[Any], *, _build: Callable[[list[Any]], Plan] | None = None) -> Plan:
    if _build is None:
        raise errors.unimplemented("A dataset cannot be made outside the process that traced it")
    return _build(values)


# Every source and transformation. `plans.plan_tensor` gives it the private attributes.
_define(
    "_MakeDataset",
    "arguments: Targuments -> handle: variant",
    "Targuments: list(type) >= 0",
    shape=rules.scalar_shape,
    kernel=_make,
)

_define(
    "DatasetCardinality",
    "input_dataset: variant -> cardinality: int64",
    "cardinality_options: string = ''",
    shape=rules.scalar_shape,
    kernel=lambda dataset: np.array(as_plan(dataset).cardinality, np.int64),
)

_define(
    "DatasetFingerprint",
    "input_dataset: variant -> fingerprint: uint64",
    shape=rules.scalar_shape,
    kernel=lambda dataset: np.array(fingerprint(as_plan(dataset)), np.uint64),
)


def _single_element(dataset: Any, *, output_shapes: Sequence[Shape]) -> Element:
    feed = begin(as_plan(dataset))
    element = feed.element()
    if element is None or feed.fill():
        raise ValueError(f"The dataset has {'more than one' if element else 'no'} element")
    return checked(element, output_shapes)


_define(
    "DatasetToSingleElement",
    "dataset: variant -> components: output_types",
    f"{ELEMENT_TYPES}; metadata: string = ''",
    shape=declared_shapes,
    kernel=_single_element,
    effect=Effect.EXTERNAL,
)


def _reduce(dataset: Any, state: Element, captured: list[Array], *, f: Callee) -> Element:
    feed = begin(as_plan(dataset))
    while element := feed.element():
        state = f.run(state + element + captured)
    return state


_define(
    "ReduceDataset",
    "input_dataset: variant, initial_state: Tstate, other_arguments: Targuments "
    "-> components: output_types",
    f"f: func; Tstate: list(type) >= 1; Targuments: list(type) >= 0; {ELEMENT_TYPES}; "
    "use_inter_op_parallelism: bool = True; metadata: string = ''",
    shape=declared_shapes,
    kernel=_reduce,
    effect=Effect.EXTERNAL,
)
