"""Transformations that trace a function, and check what it returns."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.composite import TensorSpec
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.registry import ops
from tensorbrook._src.data import elements
from tensorbrook._src.data.functions import TracedFunction, converted, is_debugging
from tensorbrook._src.data.plans import Scalar, integer
from tensorbrook._src.data.recipes import Recipe
from tensorbrook._src.data.specs import DatasetSpec
from tensorbrook._src.data.stages.mapping import Scan
from tensorbrook._src.data.stages.nesting import GroupByReducer, GroupByWindow, Interleave

Function = Callable[..., Any]
_KEY_SPEC = TensorSpec((), dtypes.int64)


def workers(num_parallel_calls: Any) -> Scalar | None:
    if num_parallel_calls is None or is_debugging():
        return None
    return integer(ops.Cast(convert(num_parallel_calls), DstT=dtypes.int64), "num_parallel_calls")


def predicate(function: Function, spec: Any) -> TracedFunction:
    traced = TracedFunction(function, spec, "predicate")
    if not elements.is_scalar_of(traced.output_spec, dtypes.bool):
        raise ValueError(f"`predicate` must return a scalar bool, not {traced.output_spec!r}.")
    return traced


def integer_function(function: Function, spec: Any, role: str) -> TracedFunction:
    def as_integer(*parts: Any) -> Any:
        return convert(converted(function)(*parts), hint=dtypes.int64)

    traced = TracedFunction(as_integer, spec, role)
    if not elements.is_scalar_of(traced.output_spec, dtypes.int64):
        raise ValueError(f"`{role}` must return a scalar int64, not {traced.output_spec!r}.")
    return traced


def dataset_function(function: Function, spec: Any, role: str) -> TracedFunction:
    traced = TracedFunction(function, spec, role)
    if not isinstance(traced.output_spec, DatasetSpec):
        raise TypeError(f"`{role}` must return a Dataset, not {traced.output_spec!r}.")
    return traced


def interleave(dataset: Any, function: Function, *arguments: Any) -> Recipe:
    traced = dataset_function(function, dataset.element_spec, "map_func")
    return traced.output_spec.element_spec, Interleave, dataset, traced, *arguments


def _settled(
    function: Function, role: str, state_spec: Any, spec: Any, state_of: Callable[[Any], Any]
) -> tuple[TracedFunction, Any]:
    """Traces a function of a state and an element, until the state's spec covers its results."""
    while True:
        traced = TracedFunction(function, (state_spec, spec), role)
        following = state_of(traced.output_spec)
        covering = elements.common_spec(state_spec, following)
        if covering is None:
            raise TypeError(
                f"`{role}` must return a state with the structure and dtypes of the first one, "
                f"{state_spec!r}, but returns {following!r}."
            )
        if covering == state_spec:
            return traced, state_spec
        state_spec = covering


def _state_of_pair(result: Any) -> Any:
    if not isinstance(result, tuple) or len(result) != 2:
        raise TypeError(f"`scan_func` must return a new state and an element, not {result!r}.")
    return result[0]


def scan(dataset: Any, initial_state: Any, function: Function) -> Recipe:
    state = elements.normalized(initial_state)
    specs = elements.spec_of(state), dataset.element_spec
    traced, _ = _settled(function, "scan_func", *specs, _state_of_pair)
    return traced.output_spec[1], Scan, dataset, traced, elements.tensors_of(state)


def reduce(dataset: Any, initial_state: Any, function: Function) -> Any:
    state = elements.normalized(initial_state)
    specs = elements.spec_of(state), dataset.element_spec
    traced, spec = _settled(function, "reduce_func", *specs, lambda result: result)
    traced.announce_variables()
    inputs = dataset._variant_tensor, elements.tensors_of(state), traced.captures
    results = ops.ReduceDataset.many(*inputs, f=traced.runnable, **elements.type_attrs(spec))
    return elements.assembled(spec, results)


def keyed_windows(dataset: Any, key_func: Function, size: Any, size_func: Any) -> Recipe:
    if (size is None) == (size_func is None):
        raise ValueError("Give exactly one of `window_size` and `window_size_func`.")
    spec = dataset.element_spec
    key_of = integer_function(key_func, spec, "key_func")
    size_of = integer_function(size_func or (lambda _: size), _KEY_SPEC, "window_size_func")
    return (_KEY_SPEC, DatasetSpec(spec)), GroupByWindow, dataset, key_of, size_of


def keyed_states(dataset: Any, key_func: Function, start: Function, step: Function) -> Recipe:
    key_of = integer_function(key_func, dataset.element_spec, "key_func")
    first = TracedFunction(start, _KEY_SPEC, "init_func")
    specs = first.output_spec, dataset.element_spec
    traced, spec = _settled(step, "reduce_func", *specs, lambda result: result)
    return spec, GroupByReducer, dataset, key_of, first, traced
