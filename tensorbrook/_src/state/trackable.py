"""Objects that know their saveable children by name."""

from __future__ import annotations

import collections
import enum
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from typing import Any, TypeVar, cast

from tensorbrook._src.core import nest

F = TypeVar("F", bound=Callable[..., Any])

# In place of a name: every child that is added from now on.
ANY_CHILD = object()


class SaveType(enum.StrEnum):
    """What an object is asked to list its children for."""

    CHECKPOINT = "checkpoint"
    SAVEDMODEL = "savedmodel"


class _Awaited(dict[Any, Callable[[Any], None]]):
    """By name, what restores each child that does not exist yet. A copy waits for nothing."""

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return _Awaited, ()


class Trackable:
    """An object that checkpoints and SavedModels can reach, and restore by its path.

    Subclasses need not call `__init__`: its own attributes, which all start with `_self_`, are
    made on first use.
    """

    # Whether assigning to an attribute of an AutoTrackable makes the value a child.
    _self_setattr_tracking = True

    def _dependencies(self) -> dict[str, Trackable]:
        return vars(self).setdefault("_self_dependencies", {})  # type: ignore[no-any-return]

    def _track_trackable(self, trackable: Any, name: str, overwrite: bool = False) -> Any:
        """Makes `trackable` the child called `name`, and returns it."""
        if not isinstance(trackable, Trackable):
            raise TypeError(f"Only a Trackable can be tracked, not {type(trackable).__name__}.")
        dependencies = self._dependencies()
        if not overwrite and dependencies.get(name, trackable) is not trackable:
            raise ValueError(f"Another object is tracked as {name!r}; pass overwrite=True.")
        dependencies[name] = trackable
        self._child_added(name, trackable)
        return trackable

    def _await_child(self, name: Any, restore: Callable[[Any], None]) -> None:
        """Has `restore` called with the next child called `name`, in place of any earlier call."""
        vars(self).setdefault("_self_awaited", _Awaited())[name] = restore

    def _child_added(self, name: Any, value: Any) -> None:
        awaited = vars(self).get("_self_awaited")
        if awaited and (child := as_child(value)) is not None:
            restore = awaited.pop(name, None) or awaited.get(ANY_CHILD)
            if restore is not None:
                restore(child)

    def _slot_added(self, variable: Any, slot_name: str, slot: Any) -> None:
        """An optimizer calls this with each slot that it makes, which may have a saved value."""
        self._child_added((id(variable), slot_name), slot)

    def _delete_tracking(self, name: str) -> None:
        vars(self).get("_self_dependencies", {}).pop(name, None)

    def _lookup_dependency(self, name: str) -> Trackable | None:
        return self._trackable_children().get(name)

    def _trackable_children(self, save_type: Any = "checkpoint", **kwargs: Any) -> dict[str, Any]:
        """The objects that are saved under this one, by name."""
        return dict(vars(self).get("_self_dependencies", ()))

    def _serialize_to_tensors(self) -> dict[str, Any]:
        """The tensors that hold this object's own state, by name."""
        raise NotImplementedError(f"{type(self).__name__} has no tensors of its own to save.")

    def _restore_from_tensors(self, restored_tensors: Mapping[str, Any]) -> Any:
        """Takes back the state that `_serialize_to_tensors` gave."""
        raise NotImplementedError(f"{type(self).__name__} has no tensors of its own to restore.")

    # The rest is how Keras 2 tracks its weights.

    _object_identifier = "_generic_user_object"
    _self_unconditional_dependency_names = property(_dependencies)
    _maybe_initialize_trackable = _dependencies

    @property
    def _setattr_tracking(self) -> bool:
        return self._self_setattr_tracking

    @_setattr_tracking.setter
    def _setattr_tracking(self, value: bool) -> None:
        vars(self)["_self_setattr_tracking"] = value

    def _handle_deferred_dependencies(self, name: str, trackable: Any) -> None:
        self._child_added(name, trackable)

    def _add_variable_with_custom_getter(
        self, name: str, *, getter: Callable[..., Any], overwrite: bool = False, **options: Any
    ) -> Any:
        variable = getter(name=name, **options)
        if isinstance(variable, Trackable):
            self._track_trackable(variable, name, overwrite)
        return variable

    def __dir__(self) -> list[str]:
        """Keras 2 saves what it finds here, and must not find each child twice."""
        return [name for name in super().__dir__() if name != "_self_dependencies"]


class AutoTrackable(Trackable):
    """Tracks whatever is assigned to its attributes, also inside lists, tuples and dicts."""

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(value, NoDependency):
            value, child = value.value, None
        elif self._self_setattr_tracking:
            value = wrap(value)
            child = as_child(value)
        else:
            super().__setattr__(name, value)
            return
        super().__setattr__(name, value)
        if child is None:
            self._delete_tracking(name)
        else:
            self._track_trackable(child, name, overwrite=True)

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        self._delete_tracking(name)


class NoDependency:
    """Marks a value that is to be assigned to an attribute as it is, and not tracked."""

    def __init__(self, value: Any) -> None:
        self.value = value


def no_automatic_dependency_tracking(method: F) -> F:
    """Decorates a method whose assignments to attributes of `self` are not to be tracked."""

    @functools.wraps(method)
    def untracked(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = getattr(self, "_self_setattr_tracking", True)
        object.__setattr__(self, "_self_setattr_tracking", False)
        try:
            return method(self, *args, **kwargs)
        finally:
            object.__setattr__(self, "_self_setattr_tracking", before)

    return cast(F, untracked)


def wrap(value: Any) -> Any:
    """`value` with wrappers in place of its lists and dicts. A tuple keeps its class."""
    if isinstance(value, Trackable):
        return value
    if isinstance(value, list):
        return ListWrapper(value)
    if type(value) in (dict, collections.OrderedDict):
        return _DictWrapper(value)
    if type(value) is tuple or (isinstance(value, tuple) and hasattr(value, "_make")):
        items = [wrap(item) for item in value]
        if any(new is not old for new, old in zip(items, value, strict=True)):
            return getattr(value, "_make", tuple)(items)
    return value


def as_child(value: Any) -> Trackable | None:
    if isinstance(value, Trackable):
        return value
    if isinstance(value, tuple) and (view := _TupleWrapper(value))._trackable_children():
        return view
    return None


def as_children(named: Iterable[tuple[Any, Any]]) -> dict[Any, Trackable]:
    """Those of the named values that can be saved, with wrappers for lists, dicts and tuples."""
    return {name: child for name, item in named if (child := as_child(wrap(item))) is not None}


def _gathered(name: str, trainable: bool | None = None) -> property:
    def gather(self: TrackableDataStructure) -> list[Any]:
        is_variable = "_should_act_as_resource_variable"
        own = [v for v in self._values if hasattr(v, is_variable)]
        held = [v for item in self._values for v in getattr(item, name, ())]
        return held + [v for v in own if trainable in (None, v.trainable)]

    return property(gather)


class TrackableDataStructure(Trackable):
    """A container that tracks its items. Keras 2 finds layers through it."""

    @property
    def _values(self) -> list[Any]:
        return [leaf for leaf in nest.flatten(self) if isinstance(leaf, Trackable)]

    weights = variables = _gathered("variables")
    trainable_weights = trainable_variables = _gathered("trainable_variables", True)
    non_trainable_weights = non_trainable_variables = _gathered("non_trainable_variables", False)


class ListWrapper(collections.UserList[Any], list[Any], TrackableDataStructure):
    """A list whose items are children, named by position.

    It keeps them in the list that it was given, so that other references to that list stay valid.
    """

    def __init__(self, values: Iterable[Any] = ()) -> None:
        self.data = values if isinstance(values, list) else list(values)
        for index, item in enumerate(self.data):
            if (wrapped := wrap(item)) is not item:
                self.data[index] = wrapped

    def __getitem__(self, index: Any) -> Any:
        return self.data[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.data)

    def __setitem__(self, index: Any, item: Any) -> None:
        self.data[index] = list(map(wrap, item)) if isinstance(index, slice) else wrap(item)
        self._items_added(0)

    def append(self, item: Any) -> None:
        self.extend([item])

    def insert(self, index: Any, item: Any) -> None:
        self.data.insert(index, wrap(item))
        self._items_added(0)

    def extend(self, other: Iterable[Any]) -> None:
        start = len(self.data)
        self.data.extend(list(map(wrap, other)))
        self._items_added(start)

    def _items_added(self, start: int) -> None:
        if vars(self).get("_self_awaited"):
            for index, item in enumerate(self.data[start:], start):
                self._child_added(str(index), item)

    def __iadd__(self, other: Iterable[Any]) -> ListWrapper:
        self.extend(other)
        return self

    def __ne__(self, other: object) -> bool:
        return not self == other

    def copy(self) -> ListWrapper:
        return ListWrapper(self.data.copy())

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return ListWrapper, (), {"data": self.data}

    def __repr__(self) -> str:
        return f"ListWrapper({self.data!r})"

    def _trackable_children(self, save_type: Any = "checkpoint", **kwargs: Any) -> dict[str, Any]:
        return as_children((str(index), item) for index, item in enumerate(self.data))


class _DictWrapper(MutableMapping[Any, Any], TrackableDataStructure):
    """A view of a dict whose values are children, named by key. `isinstance` takes it for one."""

    def __init__(self, value: Any = None) -> None:
        self._storage: dict[Any, Any] = {} if value is None else value
        for key, item in list(self._storage.items()):
            if (wrapped := wrap(item)) is not item:
                self._storage[key] = wrapped

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._storage)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._storage, name)

    def __getitem__(self, key: Any) -> Any:
        return self._storage[key]

    def __setitem__(self, key: Any, item: Any) -> None:
        self._storage[key] = wrap(item)
        self._child_added(key, self._storage[key])

    def __delitem__(self, key: Any) -> None:
        del self._storage[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._storage)

    def __reversed__(self) -> Iterator[Any]:
        yield from reversed(self._storage)

    def __len__(self) -> int:
        return len(self._storage)

    def __or__(self, other: Any) -> Any:
        return self._storage | dict(other)

    def __ror__(self, other: Any) -> Any:
        return other | self._storage

    def __ior__(self, other: Any) -> _DictWrapper:
        self.update(other)
        return self

    def setdefault(self, key: Any, default: Any = None) -> Any:
        if key not in self._storage:
            self[key] = default
        return self._storage[key]

    def popitem(self, *args: Any, **kwargs: Any) -> Any:
        return self._storage.popitem(*args, **kwargs)

    def __copy__(self) -> _DictWrapper:
        return _DictWrapper(self._storage.copy())

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return _DictWrapper, (), {"_storage": self._storage}

    def __repr__(self) -> str:
        return f"DictWrapper({self._storage!r})"

    def _trackable_children(self, save_type: Any = "checkpoint", **kwargs: Any) -> dict[str, Any]:
        children = as_children(self._storage.items())
        for key in children:
            if not isinstance(key, str):
                raise ValueError(f"A dict's key {key!r} cannot name a saved object; use a string.")
        return children


class _TupleWrapper(Trackable):
    """Stands for a tuple among its owner's children. The attribute itself remains the tuple."""

    def __init__(self, values: tuple[Any, ...]) -> None:
        self._values = values

    def _trackable_children(self, save_type: Any = "checkpoint", **kwargs: Any) -> dict[str, Any]:
        # The items of a namedtuple go by both name and position, so that a tuple can restore it.
        by_name = zip(getattr(self._values, "_fields", ()), self._values, strict=False)
        return as_children([*by_name, *((str(i), item) for i, item in enumerate(self._values))])
