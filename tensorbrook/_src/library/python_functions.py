"""Calling ordinary Python from a traced function."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorbrook._src.autodiff.backprop import Record, Tape, backpropagate, zeros_for
from tensorbrook._src.core import context, dtypes, errors, nest
from tensorbrook._src.core.api import api
from tensorbrook._src.core.composite import CompositeTensor, TensorSpec, TypeSpec
from tensorbrook._src.core.context import local
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Opaque
from tensorbrook._src.core.op import Attrs, Call, Op
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import EagerTensor, Tensor

Flat = Callable[[list[Tensor]], list[Tensor]]

_serial_numbers = itertools.count()
_ERROR_CLASSES: list[tuple[Any, Any]] = [
    (ValueError | TypeError, errors.InvalidArgumentError),
    (StopIteration, errors.OutOfRangeError),
    (MemoryError, errors.ResourceExhaustedError),
    (NotImplementedError, errors.UnimplementedError),
    (Exception, errors.UnknownError),
]


def call_python(
    op: Op, function: Flat, inputs: Sequence[Tensor], out_dtypes: Sequence[DType], **private: Any
) -> list[Tensor]:
    """Adds a node that calls `function` on eager tensors. Outside a graph, calls it at once."""
    if local.state.handler is None and not private:
        return function(list(inputs))
    token = f"pyfunc_{next(_serial_numbers)}"
    return op.many(inputs, token=token, Tout=tuple(out_dtypes), _function=function, **private)


def as_op_errors(function: Callable[[list[Any]], list[Any]]) -> Callable[[list[Any]], list[Any]]:
    """What a user's function raises becomes an OpError, with the original as its cause."""

    def guarded(inputs: list[Tensor]) -> list[Tensor]:
        try:
            return function(inputs)
        except Exception as error:
            kind = next(ours for theirs, ours in _ERROR_CLASSES if isinstance(error, theirs))
            raise kind(None, None, f"{type(error).__name__}: {error}") from error

    return guarded


class _Recording(Opaque):
    """The value of a variant that carries one run of a function to its gradient."""

    def __init__(self, inputs: list[Tensor], outputs: list[Tensor], records: list[Record]) -> None:
        self.inputs, self.outputs, self.records = inputs, outputs, records

    def zeros_like(self) -> _Recording:
        return self


def _call_under_tape(inputs: Sequence[Tensor], attrs: Attrs) -> list[Tensor]:
    """Calls the function under a tape of its own, so that the gradient need not call it again."""
    function = attrs["_function"]

    def record(tensors: list[Tensor]) -> list[Tensor]:
        tape = Tape()
        for tensor in tensors:
            tape.watch(tensor)
        with context.scoped(recorders=(tape,)):
            outputs = function(tensors)
        recording = _Recording(tensors, outputs, tape.take_records())
        return [*outputs, EagerTensor(recording, dtypes.variant)]

    out_dtypes = (*attrs["Tout"], dtypes.variant)
    return call_python(ops.EagerPyFunc, record, inputs, out_dtypes, _gradient=_gradient)[:-1]


def _gradient(call: Call, *grads: Any) -> list[Any]:
    seeded = [i for i, grad in enumerate(grads[:-1]) if grad is not None]
    wanted = [
        i for i, t in enumerate(call.inputs) if call.needs[i] and t.dtype is not dtypes.variant
    ]

    def backward(tensors: list[Any]) -> list[Tensor]:
        recording, inputs = tensors[0]._value, tensors[1 + len(seeded) :]
        # Any tape that is open wants a higher derivative, and so must know the forward run too.
        for recorder in local.state.recorders:
            for new, old in zip(inputs, recording.inputs, strict=True):
                recorder.record(ops.Identity, [new], [old], {"T": old.dtype})
            for record in recording.records:
                recorder.record(*record)
        targets = [recording.outputs[i] for i in seeded]
        sources = [recording.inputs[i] for i in wanted]
        found = backpropagate(
            list(recording.records), targets, tensors[1 : 1 + len(seeded)], sources
        )
        pairs = zip(found, sources, strict=True)
        return [zeros_for(source) if grad is None else convert(grad) for grad, source in pairs]

    likes = [call.inputs[i]._fact for i in wanted]
    contents = [fact.handle or fact for fact in likes]
    inputs = [call.outputs[-1], *(convert(grads[i]) for i in seeded), *call.inputs]
    found = call_python(ops.EagerPyFunc, backward, inputs, [each.dtype for each in contents])
    results: list[Any] = [None] * len(call.inputs)
    for position, grad, like in zip(wanted, found, contents, strict=True):
        grad.set_shape(like.shape)
        results[position] = grad
    return results


ops.EagerPyFunc.when_recorded = _call_under_tape


def _require_count(results: Sequence[Any], expected: int) -> None:
    if len(results) != expected:
        raise ValueError(f"The function returned {len(results)} values, but `Tout` has {expected}.")


def _as_spec(kind: Any) -> TypeSpec:
    return kind if isinstance(kind, TypeSpec) else TensorSpec(None, kind)


def _components(value: Any, spec: TypeSpec) -> list[Tensor]:
    if isinstance(spec, TensorSpec):
        value = convert(value, spec.dtype)
    if not isinstance(value, Tensor | CompositeTensor) or not spec.is_compatible_with(value):
        raise ValueError(f"The function returned {value!r}, which does not fit {spec}.")
    return nest.flatten(value, expand_composites=True)


def _decorator(
    call: Callable[..., Any], func: Any, inp: Any, Tout: Any, **options: Any
) -> Callable[..., Any] | None:
    """What `call` returns when it is used as a decorator; None when it is not."""
    if Tout is None:
        raise TypeError("`Tout` is required. As a decorator, write it by name: `Tout=tf.float32`.")
    if func is None:
        if inp is not None:
            raise TypeError("As a decorator this takes no `inp`; pass them to the function.")
        return functools.partial(call, Tout=Tout, **options)
    if not callable(func):
        raise ValueError(f"`func` must be callable, not {func!r}.")
    if inp is not None:
        return None
    return functools.wraps(func)(lambda *args: call(func, args, Tout, **options))


@api
def py_function(
    func: Any = None, inp: Any = None, Tout: Any = None, name: str | None = None
) -> Any:
    """Calls `func` eagerly on the tensors `inp`, also from a graph. It is differentiable.

    `Tout` is the dtype or spec of the result, or a list of them for a list of results.
    """
    if decorated := _decorator(py_function, func, inp, Tout):
        return decorated
    is_list = isinstance(Tout, list | tuple)
    specs = [_as_spec(kind) for kind in (Tout if is_list else [Tout])]
    arguments = [x if isinstance(x, CompositeTensor) else convert(x) for x in inp]
    argument_specs = [getattr(argument, "_type_spec", None) for argument in arguments]

    def run(tensors: list[Tensor]) -> list[Tensor]:
        result = func(*nest.fill(argument_specs, iter(tensors), expand_composites=True))
        if not specs:
            return []
        results = result if isinstance(result, list | tuple) else [result]
        if len(specs) == 1 and len(results) != 1:
            results = [result]
        _require_count(results, len(specs))
        return [t for pair in zip(results, specs, strict=True) for t in _components(*pair)]

    parts = nest.flatten(specs, expand_composites=True)
    inputs = nest.flatten(arguments, expand_composites=True)
    outputs = call_python(ops.EagerPyFunc, as_op_errors(run), inputs, [p.dtype for p in parts])
    for output, part in zip(outputs, parts, strict=True):
        output.set_shape(part.shape)
    results = nest.fill(specs, iter(outputs), expand_composites=True)
    return results if is_list else results[0]


@api
def numpy_function(
    func: Any = None,
    inp: Any = None,
    Tout: Any = None,
    stateful: bool = True,
    name: str | None = None,
) -> Any:
    """Calls `func` on NumPy copies of the tensors `inp`, also from a graph. It has no gradient.

    Unless it is `stateful`, a graph may skip or merge calls. Outside a graph `func` is simply
    called, and `Tout` is not consulted.
    """
    if decorated := _decorator(numpy_function, func, inp, Tout, stateful=stateful):
        return decorated
    inputs = [convert(x) for x in inp]
    if local.state.handler is None:
        returned = nest.flatten(func(*map(np.array, inputs)))
        results = [None if value is None else convert(value) for value in returned]
        return results[0] if len(results) == 1 else results
    is_list = isinstance(Tout, list | tuple)
    out_dtypes = [dtypes.as_dtype(kind) for kind in (Tout if is_list else [Tout])]

    def run(tensors: list[Tensor]) -> list[Tensor]:
        result = func(*(tensor.numpy() for tensor in tensors))
        values = result if isinstance(result, list | tuple) else [] if result is None else [result]
        _require_count(values, len(out_dtypes))
        outputs = [convert(v if isinstance(v, bytes) else np.asarray(v)) for v in values]
        for position, (output, dtype) in enumerate(zip(outputs, out_dtypes, strict=True)):
            if output.dtype is not dtype:
                raise ValueError(
                    f"Result {position} is {output.dtype.name}, but `Tout` says {dtype.name}."
                )
        return outputs

    op = ops.PyFunc if stateful else ops.PyFuncStateless
    outputs = call_python(op, as_op_errors(run), inputs, out_dtypes)
    return outputs if is_list else outputs[0]
