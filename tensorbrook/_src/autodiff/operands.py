"""What a gradient can be taken for: tensors, variables, and the values of composite tensors."""

from __future__ import annotations

import enum
from collections.abc import Iterable
from typing import Any

from tensorbrook._src.autodiff.backprop import zeros_for
from tensorbrook._src.core import dispatch
from tensorbrook._src.core.composite import CompositeTensor
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.indexed_slices import IndexedSlices
from tensorbrook._src.core.tensor import Tensor


class UnconnectedGradients(enum.Enum):
    """What a gradient is when the target does not depend on the source."""

    NONE = "none"
    ZERO = "zero"


def wants_zeros(unconnected_gradients: Any) -> bool:
    return UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO


def is_variable(value: Any) -> bool:
    """True also for other libraries' wrappers around a variable."""
    return not isinstance(value, Tensor) and isinstance(getattr(value, "handle", None), Tensor)


def values_of(value: Any) -> Any:
    """The values of a sparse, ragged or sliced tensor. Anything else stays as it is."""
    while isinstance(value, CompositeTensor) and hasattr(value, "with_values"):
        value = value.values  # type: ignore[attr-defined]
    return value


def shaped_like(like: Any, values: Any) -> Any:
    """The inverse of `values_of`, for a gradient."""
    if values is None or not isinstance(like, CompositeTensor):
        return values
    composite: Any = like
    return composite.with_values(convert(shaped_like(composite.values, values)))


def source_tensor(value: Any) -> Tensor:
    """The tensor by which a tape knows a source."""
    tensor = getattr(value, "handle", None)
    if tensor is None:
        tensor = values_of(value)
    if not isinstance(tensor, Tensor):
        raise TypeError(f"Expected a tensor or a variable, but got {value!r}.")
    return dispatch.substitute(tensor)  # type: ignore[no-any-return]


def target_tensor(value: Any) -> Tensor:
    return dispatch.substitute(convert(values_of(value)))  # type: ignore[no-any-return]


def as_gradient(value: Any, like: Tensor) -> Any:
    """What a user gave as the gradient of `like`, as a tensor, IndexedSlices or None."""
    if value is None or isinstance(value, IndexedSlices):
        return value
    contents = like._fact.handle if like.dtype.is_opaque else None
    return convert(values_of(value), hint=(contents or like).dtype)


def finish_gradients(sources: Iterable[Any], grads: Iterable[Any], zeros: bool) -> list[Any]:
    """Gradients as users get them: of their sources' kinds, with zeros for None if asked."""
    results = []
    for source, grad in zip(sources, grads, strict=True):
        if grad is None and zeros:
            grad = zeros_for(source_tensor(source))
        results.append(shaped_like(source, grad))
    return results


def in_creation_order(variables: Iterable[Any]) -> list[Any]:
    """Sorts variables, and drops the stand-ins that functions made for those already seen."""
    distinct: dict[int, Any] = {}
    for variable in variables:
        distinct.setdefault(int(variable._unique_id.rpartition("_")[2]), variable)
    return [distinct[serial_number] for serial_number in sorted(distinct)]
