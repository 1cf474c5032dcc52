"""Plans: what a dataset's variant tensor holds, and how a graph makes one as it runs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from tensorbrook._src.core import context, dispatch, dtypes, errors
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Opaque
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.tensor import EagerTensor, Tensor
from tensorbrook._src.data.functions import BoundFunction, TracedFunction

if TYPE_CHECKING:
    from tensorbrook._src.data.cursors import Cursor

AUTOTUNE = -1
INFINITE = INFINITE_CARDINALITY = -1
UNKNOWN = UNKNOWN_CARDINALITY = -2


class Plan(Opaque):
    """A kind of cursor with its arguments, among which are the plans of its inputs."""

    __slots__ = ("arguments", "calls_python", "cardinality", "kind")

    def __init__(
        self, kind: type[Cursor], arguments: tuple[Any, ...], cardinality: int = UNKNOWN
    ) -> None:
        self.kind = kind
        self.arguments = arguments
        self.cardinality = cardinality
        # Python code may wait, or watch what runs beside it, so its threads are never put off.
        self.calls_python: bool = any(
            getattr(part, "calls_python", False) for part in _flattened(arguments)
        )

    def open(self) -> Cursor:
        return self.kind(*self.arguments)

    def parts(self) -> Iterator[Any]:
        """Itself, and the arguments of all the plans that it is made of, in a fixed order."""
        waiting, seen = [self], set()
        while waiting:
            part = waiting.pop()
            if isinstance(part, Plan):
                if id(part) in seen:
                    continue
                seen.add(id(part))
                waiting += _flattened(part.arguments)
            elif isinstance(part, BoundFunction):
                waiting += part.captured
            yield part


def _flattened(arguments: Any) -> Iterator[Any]:
    for argument in arguments:
        if type(argument) in (list, tuple):
            yield from _flattened(argument)
        else:
            yield argument


def as_plan(value: Any) -> Plan:
    if not isinstance(value, Plan):
        raise errors.invalid_argument(
            f"Expected a dataset, but the variant holds a {type(value).__name__}"
        )
    return value


def require_positive(value: int, name: str, *, or_autotune: bool = False) -> None:
    if value <= 0 and not (or_autotune and value == AUTOTUNE):
        allowed = "greater than zero" + " or AUTOTUNE" * or_autotune
        raise errors.invalid_argument(f"`{name}` must be {allowed}, but is {value}.")


class Scalar(NamedTuple):
    """An argument that a plan gets as a Python value."""

    tensor: Tensor
    name: str

    def item(self, value: Any) -> Any:
        if value.shape:
            raise errors.invalid_argument(
                f"`{self.name}` must be a scalar, but has shape {list(value.shape)}."
            )
        return value.item()


def scalar(value: Any, dtype: DType, name: str) -> Scalar:
    return Scalar(convert(value, dtype), name)


def integer(value: Any, name: str) -> Scalar:
    return scalar(value, dtypes.int64, name)


def flag(value: Any, name: str) -> Scalar:
    return scalar(value if isinstance(value, Tensor) else bool(value), dtypes.bool, name)


# Gives an argument as a plan gets it, from the values of the tensors in all arguments.
_Resolver = Callable[[Iterator[Any]], Any]


def _resolver(argument: Any, tensors: list[Tensor], functions: list[TracedFunction]) -> _Resolver:
    """Also appends the argument's tensors and functions to the lists."""
    if isinstance(argument, Scalar):
        tensors.append(argument.tensor)
        return lambda values: argument.item(next(values))
    if isinstance(argument, TracedFunction):
        tensors += argument.captures
        functions.append(argument)
        return argument.bind
    if type(argument) in (list, tuple):
        parts = [_resolver(part, tensors, functions) for part in argument]
        return lambda values: [part(values) for part in parts]
    argument = getattr(argument, "_variant_tensor", argument)
    if isinstance(argument, Tensor):
        tensors.append(argument)
        return next
    return lambda values: argument


def plan_tensor(kind: type[Cursor], *arguments: Any) -> Tensor:
    """The variant that holds `kind.plan` of the arguments, made now or when its graph runs.

    Among them, and inside lists, a tensor becomes its value, a `Scalar` a Python value, a dataset
    its plan and a `TracedFunction` a `BoundFunction`. All else is passed as it is.
    """
    tensors: list[Any] = []
    functions: list[TracedFunction] = []
    resolve = _resolver(arguments, tensors, functions)

    def build(values: list[Any]) -> Plan:
        return kind.plan(*resolve(iter(values)))

    if context.local.state.handler is not None:
        for function in functions:
            function.announce_variables()
        return ops._MakeDataset(tensors, _build=build, _kind=kind, _functions=tuple(functions))
    for tensor in tensors:
        if not isinstance(tensor, EagerTensor):
            raise dispatch.out_of_scope(tensor)
    return EagerTensor(build([tensor._value for tensor in tensors]), dtypes.variant)
