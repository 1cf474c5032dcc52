"""Options for new variables, and the scopes that intercept their creation."""

from __future__ import annotations

import contextlib
import enum
import functools
import inspect
import threading
from collections.abc import Callable, Iterator
from typing import Any

from tensorbrook._src.graph.default import dataflow_graph
from tensorbrook._src.services import Service


class VariableSynchronization(enum.Enum):
    """When the replicas of a distributed variable are brought together."""

    AUTO = 0
    NONE = 1
    ON_WRITE = 2
    ON_READ = 3


class VariableAggregation(enum.Enum):
    """How the replicas of a distributed variable are brought together."""

    NONE = 0
    SUM = 1
    MEAN = 2
    ONLY_FIRST_REPLICA = 3


class _Creators(threading.local):
    # Outermost first.
    stack: tuple[Callable[..., Any], ...] = ()


_creators = _Creators()
# What `tf.Variable(...)` calls while a TensorFlow 1 graph is being built.
_variable_in_graph: Service[Callable[..., Any]] = Service("variable_in_graph")


@contextlib.contextmanager
def variable_creator_scope(variable_creator: Callable[..., Any]) -> Iterator[None]:
    """Within the block, `tf.Variable(...)` calls `variable_creator(next_creator, **arguments)`."""
    before = _creators.stack
    _creators.stack = (*before, variable_creator)
    try:
        yield
    finally:
        _creators.stack = before


class Interceptable(type):
    """Sends calls of a class through the creator scopes; those of a subclass, if it asks."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        create: Callable[..., Any] = super().__call__
        is_base = not isinstance(cls.__base__, Interceptable)
        if is_base and dataflow_graph() is not None:
            create = _variable_in_graph()
        elif not (_creators.stack and (is_base or "_is_intercepted" in vars(cls))):
            return create(*args, **kwargs)
        # Creators may take keywords of their own, which they must not pass on.
        signature = inspect.signature(cls.__init__)  # type: ignore[misc]
        bound = signature.bind(
            None, *args, **{k: kwargs[k] for k in kwargs.keys() & signature.parameters}
        )
        bound.apply_defaults()
        del bound.arguments["self"]
        for creator in _creators.stack:
            create = functools.partial(creator, create)
        return create(**bound.arguments | kwargs)
