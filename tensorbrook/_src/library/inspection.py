"""Questions about values that may be tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensorbrook._src.core import shapes
from tensorbrook._src.core.composite import CompositeTensor
from tensorbrook._src.core.tensor import EagerTensor, Operand, Tensor


def is_tensor(x: Any) -> bool:
    """Whether `x` is a tensor, a variable, or a sparse, ragged or sliced tensor."""
    if isinstance(x, Operand):
        return True
    if isinstance(x, CompositeTensor):
        return hasattr(x, "values")
    # Being convertible is not enough: Keras's symbolic tensors have a `__tf_tensor__` that raises.
    return bool(getattr(x, "is_tensor_like", False))


def is_symbolic_tensor(tensor: Any) -> bool:
    """Whether `tensor` belongs to a graph, and so has no value yet."""
    return isinstance(tensor, Tensor) and not isinstance(tensor, EagerTensor)


def get_static_value(tensor: Any, partial: bool = False) -> Any:
    """A tensor's value if it is known without running a graph, else None.

    With `partial`, an integer tensor of which some elements are known has None for the others.
    Anything that is not a tensor is returned as it is.
    """
    if not isinstance(tensor, Tensor):
        return None if is_tensor(tensor) else tensor
    if isinstance(tensor, EagerTensor) and not tensor.dtype.is_opaque and not tensor._is_late_bound:
        return tensor.numpy()
    fact = tensor._fact
    if fact.value is not None:
        return EagerTensor(fact.value, tensor.dtype).numpy()
    is_partly_known = any(item is not None for item in fact.partial or ())
    if partial and is_partly_known and shapes.is_static(fact.shape):
        return np.array(fact.partial, object).reshape(fact.shape)
    return None
