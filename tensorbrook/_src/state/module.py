"""tf.Module."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator
from typing import Any

from tensorbrook._src.core import nest
from tensorbrook._src.state.name_scope import name_scope
from tensorbrook._src.state.trackable import AutoTrackable
from tensorbrook._src.state.variable import Variable

Path = tuple[Any, ...]

_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])")


class Module(AutoTrackable):
    """A named holder of variables and other modules, which it finds among its attributes."""

    # Attributes that are not searched.
    _TF_MODULE_IGNORED_PROPERTIES = frozenset({"_self_awaited", "_self_dependencies"})

    def __init__(self, name: str | None = None) -> None:
        if name is None:
            name = _WORD_START.sub("_", type(self).__name__).lower()
        elif not (isinstance(name, str) and name.isascii() and name.isidentifier()):
            raise ValueError(f"A module's name must be a Python identifier, which {name!r} is not.")
        self._name = name
        with name_scope(name) as scope:
            self._name_scope = name_scope(scope)

    @property
    def name(self) -> str:
        return self._name

    @property
    def name_scope(self) -> name_scope:
        """The scope in which this module was made, with its own name added."""
        return self._name_scope

    @property
    def variables(self) -> tuple[Variable, ...]:
        """Its own variables in order of attribute name, and then those of its submodules."""
        return tuple(_variables(self))

    @property
    def trainable_variables(self) -> tuple[Variable, ...]:
        return tuple(variable for variable in _variables(self) if variable.trainable)

    @property
    def non_trainable_variables(self) -> tuple[Variable, ...]:
        return tuple(variable for variable in _variables(self) if not variable.trainable)

    @property
    def submodules(self) -> tuple[Module, ...]:
        """The modules that it holds, at any depth."""
        return tuple(self._flatten(predicate=lambda leaf: isinstance(leaf, Module)))

    @classmethod
    def with_name_scope(cls, method: Callable[..., Any]) -> Callable[..., Any]:
        """Decorates a method so that it runs in its module's name scope."""

        @functools.wraps(method)
        def scoped(self: Module, *args: Any, **kwargs: Any) -> Any:
            with self.name_scope:
                return method(self, *args, **kwargs)

        return scoped

    def _flatten(
        self,
        recursive: bool = True,
        predicate: Callable[[Any], bool] | None = None,
        attribute_traversal_key: Callable[[str], Any] | None = None,
        with_path: bool = False,
        expand_composites: bool = False,
    ) -> Iterator[Any]:
        """The leaves of its attributes that satisfy `predicate`.

        Each comes once; `with_path`, it comes as `(path, leaf)` for every path that leads to it.
        """
        seen = {id(self): self}

        def walk(module: Module, prefix: Path, ancestors: Path) -> Iterator[Any]:
            submodules = []
            attributes = vars(module)
            for name in sorted(attributes, key=attribute_traversal_key):
                if name in self._TF_MODULE_IGNORED_PROPERTIES:
                    continue
                for path, leaf in _leaves(attributes[name], (*prefix, name), expand_composites):
                    if not with_path and id(leaf) in seen:
                        continue
                    seen[id(leaf)] = leaf
                    if predicate is None or predicate(leaf):
                        yield (path, leaf) if with_path else leaf
                    if recursive and isinstance(leaf, Module) and id(module) not in ancestors:
                        submodules.append((path, leaf))
            for path, submodule in submodules:
                yield from walk(submodule, path, (*ancestors, id(module)))

        return walk(self, (), ())


def _variables(module: Module) -> Iterator[Variable]:
    return module._flatten(
        predicate=lambda leaf: isinstance(leaf, Variable), expand_composites=True
    )


def _leaves(value: Any, path: Path, expand_composites: bool) -> list[tuple[Path, Any]]:
    try:
        return nest.flatten_with_paths(value, expand_composites, path)
    except TypeError as error:
        raise ValueError(f"Cannot search the module's attribute {path[-1]!r}: {error}") from None
