"""Functions that create their variables once, and reuse them in every later call."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any

from tensorbrook._src.compat.v1.collections import GraphKeys, get_collection_ref
from tensorbrook._src.compat.v1.variable_scope import VariableScope, using_store, variable_scope
from tensorbrook._src.compat.v1.variable_store import VariableStore
from tensorbrook._src.graph.default import dataflow_graph
from tensorbrook._src.state.trackable import Trackable


class Template(Trackable):
    """Calls `func` in a variable scope of its own."""

    def __init__(
        self, name: str, func: Callable[..., Any], unique_name: str | None, custom_getter: Any
    ) -> None:
        self.name, self.func = name, func
        self.variable_scope: VariableScope | None = None
        self._first_scope = variable_scope(unique_name, name, custom_getter=custom_getter)
        self._has_variables = False
        # Outside a graph, nothing else would keep its variables.
        self._store = VariableStore() if dataflow_graph() is None else None

    def _open_scope(self) -> None:
        with self._first_scope as self.variable_scope:
            pass

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        scope = self._first_scope
        if self.variable_scope is not None:
            scope = variable_scope(self.variable_scope, reuse=self._has_variables)
        trainable = get_collection_ref(GraphKeys.TRAINABLE_VARIABLES)
        count, is_first = len(trainable), not self._has_variables
        store = contextlib.nullcontext() if self._store is None else using_store(self._store)
        with store, scope as entered:
            self.variable_scope = self.variable_scope or entered
            result = self.func(*args, **kwargs)
        if not is_first and len(trainable) > count:
            raise ValueError(
                f"The template {self.name!r} created {trainable[count].name} after its first call. "
                "Use get_variable, not tf.Variable, for what it should share."
            )
        self._has_variables = True
        return result

    @property
    def variable_scope_name(self) -> str | None:
        """The prefix of its variables' names, with the final slash."""
        return None if self.variable_scope is None else self.variable_scope.name + "/"

    @property
    def global_variables(self) -> list[Any]:
        if self._store is not None:
            return [variable for _, variable in sorted(self._store.variables.items())]
        return [] if self.variable_scope is None else self.variable_scope.global_variables()

    @property
    def local_variables(self) -> list[Any]:
        return [] if self.variable_scope is None else self.variable_scope.local_variables()

    @property
    def variables(self) -> list[Any]:
        return self.global_variables + self.local_variables

    @property
    def trainable_variables(self) -> list[Any]:
        return [variable for variable in self.variables if variable.trainable]

    @property
    def non_trainable_variables(self) -> list[Any]:
        return [variable for variable in self.global_variables if not variable.trainable]

    weights, trainable_weights = variables, trainable_variables
    non_trainable_weights = non_trainable_variables

    def _trackable_children(self, save_type: Any = "checkpoint", **kwargs: Any) -> dict[str, Any]:
        prefix = self.variable_scope_name or ""
        return {each._shared_name.removeprefix(prefix): each for each in self.global_variables}


def make_template(
    name_: str,
    func_: Callable[..., Any],
    create_scope_now_: bool = False,
    unique_name_: str | None = None,
    custom_getter_: Any = None,
    **kwargs: Any,
) -> Template:
    """Wraps a function that calls `get_variable`, so that all its calls share those variables."""
    if name_ is None:
        raise ValueError("A template needs a name.")
    function = functools.partial(func_, **kwargs) if kwargs else func_
    template = Template(name_, function, unique_name_, custom_getter_)
    if create_scope_now_:
        template._open_scope()
    return template
