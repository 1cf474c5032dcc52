"""Prefixes for the names of variables and graph nodes."""

from __future__ import annotations

import threading
from typing import Any

from tensorbrook._src.graph.graph import current_graph


class _EagerScopes(threading.local):
    scope = ""

    def __init__(self) -> None:
        # For each open `with` block: whose scope it set, and what that was before.
        self.entered: list[tuple[Any, str]] = []


_eager = _EagerScopes()


def current_scope() -> str:
    """The prefix for new names: empty, or ending in a slash. Each graph starts with its own."""
    return (current_graph() or _eager).scope


def get_current_name_scope() -> str:
    """The names of the enclosing `name_scope` blocks, joined by slashes."""
    return current_scope().rstrip("/")


class name_scope:
    """Within its `with` block, new names start with `name/`.

    A name that ends in a slash replaces the enclosing scopes, and an empty one clears them.
    """

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise ValueError(f"The name of a name_scope must be a string, not {name!r}.")
        self._name = name

    @property
    def name(self) -> str:
        return self._name

    def __enter__(self) -> str:
        graph = current_graph()
        owner = graph or _eager
        scope = self._name
        if scope and not scope.endswith("/"):
            scope = (graph.unique_name(scope) if graph else owner.scope + scope) + "/"
        _eager.entered.append((owner, owner.scope))
        owner.scope = scope
        return scope

    def __exit__(self, type_arg: Any, value_arg: Any, traceback_arg: Any) -> None:
        owner, before = _eager.entered.pop()
        owner.scope = before
