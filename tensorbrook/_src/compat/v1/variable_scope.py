"""Variables that are found by name: `get_variable`, and the scopes that prefix those names."""

from __future__ import annotations

import collections as containers
import contextlib
import copy
import enum
import functools
import itertools
import threading
from collections.abc import Callable, Iterator
from typing import Any

from tensorbrook._src.compat.v1.collections import GraphKeys, collecting_graph, get_collection
from tensorbrook._src.compat.v1.variable_store import VariableStore
from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.graph.graph import current_graph
from tensorbrook._src.state import name_scope as name_scopes
from tensorbrook._src.state.creation import VariableAggregation, VariableSynchronization

_STORE_KEY, _SCOPES_KEY = ("variable store",), ("variable scopes",)
_INHERITED = (
    "initializer",
    "regularizer",
    "caching_device",
    "partitioner",
    "dtype",
    "use_resource",
    "constraint",
)


class _ReuseMode(enum.Enum):
    AUTO_REUSE = 1


AUTO_REUSE = _ReuseMode.AUTO_REUSE


def no_regularizer(_: Any) -> None:
    """Keeps a variable from getting the regularizer of its scope."""


class VariableScope:
    """A prefix for names, and the defaults of `get_variable`."""

    def __init__(
        self,
        reuse: Any,
        name: str = "",
        initializer: Any = None,
        regularizer: Any = None,
        caching_device: Any = None,
        partitioner: Any = None,
        custom_getter: Any = None,
        name_scope: str = "",
        dtype: Any = dtypes.float32,
        use_resource: bool | None = None,
        constraint: Any = None,
    ) -> None:
        self.reuse, self.name, self.original_name_scope = reuse, name, name_scope
        self.initializer, self.regularizer, self.constraint = initializer, regularizer, constraint
        self.caching_device, self.partitioner = caching_device, partitioner
        self.custom_getter, self.dtype, self.use_resource = custom_getter, dtype, use_resource

    def reuse_variables(self) -> None:
        """Makes `get_variable` find existing variables, for the rest of this scope."""
        self.reuse = True

    def set_initializer(self, initializer: Any) -> None:
        self.initializer = initializer

    def set_regularizer(self, regularizer: Any) -> None:
        self.regularizer = regularizer

    def set_caching_device(self, caching_device: Any) -> None:
        self.caching_device = caching_device

    def set_partitioner(self, partitioner: Any) -> None:
        self.partitioner = partitioner

    def set_custom_getter(self, custom_getter: Any) -> None:
        self.custom_getter = custom_getter

    def set_dtype(self, dtype: Any) -> None:
        self.dtype = dtype

    def set_use_resource(self, use_resource: bool | None) -> None:
        self.use_resource = use_resource

    def get_collection(self, name: str) -> list[Any]:
        """The items of a collection whose names are within this scope."""
        return get_collection(name, self.name + "/")

    def global_variables(self) -> list[Any]:
        return self.get_collection(GraphKeys.GLOBAL_VARIABLES)

    def local_variables(self) -> list[Any]:
        return self.get_collection(GraphKeys.LOCAL_VARIABLES)

    def trainable_variables(self) -> list[Any]:
        return self.get_collection(GraphKeys.TRAINABLE_VARIABLES)

    def _full_name(self, name: str) -> str:
        return f"{self.name}/{name}" if self.name else name


class _Scopes(threading.local):
    def __init__(self) -> None:
        self.current = VariableScope(False)
        # How often each scope was opened, to make default names unique.
        self.opened = containers.Counter[str]()
        # In place of the graph's.
        self.store: VariableStore | None = None


def _held_by_graph(key: Any, make: Callable[[], Any]) -> Any:
    held = collecting_graph().get_collection_ref(key)
    held[:] = held or [make()]
    return held[0]


def _scopes() -> _Scopes:
    return _held_by_graph(_SCOPES_KEY, _Scopes)  # type: ignore[no-any-return]


@contextlib.contextmanager
def using_store(store: VariableStore) -> Iterator[None]:
    """Makes `get_variable` keep its variables in `store`, even when executing eagerly."""
    scopes = _scopes()
    before, scopes.store = scopes.store, store
    try:
        yield
    finally:
        scopes.store = before


def current_store() -> VariableStore:
    return _scopes().store or _held_by_graph(_STORE_KEY, VariableStore)


def get_variable_scope() -> VariableScope:
    """The innermost variable scope."""
    return _scopes().current


def get_variable(
    name: str,
    shape: Any = None,
    dtype: Any = None,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool | None = None,
    collections: Any = None,
    caching_device: Any = None,
    partitioner: Any = None,
    validate_shape: bool = True,
    use_resource: bool | None = None,
    custom_getter: Any = None,
    constraint: Any = None,
    synchronization: Any = VariableSynchronization.AUTO,
    aggregation: Any = VariableAggregation.NONE,
) -> Any:
    """A new variable of this name within the current scope, or the old one if the scope reuses."""
    options = dict(locals())
    scopes = _scopes()
    scope, store = scopes.current, scopes.store
    if dtype is not None and initializer is not None and not callable(initializer):
        options["initializer"] = convert(initializer, dtypes.as_dtype(dtype))
    options |= {key: getattr(scope, key) for key in _INHERITED if options[key] is None}
    options |= {"name": scope._full_name(name), "reuse": scope.reuse}
    if store is None and current_graph() is None:  # Nothing holds on to an eager variable.
        store, options["reuse"] = VariableStore(), False
    store = store or current_store()
    getter = options.pop("custom_getter") or scope.custom_getter
    with name_scopes.name_scope(""):
        if getter is None:
            return store.get(**options)
        if constraint is None and scope.constraint is None:
            del options["constraint"]  # Older getters do not take it.
        return getter(getter=store.get, **options)


def get_local_variable(
    name: str,
    shape: Any = None,
    dtype: Any = None,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = False,
    collections: Any = None,
    caching_device: Any = None,
    partitioner: Any = None,
    validate_shape: bool = True,
    use_resource: bool | None = None,
    custom_getter: Any = None,
    constraint: Any = None,
    synchronization: Any = VariableSynchronization.AUTO,
    aggregation: Any = VariableAggregation.NONE,
) -> Any:
    """`get_variable` for a variable that is neither trained nor saved."""
    trainable, collections = False, [*(collections or ()), GraphKeys.LOCAL_VARIABLES]
    return get_variable(**locals())


def _chained(inner: Any, outer: Any) -> Any:
    """A custom getter whose own getter is that of the enclosing scope."""
    if inner is None or outer is None:
        return inner or outer
    return lambda getter, *args, **kwargs: inner(functools.partial(outer, getter), *args, **kwargs)


class variable_scope:
    """Within its `with` block, `get_variable` prefixes names and takes these defaults.

    A VariableScope is entered again as it was. With no name, `default_name` is made unique.
    """

    def __init__(
        self,
        name_or_scope: Any,
        default_name: str | None = None,
        values: Any = None,
        initializer: Any = None,
        regularizer: Any = None,
        caching_device: Any = None,
        partitioner: Any = None,
        custom_getter: Any = None,
        reuse: Any = None,
        dtype: Any = None,
        use_resource: bool | None = None,
        constraint: Any = None,
        auxiliary_name_scope: bool = True,
    ) -> None:
        given = locals()
        if name_or_scope is None and default_name is None:
            raise TypeError("Either `name_or_scope` or `default_name` must be given.")
        if not isinstance(name_or_scope, str | VariableScope | None):
            raise TypeError(f"Expected a name or a VariableScope, but got {name_or_scope!r}.")
        if reuse is not AUTO_REUSE and not isinstance(reuse, bool | None):
            raise ValueError(f"`reuse` must be True, False, None or AUTO_REUSE, not {reuse!r}.")
        if name_or_scope is None and reuse:
            raise ValueError("Reusing variables needs the name of their scope.")
        self._target, self._default_name = name_or_scope, default_name
        self._options = {key: given[key] for key in _INHERITED if given[key] is not None}
        self._reuse, self._custom_getter = reuse, custom_getter
        self._names_ops = auxiliary_name_scope
        self._entered: list[contextlib.ExitStack] = []

    def _new_scope(self, scopes: _Scopes) -> tuple[VariableScope, str]:
        """The scope to enter, and the name under which its ops go."""
        name = self._target
        if name is None:
            numbered = (f"{self._default_name}_{number}" for number in itertools.count(1))
            candidates = itertools.chain([str(self._default_name)], numbered)
            name = next(c for c in candidates if not scopes.opened[scopes.current._full_name(c)])
        if isinstance(name, VariableScope):
            scope, name = copy.copy(name), name.name.rpartition("/")[2]
        else:
            scope = copy.copy(scopes.current)
            scope.name = scope._full_name(name)
        vars(scope).update(self._options)
        scope.reuse = self._reuse or scope.reuse
        scope.custom_getter = _chained(self._custom_getter, scope.custom_getter)
        return scope, name

    @contextlib.contextmanager
    def _opened(self) -> Iterator[VariableScope]:
        scopes = _scopes()
        outer, is_jump = scopes.current, isinstance(self._target, VariableScope)
        scope, name = self._new_scope(scopes)
        opened_before = scopes.opened.copy() if is_jump else None
        names_ops = self._names_ops and name
        with name_scopes.name_scope(name if names_ops else name_scopes.current_scope()) as prefix:
            if not is_jump:
                scope.original_name_scope = prefix
            scopes.opened[scope.name] += 1
            scopes.current = scope
            try:
                yield scope
            finally:
                scopes.current = outer
                if opened_before is not None:
                    scopes.opened = opened_before
                else:  # When it is opened again, its inner scopes get the same default names.
                    for inner in [key for key in scopes.opened if key.startswith(scope.name + "/")]:
                        del scopes.opened[inner]

    def __enter__(self) -> VariableScope:
        self._entered.append(stack := contextlib.ExitStack())
        return stack.enter_context(self._opened())

    def __exit__(self, type_arg: Any, value_arg: Any, traceback_arg: Any) -> None:
        self._entered.pop().close()


class name_scope(name_scopes.name_scope):
    """Within its `with` block, the names of new ops start with `name`, or else `default_name`."""

    def __init__(
        self, name: str | None, default_name: str | None = None, values: Any = None
    ) -> None:
        if not isinstance(default_name, str | None):
            raise TypeError(f"`default_name` must be a string. Is {default_name!r} `values`?")
        if name is None and default_name is None and values is not None:
            raise ValueError("Either `name` or `default_name` must be given.")
        super().__init__((default_name or "") if name is None else name)


def variable_op_scope(
    values: Any,
    name_or_scope: Any,
    default_name: str | None = None,
    initializer: Any = None,
    regularizer: Any = None,
    caching_device: Any = None,
    partitioner: Any = None,
    custom_getter: Any = None,
    reuse: Any = None,
    dtype: Any = None,
    use_resource: bool | None = None,
    constraint: Any = None,
) -> variable_scope:
    """An older spelling of `variable_scope`."""
    return variable_scope(**locals())


def op_scope(values: Any, name: str | None, default_name: str | None = None) -> name_scope:
    """An older spelling of `name_scope`."""
    return name_scope(name, default_name, values)
