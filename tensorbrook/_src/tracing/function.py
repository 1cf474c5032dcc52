"""tf.function."""

from __future__ import annotations

import functools
import inspect
import sys
import threading
import types
import warnings
import weakref
from collections.abc import Callable
from typing import Any

from tensorbrook._src.core import errors, nest, profiling
from tensorbrook._src.core.composite import TensorSpec, TypeSpec
from tensorbrook._src.core.context import EXPORTING, local
from tensorbrook._src.core.tensor import EagerTensor
from tensorbrook._src.graph.graph import Graph
from tensorbrook._src.runtime.graph_function import GraphFunction
from tensorbrook._src.state.variable import Variable
from tensorbrook._src.tracing import arguments
from tensorbrook._src.tracing.autograph.conversion import Converter
from tensorbrook._src.tracing.concrete import ConcreteFunction, finish_graph
from tensorbrook._src.tracing.traces import CallType, TraceCache, difference
from tensorbrook._src.tracing.types import PolymorphicFunction

_TRACES_BEFORE_WARNING = 10
_run_eagerly = False


def run_functions_eagerly(run_eagerly: bool) -> None:
    """Makes every tf.function call its Python code directly, for debugging."""
    global _run_eagerly
    _run_eagerly = bool(run_eagerly)


def functions_run_eagerly() -> bool:
    return _run_eagerly


class _FunctionGraph(Graph):
    def __init__(self, name: str, may_create_variables: bool) -> None:
        super().__init__(name)
        self.may_create_variables = may_create_variables
        self.created_variables = False

    def variable_accessed(self, variable: Any) -> None:
        # One that is an argument is only a stand-in: each call reports the variable that it passes.
        if getattr(variable.handle, "graph", None) is not self:
            super().variable_accessed(variable)

    def variable_created(self) -> None:
        if not self.may_create_variables:
            raise ValueError(
                f"{self.name} creates a tf.Variable each time it is traced. A tf.function may "
                "create variables only on its first call; create them once, or outside it."
            )
        self.created_variables = True


@PolymorphicFunction.register
class Function:
    """A Python function that runs as a graph, traced once for each kind of arguments."""

    def __init__(
        self,
        python_function: Callable[..., Any],
        input_signature: Any = None,
        autograph: bool = True,
        jit_compile: bool | None = None,
        reduce_retracing: bool = False,
        autograph_options: Any = None,
    ) -> None:
        if not callable(python_function):
            raise TypeError(f"{python_function!r} is not callable.")
        if input_signature is not None:
            if not isinstance(input_signature, list | tuple) or not all(
                isinstance(spec, TypeSpec) for spec in nest.flatten(input_signature)
            ):
                raise TypeError(
                    f"input_signature must be a list of specs, not {input_signature!r}."
                )
            input_signature = tuple(input_signature)
        functools.update_wrapper(self, python_function, updated=())
        self.input_signature = input_signature
        self._python_function = python_function
        self._name = getattr(python_function, "__name__", type(python_function).__name__)
        self._options = input_signature, autograph, jit_compile, reduce_retracing, autograph_options
        self._converter = Converter(autograph_options) if autograph else None
        self._jit_compile = jit_compile
        self._reduce_retracing = reduce_retracing
        self._parameters = inspect.signature(python_function)
        kinds = [parameter.kind for parameter in self._parameters.parameters.values()]
        plain = all(kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD for kind in kinds)
        # A call with this many positional arguments, and no others, needs no binding.
        self._plain_count = len(kinds) if plain else -1
        self._cache = TraceCache()
        self._lock = threading.RLock()
        self._tracing_count = 0
        self._last_traced_with: dict[str, Any] | None = None
        self._retrace_reason: str | None = None
        self._methods: dict[int, Function] = {}

    @property
    def python_function(self) -> Callable[..., Any]:
        return self._python_function

    @property
    def name(self) -> str:
        return self._name

    def __reduce__(self) -> Any:
        """A copy starts without traces. One that a module holds is pickled by name."""
        name = getattr(self, "__qualname__", "")
        if getattr(sys.modules.get(self.__module__), name, None) is self:
            return name
        return Function, (self.python_function, *self._options)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        """As a method, it has separate traces for each instance, which go with the instance."""
        if instance is None:
            return self
        method = self._methods.get(id(instance))
        if method is None:
            method = _Method(_bind(self._python_function, weakref.proxy(instance)), *self._options)
            method.unbound = self._python_function
            methods, key = self._methods, id(instance)
            method.instance = weakref.ref(instance, lambda _: methods.pop(key, None))
            method = methods.setdefault(key, method)
        return _BoundMethod(method, instance)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if _run_eagerly:
            return self.python_function(*args, **kwargs)
        if not kwargs and len(args) == self._plain_count:
            key = []
            for arg in args:
                if type(arg) is not EagerTensor:
                    break
                key.append((arg.dtype.code, arg._value.shape))
            else:
                trace = self._cache.recent.get((local.state.distribution, (tuple, *key)))
                if trace is not None:
                    return trace.call_leaves(args)  # type: ignore[arg-type]
        trace, leaves = self._select(args, kwargs)
        return trace.call_leaves(leaves)

    def get_concrete_function(self, /, *args: Any, **kwargs: Any) -> ConcreteFunction:
        """The trace for these arguments, in which specs may stand for tensors."""
        if self.input_signature is not None and not args and not kwargs:
            args = self.input_signature
        return self._select(args, kwargs)[0]

    def _trackable_children(self, save_type: Any = "checkpoint", **kwargs: Any) -> dict[str, Any]:
        """A SavedModel keeps its traces, and a checkpoint nothing."""
        traces = [] if save_type == "checkpoint" else self._list_all_concrete_functions()
        return {f"trace_{position}": trace for position, trace in enumerate(traces)}

    def _list_all_concrete_functions(self) -> list[ConcreteFunction]:
        """Its traces, under the name that Keras uses. An input signature is traced if need be."""
        if self.input_signature is not None:
            return [self.get_concrete_function()]
        if local.state.distribution is not EXPORTING:
            return [*self._cache.traces.values()]
        traces = (self._exportable(*pair) for pair in self._cache.traces.copy().items())
        return [*dict.fromkeys(traces)]

    def _exportable(self, call: CallType, trace: ConcreteFunction) -> ConcreteFunction:
        """The trace, or one like it that knows nothing of strategies."""
        is_plain = call.distribution is None and not trace.uses_distributed_variables
        if is_plain or any(alias is not None for alias in call.aliases):
            return trace
        bound = inspect.BoundArguments(self._parameters, trace.argument_types)
        return self._select(bound.args, bound.kwargs)[0]

    def experimental_get_tracing_count(self) -> int:
        return self._tracing_count

    def pretty_printed_concrete_signatures(self, verbose: bool = True) -> str:
        traces = self._cache.traces.values()
        return "\n\n".join(trace.pretty_printed_signature(verbose) for trace in traces)

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        """What a call would fuse, what would stay interpreted and why, and why it last retraced.

        It traces the function if it must, but does not run it.
        """
        trace, leaves = self._select(args, kwargs)
        reason = self._retrace_reason
        history = f"last retraced because {reason}" if reason else "never retraced"
        return f"{self._name}: {self._tracing_count} trace(s), {history}\n" + trace.explain_leaves(
            leaves
        )

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        try:
            bound = self._parameters.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"Cannot call {self._name}{self._parameters}: {error}") from None
        bound.apply_defaults()
        return bound.arguments

    @functools.cached_property
    def _declared(self) -> dict[str, Any]:
        """The input signature by parameter name."""
        return self._bind(self.input_signature, {})

    def _select(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[ConcreteFunction, list[Any]]:
        """The trace for a call, made if need be, and the leaves to feed it."""
        values = args
        if kwargs or len(args) != self._plain_count:
            values = tuple(self._bind(args, kwargs).values())
        if self.input_signature is not None:
            declared_types = self._declared
            values = tuple(map(arguments.conform, values, declared_types.values(), declared_types))
        leaves: list[Any] = []
        key = local.state.distribution, arguments.describe(values, leaves)
        trace = self._cache.recent.get(key)
        if trace is not None:
            return trace, leaves
        bound = dict(zip(self._parameters.parameters, values, strict=True))
        with self._lock:
            call = CallType.of(bound, leaves)
            if self.input_signature is not None:
                declared: list[Any] = []
                arguments.describe(tuple(self._declared.values()), declared)
                call = call._replace(specs=tuple(map(arguments.spec_of, declared)))
            trace = self._find_or_trace(call, bound, leaves)
            # A variable that is both passed and captured must be one tensor in the graph, or
            # the gradient for it would miss some of its uses.
            captured = set(map(id, trace.graph.captures))
            aliases = tuple(
                leaf._unique_id if alias is not None and id(leaf.handle) in captured else alias
                for leaf, alias in zip(leaves, call.aliases, strict=True)
            )
            if aliases != call.aliases:
                trace = self._find_or_trace(call._replace(aliases=aliases), bound, leaves)
            self._cache.remember(key, trace)
        return trace, leaves

    def _find_or_trace(
        self, call: CallType, bound: dict[str, Any], leaves: list[Any]
    ) -> ConcreteFunction:
        trace = self._cache.find(call)
        if trace is None:
            if self._reduce_retracing:
                call = self._cache.generalized(call)
            is_first = self._last_traced_with is None
            trace = self._trace(call, bound, leaves, may_create_variables=is_first)
            if getattr(trace.graph, "created_variables", False):
                # Later calls take the path on which the variables exist already.
                trace = self._trace(call, bound, leaves, may_create_variables=False)
            self._note_retrace(trace._traced_with)
            self._cache.add(call, trace)
        return trace

    def _note_retrace(self, traced_with: dict[str, Any]) -> None:
        before, self._last_traced_with = self._last_traced_with, traced_with
        if before is None:
            return
        self._retrace_reason = difference(before, traced_with)
        if self._tracing_count == _TRACES_BEFORE_WARNING:
            filename, line = errors.user_location() or (self._name, 0)
            message = (
                f"{self._name} has been traced {self._tracing_count} times, most recently because "
                f"{self._retrace_reason}. Tracing is slow: pass tensors in place of Python "
                "numbers, and use input_signature or reduce_retracing=True for varying shapes."
            )
            warnings.warn_explicit(message, RuntimeWarning, filename, line)

    def _trace(
        self, call: CallType, bound: dict[str, Any], leaves: list[Any], may_create_variables: bool
    ) -> ConcreteFunction:
        graph = _FunctionGraph(self._name, may_create_variables)
        graph.compile_at_once = bool(
            self._jit_compile or getattr(graph.outer, "compile_at_once", 0)
        )
        if self._converter is None:
            graph.advice = "AutoGraph is off for this function: use tf.cond or tf.while_loop."
        else:
            graph.convert_callable = self._converter.convert
        named = self._by_name(bound)
        paths = [path for name, value in named for path in arguments.leaf_paths(value, name)]
        names = [name for name, value in named for _ in arguments.leaf_paths(value, name)]
        stand_ins: list[Any] = []
        for spec, leaf, alias, name in zip(call.specs, leaves, call.aliases, names, strict=True):
            first = len(graph.arguments)
            stand_in = arguments.make_placeholder(graph, spec, leaf, name)
            if not isinstance(leaf, TypeSpec):
                fed = arguments.tensors_of([leaf])
                graph.first_arguments |= zip(map(id, graph.arguments[first:]), fed, strict=True)
            if isinstance(leaf, Variable) and alias != len(stand_ins):
                stand_in = stand_ins[alias] if isinstance(alias, int) else leaf
            stand_ins.append(stand_in)

        def with_leaves(replacements: list[Any]) -> Any:
            remaining = iter(replacements)
            return {name: arguments.replace_leaves(v, remaining) for name, v in bound.items()}

        self._tracing_count += 1
        traced = inspect.BoundArguments(self._parameters, with_leaves(stand_ins))
        with graph.as_default(), profiling.timing(profiling.Kind.TRACING, f"trace {self._name}"):
            body = graph.convert_callable(self.python_function)
            outputs = finish_graph(graph, body(*traced.args, **traced.kwargs))
        graph.first_arguments, graph.outer = {}, None
        named_specs = [
            TensorSpec.from_spec(spec, spec.name or path) if isinstance(spec, TensorSpec) else spec
            for spec, path in zip(call.specs, paths, strict=True)
        ]
        function = GraphFunction(graph, compile_at_once=graph.compile_at_once)
        concrete = ConcreteFunction(function, self._parameters, with_leaves(named_specs), outputs)
        concrete.argument_types = with_leaves(list(call.specs))
        return concrete

    def _by_name(self, bound: dict[str, Any]) -> list[tuple[str, Any]]:
        """The arguments in the order of their leaves, with `*args` and `**kwargs` spread out."""
        named = []
        for name, value in bound.items():
            kind = self._parameters.parameters[name].kind
            if kind is inspect.Parameter.VAR_POSITIONAL:
                named += [(f"{name}_{position}", item) for position, item in enumerate(value)]
            elif kind is inspect.Parameter.VAR_KEYWORD:
                named += [(key, value[key]) for key in sorted(value)]
            else:
                named.append((name, value))
        return named


def _bind(function: Any, instance: Any) -> Callable[..., Any]:
    if hasattr(function, "__get__") and not isinstance(function, types.MethodType):
        return function.__get__(instance, instance.__class__)  # type: ignore[no-any-return]
    return types.MethodType(function, instance)


class _Method(Function):
    """A decorated method's traces for one instance, which it refers to weakly."""

    instance: Callable[[], Any]
    unbound: Callable[..., Any]

    @property
    def python_function(self) -> Callable[..., Any]:
        return _bind(self.unbound, self.instance())


# What `instance.method` gives: the method's traces, and the instance kept alive.
@PolymorphicFunction.register
class _BoundMethod:
    __slots__ = ("__self__", "__weakref__", "_method")
    __doc__ = property(lambda self: self._method.__doc__)

    def __init__(self, method: Function, instance: Any) -> None:
        self._method = method
        self.__self__ = instance

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._method(*args, **kwargs)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _BoundMethod) and other._method is self._method

    def __hash__(self) -> int:
        return id(self._method)

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self.__self__, self._method.name)

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._method, name)
        if getattr(attribute, "__self__", None) is self._method:
            return types.MethodType(lambda _, *a, **k: attribute(*a, **k), self)
        return attribute


class _Alternative(Function):
    """Another device's version of a function, offered to TensorFlow's optimizer to swap in.

    Nothing is swapped here, and it may use ops of that device alone, so it is traced only if used.
    """

    def get_concrete_function(self, /, *args: Any, **kwargs: Any) -> Any:
        return _PendingTrace(functools.partial(super().get_concrete_function, *args, **kwargs))


class _PendingTrace:
    def __init__(self, trace: Callable[[], ConcreteFunction]) -> None:
        self._trace = functools.cache(trace)

    def add_to_graph(self, g: Any = None, overwrite: bool = False) -> None:
        """A graph holds the functions that it calls, and no others."""

    add_gradient_functions_to_graph = add_to_graph

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._trace()(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._trace(), name)


def function(
    func: Callable[..., Any] | None = None,
    input_signature: Any = None,
    autograph: bool = True,
    jit_compile: bool | None = None,
    reduce_retracing: bool = False,
    experimental_implements: Any = None,
    experimental_autograph_options: Any = None,
    experimental_attributes: Any = None,
    experimental_relax_shapes: bool | None = None,
    experimental_compile: bool | None = None,
    experimental_follow_type_hints: bool | None = None,
) -> Any:
    """Makes a Python function run as a graph. Use it as a decorator, with or without arguments."""
    device = (experimental_attributes or {}).get("api_preferred_device", "CPU")
    make = functools.partial(
        Function if device == "CPU" else _Alternative,
        input_signature=input_signature,
        autograph=autograph,
        jit_compile=jit_compile or experimental_compile,
        reduce_retracing=reduce_retracing or bool(experimental_relax_shapes),
        autograph_options=experimental_autograph_options,
    )
    return make if func is None else make(func)
