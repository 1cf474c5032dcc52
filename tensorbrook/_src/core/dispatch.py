"""The one point that every op passes: to a kernel, handler or placer, and then to the recorders."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tensorbrook._src.core import errors
from tensorbrook._src.core.context import Placer, local, quiet
from tensorbrook._src.core.conversion import convert, is_tensor_like
from tensorbrook._src.core.dtypes import DType, as_dtype
from tensorbrook._src.core.facts import Opaque
from tensorbrook._src.core.shapes import format_shape
from tensorbrook._src.core.signature import AttributeKindError
from tensorbrook._src.core.tensor import EagerTensor, Operand, Tensor

if TYPE_CHECKING:
    from tensorbrook._src.core.op import Attrs, Op

# What rules and NumPy raise for bad input, which users see as TensorFlow's classes.
KERNEL_ERRORS = (ValueError, TypeError, IndexError, MemoryError, OverflowError, errors.OpError)
_new = object.__new__
_ndarray = np.ndarray
_HELD_AS_IS = np.ndarray, Opaque


def call_first(op: Op, /, *args: Any, **attrs: Any) -> Tensor:
    """The first output of `call`. Most eager ops pass here, so it runs them without more calls."""
    state = local.state
    if state.handler is None and state.placer is None and op.is_plain:
        inputs, values = [], []
        for arg in args:
            if type(arg) is not EagerTensor:
                arg = arg.__tf_tensor__() if isinstance(arg, Operand) else None
                if type(arg) is not EagerTensor:
                    break
            inputs.append(arg)
            values.append(arg._value)
        else:
            try:
                kernel, resolved, dtypes = op.check(inputs, attrs)
                value = quiet().run(kernel, *values)
            except KERNEL_ERRORS as error:
                raise run_time_error(error, op, inputs, errors.user_location()) from error.__cause__
            if len(dtypes) > 1:
                outputs = list(map(EagerTensor, map(as_value, value, dtypes), dtypes))
                for recorder in state.recorders:
                    recorder.record(op, inputs, outputs, resolved)
                return outputs[0]
            result = _new(EagerTensor)
            result.dtype = dtypes[0]
            result._value = value if type(value) is _ndarray else as_value(value, dtypes[0])
            for recorder in state.recorders:
                recorder.record(op, inputs, (result,), resolved)
            return result
    return call(op, args, attrs)[0]


def call(op: Op, args: Sequence[Any], attrs: dict[str, Any]) -> list[Tensor]:
    """Applies an op to one argument per declared input, converting those that are not tensors."""
    for arg in args:
        if not isinstance(arg, Tensor):
            return apply(op, _convert_arguments(op, args, attrs), attrs)
    if op.signature.has_list_input:
        args = _convert_arguments(op, args, attrs)
    return apply(op, args, attrs)


def apply(op: Op, inputs: Sequence[Tensor], attrs: Attrs) -> list[Tensor]:
    """Applies an op to flat tensors. `attrs` must give the lengths of its list inputs."""
    state = local.state
    if state.substitutes:
        inputs = [substitute(tensor) for tensor in inputs]
    recorders = state.recorders
    if recorders and op.when_recorded and "_gradient" not in attrs and any(map(is_tracked, inputs)):
        return op.when_recorded(inputs, attrs)
    receiver = state.handler or state.placer
    if receiver is None:
        for tensor in inputs:
            if type(tensor) is not EagerTensor:
                receiver = _placer_of(tensor)
                break
    if receiver is None:
        outputs, attrs = run_kernel(op, inputs, attrs)
    else:
        outputs = receiver.execute(op, inputs, attrs)
        if recorders:
            attrs = op.signature.resolve([tensor.dtype for tensor in inputs], attrs)
    for recorder in recorders:
        recorder.record(op, inputs, outputs, attrs)
    return outputs


def is_tracked(tensor: Tensor) -> bool:
    return any(recorder.tracks(tensor) for recorder in local.state.recorders)


def substitute(tensor: Any) -> Any:
    for replacements in local.state.substitutes:
        tensor = replacements.get(id(tensor), tensor)
    return tensor


def _placer_of(tensor: Tensor) -> Placer:
    if not isinstance(tensor, EagerTensor):
        raise out_of_scope(tensor)
    return tensor._placer


def run_kernel(
    op: Op, inputs: Any, given: Attrs, location: errors.Location | None = None
) -> tuple[list[Tensor], Attrs]:
    """The results and the complete attributes. An error names `location`, or the caller's line."""
    values = [tensor._value for tensor in inputs]
    try:
        kernel, attrs, dtypes = op.check(inputs, given)
        result = quiet().run(kernel, *values)
    except KERNEL_ERRORS as error:
        location = location or errors.user_location()
        raise run_time_error(error, op, inputs, location) from error.__cause__
    if op.signature.has_one_output:
        if type(result) is not np.ndarray:
            result = as_value(result, dtypes[0])
        return [EagerTensor(result, dtypes[0])], attrs
    pairs = zip(result if dtypes else (), dtypes, strict=True)
    return [EagerTensor(as_value(value, dtype), dtype) for value, dtype in pairs], attrs


def as_value(result: Any, dtype: DType) -> Any:
    """A kernel's result as a tensor holds it. NumPy gives scalars where we keep 0-d arrays."""
    return result if isinstance(result, _HELD_AS_IS) else np.asarray(result, dtype.numpy)


def _convert_arguments(op: Op, args: Sequence[Any], attrs: dict[str, Any]) -> list[Tensor]:
    """Flat tensors for an op's arguments. Adds the lengths of list inputs to `attrs`."""
    signature = op.signature
    if len(args) != len(signature.inputs):
        raise TypeError(f"{op.name} takes {len(signature.inputs)} inputs, but got {len(args)}.")
    groups = [
        list(value) if arg.is_list else (value,)
        for arg, value in zip(signature.inputs, args, strict=True)
    ]
    # Python values take the dtype of a tensor that shares their type attribute.
    bound: dict[str | None, Any] = {}
    for arg, group in zip(signature.inputs, groups, strict=True):
        if arg.type_attr and arg.type_attr not in bound:
            for value in group:
                if is_tensor_like(value):
                    bound[arg.type_attr] = as_dtype(value.dtype)  # Keras's variables give a name.
                    break
    flat: list[Tensor] = []
    for arg, group in zip(signature.inputs, groups, strict=True):
        for value in group:
            if is_tensor_like(value):
                flat.append(convert(value))
            elif arg.type_attr and arg.type_attr not in bound:
                flat.append(_convert_unbound(value, signature.attrs[arg.type_attr]))
                bound[arg.type_attr] = flat[-1].dtype
            else:
                flat.append(convert(value, arg.dtype or bound.get(arg.type_attr)))
        if arg.number_attr and attrs.setdefault(arg.number_attr, len(group)) != len(group):
            raise ValueError(f"{op.name}: {arg.name!r} must hold {attrs[arg.number_attr]} tensors.")
        if arg.type_list_attr:
            attrs[arg.type_list_attr] = tuple(t.dtype for t in flat[len(flat) - len(group) :])
    return flat


def _convert_unbound(value: Any, attr: Any) -> Tensor:
    """Converts a value that no tensor gives a dtype to, preferring one that the op accepts."""
    tensor = convert(value)
    if attr.allowed is None or tensor.dtype in attr.allowed:
        return tensor
    if isinstance(attr.default, DType):
        return convert(value, hint=attr.default)
    if isinstance(value, np.ndarray):
        return tensor
    # An empty list is float32 only for want of a reason.
    return convert(value, hint=attr.allowed[0]) if 0 in (tensor._dims or ()) else tensor


def out_of_scope(tensor: Tensor) -> TypeError:
    return TypeError(
        f"{tensor!r} is out of scope and cannot be used here: it was made while tracing a "
        "function, and has no value outside it. Return it from that function instead."
    )


def describe_failure(
    error: BaseException, op: Op, inputs: Sequence[Tensor], location: errors.Location | None
) -> str:
    """An error's text, with the op, what it was given and the user's line."""
    given = ", ".join(f"{t.dtype.name}{format_shape(t._dims)}" for t in inputs[:8])
    where = f' at "{location[0]}", line {location[1]}' if location else ""
    return f"{error} [Op:{op.name}] on ({given}{', ...' * (len(inputs) > 8)}){where}"


def run_time_error(
    error: BaseException, op: Op, inputs: Sequence[Tensor], location: errors.Location | None
) -> BaseException:
    """The exception that users see for one that a rule or kernel raised."""
    if isinstance(error, errors.OpError):
        if error.op is None:  # Otherwise an op inside this one has described it already.
            error.message, error.op = describe_failure(error, op, inputs, location), op
        return error
    message = describe_failure(error, op, inputs, location)
    if isinstance(error, AttributeKindError):
        return TypeError(message)
    if isinstance(error, MemoryError):
        return errors.ResourceExhaustedError(None, op, f"Out of memory: {message}")
    return errors.InvalidArgumentError(None, op, message)
