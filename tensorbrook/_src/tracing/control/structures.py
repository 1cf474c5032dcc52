"""Nested Python values, with composite tensors among them, as they pass a branch or a loop."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes, nest, shapes
from tensorbrook._src.core.composite import CompositeTensor, TensorSpec, TypeSpec
from tensorbrook._src.core.conversion import convert, is_tensor_like, wrap_constant
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.shapes import TensorShape, format_shape
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.graph import Graph, Node
from tensorbrook._src.ops.arrays import zeros
from tensorbrook._src.state.tensor_array import TensorArray
from tensorbrook._src.state.variable import Variable
from tensorbrook._src.tracing.arguments import spec_of
from tensorbrook._src.tracing.control import branch_gradient, functional, loop_gradient

branch_gradient.install()
loop_gradient.install()

# In place of a value that no later code will look at. Zeros of the right type are passed for it.
ABSENT: Any = object()

_DATA = (bool, int, float, complex, str, bytes, np.ndarray, np.generic)

Builder = Callable[[Iterator[Tensor]], Any]


def scalar_condition(value: Any) -> Tensor:
    """A tensor of one element as the scalar bool that a branch or a loop tests."""
    tensor = convert(value)
    if tensor._dims != ():
        if any(extent not in (1, None) for extent in tensor._dims or ()):
            raise ValueError(
                f"A condition must have one element, but has shape {tensor.shape}. "
                "Use tf.reduce_any or tf.reduce_all, or tf.where to choose for each element."
            )
        tensor = ops.Reshape(tensor, np.zeros(0, np.int32))
    return tensor if tensor.dtype.is_bool else ops.ToBool(tensor)


def iteration_limit(maximum_iterations: Any) -> Tensor | None:
    if maximum_iterations is None:
        return None
    limit = convert(maximum_iterations)
    if limit._dims != ():
        raise ValueError(f"`maximum_iterations` must be a scalar, but has shape {limit.shape}.")
    return limit


def flat_invariants(value: Any, invariant: Any) -> list[Any]:
    """One invariant for each leaf of `value`."""
    if not nest.is_nested(value):
        return [invariant if isinstance(invariant, TypeSpec) else TensorShape(invariant)]
    parts = nest.children(value)
    if not nest.is_nested(invariant) or len(nest.children(invariant)) != len(parts):
        raise ValueError(f"The shape invariants {invariant!r} are not nested as the variables are.")
    pairs = zip(parts, nest.children(invariant), strict=True)
    return [leaf for pair in pairs for leaf in flat_invariants(*pair)]


def is_passable(value: Any) -> bool:
    """Whether a value is made of tensors, or of what converts to them."""
    return all(
        leaf is None or is_tensor_like(leaf) or isinstance(leaf, (*_DATA, CompositeTensor))
        for leaf in nest.flatten(value)
    )


def _as_leaf(leaf: Any, name: str, hint: dtypes.DType | None = None) -> Any:
    """A tensor, a composite tensor or None."""
    if leaf is None or isinstance(leaf, Node):
        return None
    if isinstance(leaf, CompositeTensor):
        return leaf
    try:
        return convert(leaf, hint=hint)
    except (TypeError, ValueError):
        raise TypeError(
            f"{name} holds a {type(leaf).__name__}, but only tensors can depend on a tensor."
        ) from None


def _filler(like: Tensor | TensorSpec) -> Tensor:
    if like.dtype is dtypes.variant:
        return ops.OptionalNone()
    shape = tuple(extent or 0 for extent in shapes.as_dims(like.shape) or ())
    zero = wrap_constant(zeros((), like.dtype.numpy), like.dtype)
    return ops.Fill(np.array(shape, np.int32), zero) if shape else zero


def _components(leaf: Any) -> list[Tensor]:
    return [] if leaf is None else nest.flatten(leaf, expand_composites=True)


@contextlib.contextmanager
def _explained(prefix: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{prefix} {error}") from None


def _common_spec(leaves: Sequence[Any], name: str) -> Any:
    specs = [None if leaf is None else spec_of(leaf) for leaf in leaves]
    if None in specs:
        raise ValueError(f"{name} is None in one branch, but a tensor in another.")
    first: Any = leaves[0]
    if all(isinstance(leaf, TensorArray) and leaf.dtype is first.dtype for leaf in leaves):
        return specs[0]
    common = spec_of(first).most_specific_common_supertype(specs[1:])
    if common is None:
        raise TypeError(f"{name} must have one type in all branches, but has {specs}.")
    return common


def _join_leaves(graphs: Sequence[Graph], given: Sequence[Any], name: str) -> Builder:
    """Makes each branch return its leaf."""
    first = given[0]
    # A variable is read in each branch, since it may change afterwards.
    if not isinstance(first, (*_DATA, Variable)) and all(leaf is first for leaf in given):
        return lambda outputs: None if isinstance(first, Node) else first
    hint = next((dtypes.as_dtype(leaf.dtype) for leaf in given if is_tensor_like(leaf)), None)
    # IndexedSlices become dense if another branch is.
    densify = any(isinstance(leaf, Tensor) for leaf in given)
    leaves = {}
    for graph, leaf in zip(graphs, given, strict=True):
        if leaf is not ABSENT:
            with graph.as_default():
                dense = convert(leaf) if densify and is_tensor_like(leaf) else leaf
                leaves[graph] = _as_leaf(dense, name, hint)
    present = list(leaves.values())
    if all(leaf is None for leaf in present):
        return lambda outputs: None
    spec = _common_spec(present, name)
    parts = {}
    for graph, leaf in leaves.items():
        with graph.as_default():
            parts[graph] = _components(leaf)
    model = next(iter(parts.values()))
    for graph in graphs:
        with graph.as_default():
            graph.outputs += map(graph.capture, parts.get(graph) or map(_filler, model))
    if isinstance(present[0], TensorArray):
        return lambda outputs: present[0]._continued(next(outputs), present[1:])
    return lambda outputs: nest.fill(spec, outputs, expand_composites=True)


def _join(graphs: Sequence[Graph], values: Sequence[Any], name: str) -> Builder:
    model, *others = (value for value in values if value is not ABSENT)
    for other in others:
        with _explained(f"{name} must be nested alike in all branches."):
            nest.assert_same_structure(model, other)
    rows = [itertools.repeat(v) if v is ABSENT else nest.flatten(v) for v in values]
    builders = [_join_leaves(graphs, column, name) for column in zip(*rows, strict=False)]
    return lambda outputs: nest.fill(model, (build(outputs) for build in builders))


def join_branches(
    kind: str, selector: Tensor, graphs: Sequence[Graph], values: dict[str, Sequence[Any]]
) -> list[Any]:
    """Adds an If or Case op. `values` holds, under a name for errors, one value per branch."""
    builders = [_join(graphs, alternatives, name) for name, alternatives in values.items()]
    outputs = iter(functional.apply_captured_branches(kind, selector, graphs))
    return [build(outputs) for build in builders]


def _invariant_spec(leaf: Any, invariant: Any, name: str) -> Any:
    """What is assumed of a leaf at the start of every step."""
    spec: Any = spec_of(leaf)
    if invariant is None or isinstance(leaf, TensorArray):
        return spec
    if not isinstance(invariant, TypeSpec):
        invariant = type(spec)(invariant, *spec._serialize()[1:])
    if not spec.is_subtype_of(invariant):
        raise ValueError(f"{name} starts as {spec}, which does not fit its invariant {invariant}.")
    return invariant


class _CarriedLeaf:
    """A tensor or composite tensor that a loop carries."""

    def __init__(
        self, loop: functional.Loop, name: str, leaf: Any, spec: Any, filled: bool
    ) -> None:
        self._loop, self._name, self._spec = loop, name, spec
        self._versions = [leaf] if isinstance(leaf, TensorArray) else []
        specs = nest.flatten(spec, expand_composites=True)
        initial = list(map(_filler, specs)) if filled else _components(leaf)
        self._arguments = [
            loop.carry(tensor, Fact(shapes.as_dims(s.shape), s.dtype, handle=tensor._fact.handle))
            for tensor, s in zip(initial, specs, strict=True)
        ]

    def _built(self, parts: Sequence[Tensor]) -> Any:
        if self._versions:
            return self._versions[0]._continued(parts[0], self._versions[1:])
        return nest.fill(self._spec, iter(parts), expand_composites=True)

    def inside(self) -> Any:
        return self._built(self._arguments)

    def result(self) -> Any:
        return self._built([self._loop.result(argument) for argument in self._arguments])

    def update(self, value: Any) -> Any:
        before = self._spec
        if isinstance(before, TensorSpec) and is_tensor_like(value):
            value = convert(value)
        leaf = _as_leaf(value, self._name, getattr(before, "dtype", None))
        if leaf is None:
            raise ValueError(f"{self._name} is a tensor before the loop, but None after a step.")
        after = spec_of(leaf)
        if self._versions and isinstance(leaf, TensorArray):
            if leaf.dtype is not self._versions[0].dtype:
                raise self._changed_type(after)
            self._versions.append(leaf)
        elif before.most_specific_common_supertype([after]) is None:
            raise self._changed_type(after)
        elif not before.is_compatible_with(after):
            raise ValueError(
                f"{self._name} has shape {_shape_text(before)} before the loop, but "
                f"{_shape_text(after)} after a step. To let it vary, give a less specific shape in "
                "the `shape_invariants` of tf.while_loop or of "
                "tf.autograph.experimental.set_loop_options."
            )
        parts = []
        for argument, part in zip(self._arguments, _components(leaf), strict=True):
            # Where inference cannot show that the shape stays, it is checked as the loop runs.
            if shapes.relax(argument._dims, part._dims) != argument._dims:
                part = ops.EnsureShape(part, shape=argument._dims)
            self._loop.update(argument, part)
            parts.append(part)
        return self._built(parts)

    def _changed_type(self, after: Any) -> TypeError:
        return TypeError(
            f"{self._name} is {self._spec} before the loop, but {after} after a step. "
            "Its type must stay the same."
        )


def _shape_text(spec: Any) -> str:
    return format_shape(shapes.as_dims(spec._serialize()[0]))


class LoopVariable:
    """A nested value that a loop carries. Create it while the outer graph is the default.

    invariants: a shape, a spec or None for each leaf.
    filled: `value` is the one after a step, and there is none before the loop.
    """

    def __init__(
        self,
        loop: functional.Loop,
        name: str,
        value: Any,
        invariants: Sequence[Any] | None = None,
        filled: bool = False,
    ) -> None:
        self._graph, self._name, self._structure = loop.graph, name, value
        self._leaves: list[_CarriedLeaf | None] = []
        given = nest.flatten(value)
        for item, invariant in zip(given, invariants or [None] * len(given), strict=True):
            with loop.graph.as_default() if filled else contextlib.nullcontext():
                leaf = _as_leaf(item, name)
            spec = None if leaf is None else _invariant_spec(leaf, invariant, name)
            self._leaves.append(spec and _CarriedLeaf(loop, name, leaf, spec, filled))

    def inside(self) -> Any:
        """Its value at the start of a step."""
        with self._graph.as_default():
            return nest.fill(self._structure, (leaf and leaf.inside() for leaf in self._leaves))

    def update(self, value: Any) -> Any:
        """Gives its value at the end of a step, and returns that as tensors."""
        with _explained(f"{self._name} must be nested alike before the loop and after a step."):
            nest.assert_same_structure(self._structure, value, check_types=False)
        pairs = list(zip(self._leaves, nest.flatten(value), strict=True))
        if any(leaf is None and item is not None for leaf, item in pairs):
            raise ValueError(f"{self._name} holds None before the loop, but not after a step.")
        with self._graph.as_default():
            return nest.fill(self._structure, (leaf and leaf.update(item) for leaf, item in pairs))

    def result(self) -> Any:
        """Its value after the finished loop."""
        return nest.fill(self._structure, (leaf and leaf.result() for leaf in self._leaves))
