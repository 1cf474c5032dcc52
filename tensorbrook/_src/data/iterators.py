"""tf.data.Iterator and its kin."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from tensorbrook._src.core import dtypes, errors, nest
from tensorbrook._src.core.composite import CompositeTensor, TensorSpec
from tensorbrook._src.core.context import local
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import EagerTensor, Tensor
from tensorbrook._src.data import elements
from tensorbrook._src.data.blocks import Element
from tensorbrook._src.data.ops.iterators import end_of_sequence
from tensorbrook._src.data.plans import as_plan
from tensorbrook._src.data.running import Pass
from tensorbrook._src.data.specs import ElementsSpec
from tensorbrook._src.library.flow.branches import cond
from tensorbrook._src.library.flow.optional import Optional
from tensorbrook._src.ops.optionals import OptionalValue
from tensorbrook._src.state.trackable import Trackable
from tensorbrook._src.tracing.autograph.cursors import cursor_for

_STATE_KEY = "ITERATOR_STATE"
_TRUTHS = [EagerTensor(np.array(truth), dtypes.bool) for truth in (False, True)]


class IteratorSpec(ElementsSpec):
    """Describes an iterator."""

    @staticmethod
    def from_value(value: Any) -> IteratorSpec:
        return IteratorSpec(value.element_spec)

    @property
    def value_type(self) -> type:
        return OwnedIterator

    @property
    def _component_specs(self) -> Any:
        return TensorSpec((), dtypes.resource)

    def _to_components(self, value: Any) -> Any:
        return value._iterator_resource

    def _from_components(self, components: Any) -> OwnedIterator:
        return OwnedIterator(components, self)

    @functools.cached_property
    def attrs(self) -> dict[str, Any]:
        return elements.type_attrs(self.element_spec)

    @functools.cached_property
    def build(self) -> Callable[[Element], Any]:
        return elements.eager_builder(self.element_spec)


class _KnownOptional(Optional):
    """What an iterator gives eagerly. It answers without running ops."""

    def __init__(self, element: Element | None, spec: IteratorSpec) -> None:
        self._element, self._spec, self._element_spec = element, spec, spec._element_spec

    @functools.cached_property
    def _variant_tensor(self) -> Tensor:  # type: ignore[override]
        value = OptionalValue(self._element, self._spec.attrs["output_types"])
        return EagerTensor(value, dtypes.variant)

    def has_value(self, name: str | None = None) -> Tensor:
        return _TRUTHS[self._element is not None]

    def get_value(self, name: str | None = None) -> Any:
        return super().get_value() if self._element is None else self._spec.build(self._element)


class Iterator(Trackable, CompositeTensor):
    """A pass over a dataset, which a checkpoint can save and a traced function can take."""

    @property
    def element_spec(self) -> Any:
        raise NotImplementedError

    def get_next(self) -> Any:
        """The next element; an OutOfRangeError at the end."""
        raise NotImplementedError

    def get_next_as_optional(self) -> Optional:
        """An Optional with the next element, or an empty one at the end."""
        raise NotImplementedError


class OwnedIterator(Iterator, elements.OlderDescriptions):
    """What `iter(dataset)` gives."""

    def __init__(self, resource: Tensor, spec: IteratorSpec) -> None:
        self._iterator_resource, self._spec = resource, spec
        self._pass: Any = getattr(resource, "_value", None)

    @classmethod
    def over(cls, dataset: Any, spec: IteratorSpec) -> OwnedIterator:
        """`dataset` is a variant tensor."""
        if local.state.handler is None and isinstance(dataset, EagerTensor):
            handle = Pass()
            handle.start(as_plan(dataset._value))
            return cls(EagerTensor(handle, dtypes.resource), spec)
        resource = ops.AnonymousIteratorV3(**spec.attrs)
        ops.MakeIterator.many(dataset, resource)
        return cls(resource, spec)

    @property
    def element_spec(self) -> Any:
        return self._spec.element_spec

    @property
    def _type_spec(self) -> IteratorSpec:
        return self._spec

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if local.state.handler is not None or self._pass is None:
            return self.get_next()
        element = self._pass.element()
        if element is None:
            raise StopIteration
        return self._spec.build(element)

    next = __next__

    def get_next(self) -> Any:
        if local.state.handler is not None or self._pass is None:
            tensors = ops.IteratorGetNext.many(self._iterator_resource, **self._spec.attrs)
            return elements.assembled(self.element_spec, tensors)
        element = self._pass.element()
        if element is None:
            raise end_of_sequence()
        return self._spec.build(element)

    def get_next_as_optional(self) -> Optional:
        if local.state.handler is not None or self._pass is None:
            variant = ops.IteratorGetNextAsOptional(self._iterator_resource, **self._spec.attrs)
            return Optional(variant, self.element_spec)
        return _KnownOptional(self._pass.element(), self._spec)

    def _traced_builtin(self, name: str, *arguments: Any) -> Any:
        """What AutoGraph calls in place of a builtin."""
        if name != "next" or not arguments:
            return NotImplemented
        optional = self.get_next_as_optional()
        return cond(optional.has_value(), optional.get_value, lambda: self._like(arguments[0]))

    def _like(self, default: Any) -> Any:
        parts = elements.leaves_up_to(self.element_spec, default)
        hints = [getattr(leaf, "dtype", None) for leaf in nest.flatten(self.element_spec)]
        return nest.fill(self.element_spec, map(elements.as_leaf, parts, hints))

    def _eager_pass(self) -> Pass:
        if self._pass is None:
            raise errors.unimplemented(
                "An iterator that a graph makes cannot be saved or restored."
            )
        return self._pass  # type: ignore[no-any-return]

    def _serialize_to_tensors(self) -> dict[str, Any]:
        return {_STATE_KEY: EagerTensor(self._eager_pass().save(), dtypes.string)}

    def _restore_from_tensors(self, restored_tensors: Mapping[str, Any]) -> None:
        self._eager_pass().restore(np.asarray(restored_tensors[_STATE_KEY]))


class StreamCursor:
    """How AutoGraph loops over a dataset or iterator. A position is an Optional element."""

    def __init__(self, iterable: Any) -> None:
        self._iterable = iterable

    def start(self) -> tuple[Tensor, Any]:
        self._iterator = iter(self._iterable)
        return self.advance(None, False)

    def item(self, position: Any) -> Any:
        return position.get_value()

    def advance(self, position: Any, stopped: Any) -> tuple[Tensor, Any]:
        iterator = self._iterator
        if stopped is False:
            following = iterator.get_next_as_optional()
        else:
            nothing = Optional.empty(iterator.element_spec)
            following = cond(stopped, lambda: nothing, iterator.get_next_as_optional)
        return following.has_value(), following


cursor_for.register(Iterator, StreamCursor)


def _as_numpy(leaf: Any) -> Any:
    if type(leaf) is EagerTensor:
        return leaf.__array__() if leaf._value.ndim else leaf.numpy()
    return leaf.numpy() if hasattr(leaf, "numpy") else leaf


class NumpyIterator(Trackable):
    """Gives a dataset's elements with read-only arrays in place of tensors."""

    def __init__(self, dataset: Any) -> None:
        self._iterator = iter(dataset)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        element = next(self._iterator)
        return nest.fill(element, map(_as_numpy, nest.flatten(element)))

    def next(self) -> Any:
        return self.__next__()

    def save(self) -> Any:
        """The state, for `restore`."""
        return self._iterator._serialize_to_tensors()[_STATE_KEY]

    def restore(self, state: Any) -> None:
        self._iterator._restore_from_tensors({_STATE_KEY: state})

    def _serialize_to_tensors(self) -> dict[str, Any]:
        return {_STATE_KEY: self.save()}

    def _restore_from_tensors(self, restored_tensors: Mapping[str, Any]) -> None:
        self.restore(restored_tensors[_STATE_KEY])

    def __repr__(self) -> str:
        return f"NumpyIterator(iterator={self._iterator!r})"
