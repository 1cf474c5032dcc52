"""Functions whose gradient is given, and not derived from their ops."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook._src.autodiff import operands
from tensorbrook._src.autodiff.backprop import Tape, backpropagate, zeros_for
from tensorbrook._src.core import context, nest
from tensorbrook._src.core.composite import CompositeTensor
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.op import Attrs, Call, Op
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.graph.graph import current_graph

# From the gradients of flat results to those of the flat arguments and then the variables.
Backward = Callable[[list[Any]], Sequence[Any]]


class _VariableWatcher:
    """A recorder that notes only which trainable variables are read."""

    def __init__(self) -> None:
        self._seen: dict[int, Any] = {}

    def record(self, op: Op, inputs: Any, outputs: Any, attrs: Attrs) -> None:
        pass

    def tracks(self, tensor: Tensor) -> bool:
        return False

    def variable_accessed(self, variable: Any) -> None:
        if variable.trainable:
            self._seen[id(variable)] = variable

    def variables_besides(self, arguments: Sequence[Any]) -> list[Any]:
        passed = {id(each.handle) for each in arguments if operands.is_variable(each)}
        found = operands.in_creation_order(self._seen.values())
        return [variable for variable in found if id(variable.handle) not in passed]


def _converted(f: Callable[..., Any]) -> Any:
    """`f` under AutoGraph, if that is on for the graph being traced."""
    graph = current_graph()
    return f if graph is None else graph.convert_callable(f)


def _carrier(value: Any) -> Tensor | None:
    """The tensor that takes an argument's gradient. Python and NumPy values have none."""
    if operands.is_variable(value):
        convert(value)  # A read shows tapes the variable itself, and never a wrapper around it.
    elif not isinstance(operands.values_of(value), Tensor):
        return None
    return operands.source_tensor(value)


def _with_gradient(result: Any, inputs: Sequence[Any], backward: Backward) -> Any:
    """`result` again, as tensors whose gradient reaches `inputs` by `backward` and no other way."""
    leaves = nest.flatten(result)
    outputs = [operands.target_tensor(leaf) for leaf in leaves]
    carriers = [_carrier(value) for value in inputs]
    if not outputs:
        return result

    def gradient(call: Call, *grads: Any) -> list[Any]:
        upstream = []
        for leaf, output, grad in zip(leaves, call.outputs, grads, strict=False):
            dense = zeros_for(output) if grad is None else convert(grad)
            upstream.append(operands.shaped_like(leaf, dense))
        pairs = zip(backward(upstream), carriers, strict=True)
        downstream = [operands.as_gradient(grad, t) for grad, t in pairs if t is not None]
        return [None] * len(outputs) + downstream

    tensors = outputs + [tensor for tensor in carriers if tensor is not None]
    linked = ops.IdentityN.many(tensors, _gradient=gradient)
    return nest.fill(result, map(operands.shaped_like, leaves, linked))


def _takes_variables(function: Callable[..., Any]) -> bool:
    parameters = inspect.signature(function).parameters
    return "variables" in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


def _is_cast_on_reading(value: Any) -> bool:
    """Under mixed precision a Keras variable has no handle: it stands for a cast of its value."""
    return hasattr(value, "_should_act_as_resource_variable") and not operands.is_variable(value)


def _call_with_custom_gradient(
    f: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    if any(map(_is_cast_on_reading, nest.flatten(args))):
        args = nest.map_structure(lambda x: convert(x) if _is_cast_on_reading(x) else x, args)
    watcher = _VariableWatcher()
    with context.scoped(recorders=(*context.local.state.recorders, watcher)):
        returned = _converted(f)(*args, **kwargs)
    if not (isinstance(returned, tuple | list) and len(returned) == 2 and callable(returned[1])):
        raise TypeError("A function under custom_gradient must return `result, grad_fn`.")
    result, grad_fn = returned
    arguments = nest.flatten(args)
    variables = watcher.variables_besides(arguments + nest.flatten(kwargs))
    if variables and not _takes_variables(grad_fn):
        raise TypeError(
            f"This function reads the variables {[variable.name for variable in variables]}, so "
            "its grad_fn must take the keyword `variables`, and return their gradients too."
        )

    def backward(upstream: list[Any]) -> list[Any]:
        if variables:
            of_arguments, of_variables = grad_fn(*upstream, variables=list(variables))
        else:
            of_arguments, of_variables = grad_fn(*upstream), []
        of_arguments = nest.flatten(of_arguments) if arguments else []
        for kind, grads, wanted in [
            ("argument", of_arguments, arguments),
            ("variable", of_variables, variables),
        ]:
            if len(grads) != len(wanted):
                raise ValueError(
                    f"A custom gradient must give one value for each {kind}, {len(wanted)} in "
                    f"all, but gave {len(grads)}."
                )
        return [*of_arguments, *of_variables]

    return _with_gradient(result, arguments + variables, backward)


class _CustomGradient:
    """The decorated function. As a method, it asks no gradient for `self`."""

    def __init__(self, f: Callable[..., Any]) -> None:
        functools.update_wrapper(self, f, updated=())
        self._f: Any = f

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return _call_with_custom_gradient(self._f, args, kwargs)

    def __get__(self, instance: Any, owner: Any = None) -> _CustomGradient:
        return self if instance is None else _CustomGradient(self._f.__get__(instance, owner))


def custom_gradient(f: Callable[..., Any] | None = None) -> Any:
    """Decorates a function that returns `result, grad_fn`, so that it returns just the result.

    `grad_fn` takes a gradient for each tensor of the result, and returns one for each positional
    argument. If the function reads trainable variables, `grad_fn` gets them as `variables=` and
    returns the pair of the arguments' gradients and theirs.
    """
    return custom_gradient if f is None else _CustomGradient(f)


def _call_unrecorded(
    f: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Any, list[Any]]:
    """The result, and the variables read on the way that are not among `args`."""
    watcher = _VariableWatcher()
    with context.scoped(recorders=(watcher,)):
        result = f(*args, **kwargs)
    return result, watcher.variables_besides(nest.flatten(args))


def recompute_grad(f: Callable[..., Any]) -> Callable[..., Any]:
    """A version of `f` that keeps no intermediate values, and runs again to find its gradient."""

    @functools.wraps(f, updated=())
    def recomputing(*args: Any, **kwargs: Any) -> Any:
        function = _converted(f)
        result, variables = _call_unrecorded(function, args, kwargs)
        arguments = nest.flatten((args, kwargs))

        def backward(upstream: list[Any]) -> list[Any]:
            # Fresh tensors, since one tensor may be several of the arguments.
            fresh = list(map(_fresh_copy, arguments))
            carriers = _distinct([_carrier(value) for value in (*fresh, *variables)])
            watched = [tensor for tensor in carriers if tensor is not None]
            tape = Tape()
            for tensor in watched:
                tape.watch(tensor)
            with context.scoped(recorders=(tape, *context.local.state.recorders)):
                new_args, new_kwargs = nest.fill((args, kwargs), iter(fresh))
                outputs = nest.flatten(function(*new_args, **new_kwargs))
                targets = [operands.target_tensor(output) for output in outputs]
            seeds = [operands.values_of(grad) for grad in upstream]
            found = iter(backpropagate(tape.take_records(), targets, seeds, watched))
            return [None if tensor is None else next(found) for tensor in carriers]

        return _with_gradient(result, arguments + variables, backward)

    return recomputing


def _fresh_copy(value: Any) -> Any:
    if isinstance(value, Tensor | CompositeTensor):
        return nest.map_structure(ops.Identity, value, expand_composites=True)
    return value


def _distinct(tensors: list[Tensor | None]) -> list[Tensor | None]:
    """None in place of each repeat, so that no gradient is counted twice."""
    first = {id(tensor): position for position, tensor in reversed(list(enumerate(tensors)))}
    return [t if first[id(t)] == position else None for position, t in enumerate(tensors)]


def grad_pass_through(f: Callable[..., Any]) -> Callable[..., Any]:
    """A version of `f` that is differentiated as if it returned its arguments unchanged."""

    @functools.wraps(f, updated=())
    def passing(*args: Any, **kwargs: Any) -> Any:
        result, _ = _call_unrecorded(_converted(f), args, kwargs)
        arguments = nest.flatten(args)

        def backward(upstream: list[Any]) -> list[Any]:
            if len(upstream) != len(arguments):
                raise ValueError(
                    f"grad_pass_through needs as many results as arguments, but got "
                    f"{len(upstream)} and {len(arguments)}."
                )
            return upstream

        return _with_gradient(result, arguments, backward)

    return passing
