"""The types of traced functions, and of what they accept."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.tracing.concrete import ConcreteFunction as ConcreteFunction
    from tensorbrook._src.tracing.function_type import FunctionType as FunctionType
    from tensorbrook._src.tracing.types import (
        Callable as Callable,
        PolymorphicFunction as PolymorphicFunction,
        SupportsTracingProtocol as SupportsTracingProtocol,
        TensorLike as TensorLike,
        TraceType as TraceType,
    )
    from tensorbrook.types.experimental import distributed as distributed

    GenericFunction = PolymorphicFunction

__getattr__, __dir__ = lazy_exports(__name__)
