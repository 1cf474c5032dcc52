"""Loops over the rows of tensors: tf.map_fn, tf.scan, tf.foldl and tf.foldr."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook._src.core import dtypes, errors, nest
from tensorbrook._src.core.api import api
from tensorbrook._src.core.composite import CompositeTensor, TensorSpec, TypeSpec
from tensorbrook._src.core.conversion import convert, is_tensor_like
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.graph import current_graph
from tensorbrook._src.library.flow.collectors import Collector, collector_for, row_spec
from tensorbrook._src.library.flow.loops import while_loop, without_gradient
from tensorbrook._src.tracing.control.rows import Rows


def _as_tensor(leaf: Any) -> Any:
    return leaf if isinstance(leaf, CompositeTensor) and not is_tensor_like(leaf) else convert(leaf)


class _RowsOfFields:
    """The rows of a batchable extension type."""

    def __init__(self, value: Any) -> None:
        self._spec = row_spec(value)
        self._fields = _Elements(value._type_spec._to_components(value))
        self.count = self._fields.count

    def __getitem__(self, index: Tensor) -> Any:
        return self._spec._from_components(self._fields[index])


class _Elements:
    """A structure of tensors that have the same number of rows."""

    def __init__(self, elems: Any) -> None:
        self.structure = nest.map_structure(_as_tensor, elems)
        self._rows: list[Any] = [
            _RowsOfFields(leaf) if hasattr(leaf, "__batch_encoder__") else Rows(leaf)
            for leaf in nest.flatten(self.structure)
        ]
        if not self._rows:
            raise ValueError("`elems` must hold at least one tensor.")
        known = {rows.count for rows in self._rows if isinstance(rows.count, int)}
        if len(known) > 1:
            raise ValueError(f"The tensors in `elems` have different lengths: {sorted(known)}.")
        self.count: Any = known.pop() if known else self._rows[0].count

    def __getitem__(self, index: Any) -> Any:
        return nest.fill(self.structure, (rows[convert(index)] for rows in self._rows))

    def nth(self, step: Any, reverse: bool) -> Any:
        return self.count - 1 - step if reverse else step


def _prepared(fn: Any) -> Callable[..., Any]:
    if not callable(fn):
        raise TypeError(f"`fn` must be callable, but is {fn!r}.")
    graph = current_graph()
    return fn if graph is None else graph.convert_callable(fn)  # type: ignore[no-any-return]


def _repeat(start: int, stop: Any, step: Callable[[Tensor, Any], Any], state: Any) -> Any:
    return while_loop(
        lambda i, _: i < stop, lambda i, s: (i + 1, step(i, s)), (convert(start), state)
    )[1]


def _written(collectors: Sequence[Collector], states: Any, index: Tensor, row: Any) -> list[Any]:
    parts = zip(collectors, states, nest.flatten(row), strict=True)
    return [collector.write(state, index, leaf) for collector, state, leaf in parts]


def _stacked(structure: Any, collectors: Sequence[Collector], states: Any) -> Any:
    return nest.fill(structure, (c.stack(s) for c, s in zip(collectors, states, strict=True)))


@api
def map_fn(
    fn: Callable[[Any], Any],
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: str | None = None,
    fn_output_signature: Any = None,
) -> Any:
    """`fn` of each row of `elems`, stacked. Give its signature if it differs from a row's."""
    fn, elements = _prepared(fn), _Elements(elems)
    signature = dtype if fn_output_signature is None else fn_output_signature
    if signature is None:
        signature = nest.map_structure(row_spec, elements.structure)
    collectors = [
        collector_for(
            kind if isinstance(kind, TypeSpec) else TensorSpec(None, dtypes.as_dtype(kind)),
            elements.count,
            infer_shape,
        )
        for kind in nest.flatten(signature)
    ]

    def step(index: Tensor, states: Any) -> list[Any]:
        row = fn(elements[index])
        nest.assert_same_structure(signature, row)
        return _written(collectors, states, index, row)

    states = _repeat(0, elements.count, step, [collector.start() for collector in collectors])
    result = _stacked(signature, collectors, states)
    return result if back_prop else without_gradient(result)


def _first_accumulator(elements: _Elements, initializer: Any, reverse: bool) -> tuple[Any, int]:
    """The value to start from, and the number of rows that it stands for."""
    if initializer is not None:
        return initializer, 0
    if isinstance(elements.count, int) and not elements.count:
        raise errors.OutOfRangeError(None, None, "Without an initializer, `elems` needs a row.")
    return elements[elements.nth(0, reverse)], 1


@api
def scan(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    reverse: bool = False,
    name: str | None = None,
) -> Any:
    """Every value of the accumulator as `fn(accumulator, row)` replaces it, stacked."""
    fn, elements = _prepared(fn), _Elements(elems)
    first, start = _first_accumulator(elements, initializer, reverse)
    first = nest.map_structure(_as_tensor, first)
    collectors = [
        collector_for(
            TensorSpec(leaf.shape if infer_shape else None, leaf.dtype), elements.count, infer_shape
        )
        for leaf in nest.flatten(first)
    ]
    states = [collector.start() for collector in collectors]
    if start:
        states = _written(collectors, states, convert(elements.nth(0, reverse)), first)

    def step(count: Tensor, state: Any) -> Any:
        index = elements.nth(count, reverse)
        value = fn(state[0], elements[index])
        nest.assert_same_structure(first, value)
        return value, _written(collectors, state[1], index, value)

    result = _stacked(first, collectors, _repeat(start, elements.count, step, (first, states))[1])
    return result if back_prop else without_gradient(result)


def _fold(fn: Any, elems: Any, initializer: Any, back_prop: bool, reverse: bool) -> Any:
    fn, elements = _prepared(fn), _Elements(elems)
    first, start = _first_accumulator(elements, initializer, reverse)
    result = _repeat(
        start, elements.count, lambda i, value: fn(value, elements[elements.nth(i, reverse)]), first
    )
    return result if back_prop else without_gradient(result)


@api
def foldl(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Any:
    """The accumulator after `fn(accumulator, row)` has replaced it for each row, first to last."""
    return _fold(fn, elems, initializer, back_prop, reverse=False)


@api
def foldr(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
) -> Any:
    """The accumulator after `fn(accumulator, row)` has replaced it for each row, last to first."""
    return _fold(fn, elems, initializer, back_prop, reverse=True)
