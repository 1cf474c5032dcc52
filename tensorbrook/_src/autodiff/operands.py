"""What a gradient can be taken for: tensors, variables, and the values of composite tensors."""

from __future__ import annotations

import enum
from collections.abc import Iterable
from typing import Any

from tensorbrook._src.autodiff.backprop import zeros_for
from tensorbrook._src.core import dispatch
from tensorbrook._src.core.composite import CompositeTensor
from tensorbrook._src.core.context import local
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.indexed_slices import IndexedSlices
from tensorbrook._src.core.tensor import Tensor


class UnconnectedGradients(enum.Enum):
    """What a gradient is when the target does not depend on the source."""

    NONE = "none"
    ZERO = "zero"


_NONE = UnconnectedGradients.NONE


def wants_zeros(unconnected_gradients: Any) -> bool:
    if type(unconnected_gradients) is not UnconnectedGradients:
        unconnected_gradients = UnconnectedGradients(unconnected_gradients)
    return unconnected_gradients is not _NONE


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
    return dispatch.substitute(tensor) if local.state.substitutes else tensor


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
    results = list(grads)
    for position, source in enumerate(sources):
        if zeros and results[position] is None:
            results[position] = zeros_for(source_tensor(source))
        if isinstance(source, CompositeTensor):
            results[position] = shaped_like(source, results[position])
    return results


def in_creation_order(variables: Iterable[Any]) -> list[Any]:
    """Sorts variables, and drops the stand-ins that functions made for those already seen."""
    distinct: dict[int, Any] = {}
    for variable in variables:
        distinct.setdefault(int(variable._unique_id.rpartition("_")[2]), variable)
    return [distinct[serial_number] for serial_number in sorted(distinct)]
