"""Loaded functions. Nothing about one is decoded or converted until it is first used."""

from __future__ import annotations

import contextlib
import functools
import inspect
import keyword
import re
import threading
from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter
from typing import Any

import numpy as np

from tensorbrook._src.core import context, nest
from tensorbrook._src.core.composite import CompositeTensor, TensorSpec, TypeSpec
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.formats.protos import structures
from tensorbrook._src.runtime.graph_function import GraphFunction
from tensorbrook._src.state.variable import Variable, VariableSpec
from tensorbrook._src.tracing import arguments
from tensorbrook._src.tracing.concrete import ConcreteFunction
from tensorbrook._src.tracing.function import Function

# Positional and keyword arguments, with specs in place of tensors.
Inputs = tuple[tuple[Any, ...], dict[str, Any]]

_PREPARING = threading.RLock()


class _Deferred:
    """Runs `_prepare` when an attribute that it sets is first asked for."""

    _is_started = False

    def _prepare(self) -> None:
        raise NotImplementedError

    def __getattr__(self, name: str) -> Any:
        with _PREPARING:
            if not self._is_started:
                self._is_started = True
                try:
                    with context.scoped(handler=None, recorders=(), substitutes=()):
                        self._prepare()
                except BaseException:
                    self._is_started = False
                    raise
        return object.__getattribute__(self, name)


def _identifier(text: str) -> str:
    if not text.isidentifier():
        text = re.sub(r"\W", "_", text)
        text = text if text[:1].isalpha() else f"arg_{text}"
    return text + "_" * keyword.iskeyword(text)


def declared_parameters(function_spec: Any) -> inspect.Signature:
    """The parameters of the Python function that a FunctionSpec describes."""
    declared = structures.decode(function_spec.fullargspec)
    defaults = dict(zip(declared.args[::-1], (declared.defaults or ())[::-1], strict=False))
    defaults |= declared.kwonlydefaults or {}
    groups = [
        (Parameter.POSITIONAL_OR_KEYWORD, declared.args[function_spec.is_method :]),
        (Parameter.VAR_POSITIONAL, [declared.varargs]),
        (Parameter.KEYWORD_ONLY, sorted(declared.kwonlyargs)),
        (Parameter.VAR_KEYWORD, [declared.varkw]),
    ]
    return inspect.Signature(
        [
            Parameter(_identifier(name), kind, default=defaults.get(name, Parameter.empty))
            for kind, names in groups
            for name in filter(None, names)
        ]
    )


class LoadedConcreteFunction(_Deferred, ConcreteFunction):
    """One saved trace.

    inputs: gives its `structured_input_signature`.
    build: gives its graph function and its `structured_outputs`.
    """

    # What the file says of how it is called, if anything.
    function_spec: Any = None
    flat_keywords: Sequence[str] = ()

    def __init__(
        self, inputs: Callable[[], Inputs], build: Callable[[], tuple[GraphFunction, Any]]
    ) -> None:
        self._inputs, self._build = functools.cache(inputs), build

    @property
    def structured_input_signature(self) -> Inputs:
        return self._inputs()

    def _prepare(self) -> None:
        args, kwargs = self._inputs()
        declared = declared_parameters(self.function_spec).parameters if self.function_spec else {}
        positional = [p.name for p in declared.values() if p.kind is p.POSITIONAL_OR_KEYWORD]
        wanted = positional[: len(args)]
        for position in range(len(wanted), len(args)):
            wanted.append(getattr(args[position], "name", None) or f"args_{position}")
        names: list[str] = []
        for name in map(_identifier, [*wanted, *sorted(kwargs)]):
            while name in names:
                name += "_"
            names.append(name)
        kinds = [
            Parameter.POSITIONAL_OR_KEYWORD if position < len(args) else Parameter.KEYWORD_ONLY
            for position in range(len(names))
        ]
        traced_with = dict(zip(names, [*args, *nest.children(kwargs)], strict=True))
        self._spellings = dict(zip(sorted(kwargs), names[len(args) :], strict=True))
        self._defaults = {
            name: declared[name].default
            for name in names
            if name in declared
            and isinstance(traced_with[name], TensorSpec)
            and declared[name].default is not None
            and declared[name].default is not Parameter.empty
        }
        function, outputs = self._build()
        parameters = inspect.Signature(list(map(Parameter, names, kinds)))
        ConcreteFunction.__init__(self, function, parameters, traced_with, outputs)

    def _structured_leaves(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        given = list(self._traced_with)[: len(args)]
        named = {name: value for name, value in self._defaults.items() if name not in given}
        named |= {self._spellings.get(key, key): value for key, value in kwargs.items()}
        return super()._structured_leaves(args, named)

    def _flat_leaves(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        own = (tensor.op.name for tensor in self.graph.arguments)
        names = dict(zip(self.flat_keywords, own, strict=False))
        return super()._flat_leaves(args, {names.get(key, key): v for key, v in kwargs.items()})


def _fit(value: Any, expected: Any, may_convert: bool, leaves: list[Any]) -> bool:
    """Whether an argument is like the one that was traced. Appends its leaves to `leaves`."""
    if isinstance(expected, VariableSpec):
        leaves.append(value)
        like = TensorSpec(expected.shape, expected.dtype)
        return isinstance(value, Variable) and like.is_compatible_with(value)
    if isinstance(expected, TypeSpec):
        if isinstance(expected, TensorSpec) and may_convert:
            try:
                value = convert(value, hint=expected.dtype)
            except (TypeError, ValueError):
                return False
        leaves.append(value)
        return isinstance(value, Tensor | CompositeTensor) and expected.is_compatible_with(value)
    if nest.is_nested(expected):
        if isinstance(expected, Mapping):
            is_alike = isinstance(value, Mapping) and set(value) == set(expected)
        else:
            is_alike = isinstance(value, list | tuple) and len(value) == len(expected)
        return is_alike and all(
            _fit(item, part, may_convert, leaves)
            for item, part in zip(nest.children(value), nest.children(expected), strict=True)
        )
    if isinstance(value, Tensor | Variable | CompositeTensor | np.ndarray):
        return False
    return bool(value == expected or (value != value and expected != expected))


class _Overloads:
    """Calls the first of some traces that fits its arguments."""

    def __init__(self, name: str, parameters: inspect.Signature, traces: Sequence[Any]) -> None:
        self.__name__, self.__signature__ = name, parameters
        self._traces = traces

    def _complete(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Inputs:
        bound = self.__signature__.bind(*args, **kwargs)
        bound.apply_defaults()
        return bound.args, bound.kwargs

    @functools.cached_property
    def _options(self) -> dict[Any, Inputs]:
        """What each trace takes. One for a type that we lack can fit no call."""
        options = {}
        for trace in self._traces:
            with contextlib.suppress(NotImplementedError, TypeError):
                options[trace] = trace.structured_input_signature
                options[trace] = self._complete(*options[trace])
        return options

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if not self._traces:
            raise ValueError(
                f"Found zero restored functions for {self.__name__}: it was saved without an "
                "input signature and before it had been called."
            )
        given = self._complete(args, kwargs)
        leaves: list[Any]
        for may_convert in (False, True):
            for trace, expected in self._options.items():
                if _fit(given, expected, may_convert, leaves := []):
                    return trace.call_leaves(leaves)
        leaves = []
        arguments.describe(given, leaves)
        described = arguments.replace_leaves(given, map(arguments.spec_of, leaves))
        raise ValueError(
            f"Could not find matching concrete function to call loaded from the SavedModel. Got:\n"
            f"  {self._format(described)}\nIt was saved for:\n"
            + "\n".join(f"  {self._format(option)}" for option in self._options.values())
        )

    def _format(self, inputs: Inputs) -> str:
        named = (f"{key}={value!r}" for key, value in inputs[1].items())
        return f"{self.__name__}({', '.join([*map(repr, inputs[0]), *named])})"


class LoadedFunction(_Deferred, Function):
    """A saved tf.function. It accepts only the kinds of arguments that it was traced for."""

    def __init__(self, name: str, function_spec: Any, traces: list[Any]) -> None:
        self._name, self.function_spec = name, function_spec
        self.concrete_functions = traces

    def _prepare(self) -> None:
        spec = self.function_spec
        overloads = _Overloads(self._name, declared_parameters(spec), self.concrete_functions)
        try:
            input_signature = structures.decode(spec.input_signature)
        except NotImplementedError:
            input_signature = None
        Function.__init__(self, overloads, input_signature, autograph=False)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._python_function(*args, **kwargs)

    def _list_all_concrete_functions(self) -> list[Any]:
        return list(self.concrete_functions)
