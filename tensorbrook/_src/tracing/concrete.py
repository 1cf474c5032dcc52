"""One trace of a Python function."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook._src.core import context, dispatch, errors, nest, shapes
from tensorbrook._src.core.composite import CompositeTensor, TensorSpec
from tensorbrook._src.core.context import local
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.tensor import EagerTensor, Tensor
from tensorbrook._src.graph.graph import Graph, Node, SymbolicTensor, current_graph
from tensorbrook._src.graph.interfaces import protos
from tensorbrook._src.runtime.graph_function import GraphFunction
from tensorbrook._src.state.variable import Variable
from tensorbrook._src.tracing import arguments
from tensorbrook._src.tracing.calls import call_function
from tensorbrook._src.tracing.function_type import FunctionType
from tensorbrook._src.tracing.types import Callable as TracedCallable


def finish_graph(graph: Graph, result: Any) -> Any:
    """Makes what traced code returned the default graph's outputs, and returns it as tensors."""

    def as_output(leaf: Any) -> Any:
        if isinstance(leaf, Node):
            return None
        if leaf is None or isinstance(leaf, CompositeTensor):
            return leaf
        try:
            return convert(leaf)
        except (TypeError, ValueError):
            raise TypeError(
                f"A traced function may return only tensors, None and structures of them, but "
                f"{graph.name} returned a {type(leaf).__name__}."
            ) from None

    structure = nest.map_structure(as_output, result)
    leaves = nest.flatten(structure, expand_composites=True)
    graph.outputs = [graph.capture(leaf) for leaf in leaves if leaf is not None]
    return structure


def result_builder(structure: Any) -> Callable[[list[Tensor]], Any]:
    """A function that nests flat outputs as `structure` is nested."""
    single = Tensor | TensorSpec
    if isinstance(structure, single):
        return lambda outputs: outputs[0]
    if type(structure) in (tuple, list) and all(isinstance(item, single) for item in structure):
        return type(structure)
    if type(structure) is dict and all(isinstance(item, single) for item in structure.values()):
        positions = nest.fill(structure, itertools.count()).items()
        return lambda outputs: {key: outputs[position] for key, position in positions}
    present = [leaf is not None for leaf in nest.flatten(structure, expand_composites=True)]

    def build(outputs: list[Tensor]) -> Any:
        flat = iter(outputs)
        return nest.fill(structure, (next(flat) if flag else None for flag in present), True)

    return build


@TracedCallable.register
class ConcreteFunction:
    """A graph, with the Python structure of its arguments and its results."""

    def __init__(
        self,
        function: GraphFunction,
        parameters: inspect.Signature,
        traced_with: dict[str, Any],
        structured_outputs: Any,
    ) -> None:
        self.graph = graph = function.graph
        self.structured_outputs = structured_outputs
        self._function = function
        self._parameters = parameters
        # By parameter name: the argument, with specs in place of its tensors.
        self._traced_with = traced_with
        # The same, with only those names on the specs that the user gave them.
        self.argument_types = traced_with
        graph.structured_outputs = structured_outputs
        graph.structured_input_signature = self.structured_input_signature
        are_tensors = all(isinstance(spec, TensorSpec) for spec in traced_with.values())
        self._tensor_keywords = list(traced_with) if are_tensors else []
        self._build_result = result_builder(structured_outputs)
        self._output_dtypes = [tensor.dtype for tensor in graph.outputs]
        self._captured_values = None
        if all(type(tensor) is EagerTensor for tensor in graph.captures):
            self._captured_values = [tensor._value for tensor in graph.captures]  # type: ignore[attr-defined]

    @property
    def name(self) -> bytes:
        return self.graph.name.encode()

    @property
    def function_def(self) -> Any:
        return protos().function_def(self._function.graph)

    @property
    def inputs(self) -> list[SymbolicTensor]:
        return self.graph.inputs

    @property
    def outputs(self) -> list[SymbolicTensor]:
        return self.graph.outputs

    @property
    def captured_inputs(self) -> list[Tensor]:
        return list(self.graph.captures)

    @property
    def variables(self) -> tuple[Any, ...]:
        return tuple(v for v in self.graph.variables.values() if isinstance(v.handle, EagerTensor))

    @property
    def uses_distributed_variables(self) -> bool:
        return any(getattr(variable, "_values", ()) for variable in self.graph.variables.values())

    @property
    def trainable_variables(self) -> tuple[Any, ...]:
        return tuple(variable for variable in self.variables if variable.trainable)

    @property
    def structured_input_signature(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        bound = inspect.BoundArguments(self._parameters, self._traced_with)
        return bound.args, bound.kwargs

    @property
    def output_shapes(self) -> Any:
        return nest.map_structure(
            lambda t: getattr(t, "shape", shapes.wrap_shape(None)), self.structured_outputs
        )

    @property
    def output_dtypes(self) -> Any:
        return nest.map_structure(lambda t: getattr(t, "dtype", None), self.structured_outputs)

    @property
    def function_type(self) -> FunctionType:
        return FunctionType.of(
            self._parameters, self.argument_types, self.structured_outputs, self.graph.captures
        )

    def pretty_printed_signature(self, verbose: bool = True) -> str:
        return (repr if verbose else str)(self.function_type)

    @property
    def compile_at_once(self) -> bool:
        return self._function.compile_at_once

    def run(self, values: Sequence[Any]) -> list[Any]:
        """Lets it be the `func` attribute of a raw op."""
        return self._function.run(values)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Takes the arguments of the Python function, or else the graph's own flat tensors."""
        if not kwargs and self._fits_as_it_is(args):
            return self.call_leaves(args)  # type: ignore[arg-type]
        if not args and len(kwargs) == len(self._tensor_keywords) > 0:  # As signatures are called.
            leaves = [kwargs.get(name) for name in self._tensor_keywords]
            if self._fits_as_it_is(leaves):
                return self.call_leaves(leaves)
        try:
            leaves = self._structured_leaves(args, kwargs)
        except TypeError:
            leaves = self._flat_leaves(args, kwargs)
            if leaves is None:
                raise
        return self.call_leaves(leaves)

    def _fits_as_it_is(self, args: Sequence[Any]) -> bool:
        """Whether these are a tensor for each of the graph's arguments, in order."""
        placeholders = self.graph.arguments
        if len(args) != len(placeholders):
            return False
        for arg, placeholder in zip(args, placeholders, strict=True):
            if not isinstance(arg, Tensor) or arg.dtype is not placeholder.dtype:
                return False
            shape = placeholder.fact.shape
            if arg._dims != shape and not shapes.compatible(arg._dims, shape):
                return False
        return True

    def _structured_leaves(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        given = self._parameters.bind_partial(*args, **kwargs).arguments
        leaves: list[Any] = []
        for name, expected in self._traced_with.items():
            if name in given:
                arguments.describe(arguments.conform(given[name], expected, name), leaves)
            elif arguments.leaf_paths(expected, name):
                raise TypeError(f"{self.graph.name}() is missing its argument {name!r}.")
        return leaves

    def _flat_leaves(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        names = [tensor.op.name for tensor in self.graph.arguments[len(args) :]]
        if set(names) != set(kwargs) or len(args) > len(self.graph.arguments):
            return None
        leaves = [*args, *(kwargs[name] for name in names)]
        for leaf, placeholder in zip(leaves, self.graph.arguments, strict=False):
            if isinstance(leaf, Tensor) and leaf.dtype is not placeholder.dtype:
                raise errors.invalid_argument(
                    f"Argument {placeholder.op.name!r} of {self.graph.name} must be of dtype "
                    f"{placeholder.dtype.name}, but is of dtype {leaf.dtype.name}."
                )
            if isinstance(leaf, Tensor) and not leaf.shape.is_compatible_with(placeholder.shape):
                raise TypeError(
                    f"Argument {placeholder.op.name!r} of {self.graph.name} is of shape "
                    f"{leaf.shape}, which does not fit {placeholder.shape}."
                ) from None
        return leaves if self._fits_as_it_is(leaves) else None

    def call_leaves(self, leaves: list[Any]) -> Any:
        """Calls the function on the leaves of arguments that are known to fit it."""
        state = local.state
        is_plain = state.handler is None and state.placer is None and not state.recorders
        copy = state.distribution and state.distribution.copy
        if is_plain and not copy and self._captured_values is not None:
            values = [leaf._value for leaf in leaves if type(leaf) is EagerTensor]
            if len(values) == len(leaves):
                results = self._function.run(values + self._captured_values)
                return self._build_result(list(map(EagerTensor, results, self._output_dtypes)))
            tensors = arguments.tensors_of(leaves)
            if all(type(tensor) is EagerTensor for tensor in tensors):
                return self.call_leaves(tensors)
        for leaf in nest.flatten(leaves, expand_composites=True):
            if isinstance(leaf, Variable):
                context.variable_accessed(leaf)
        inputs = arguments.tensors_of(leaves) + self._captures_for(copy)
        result, graph = self._build_result(call_function(self._function, inputs)), current_graph()
        if result is None and graph is not None and not graph.keeps_program_order:
            return graph.nodes[-1]  # For a session to run.
        return result

    def _captures_for(self, copy: int | None) -> list[Tensor]:
        """A function that was traced or loaded for first copies serves the other replicas too."""
        if not copy:
            return self.graph.captures
        spread: list[Any] = [getattr(v, "_values", ()) for v in self.graph.variables.values()]
        own = {id(copies[0].handle): copies[copy].handle for copies in spread if len(copies) > copy}
        return [own.get(id(tensor), tensor) for tensor in self.graph.captures]

    def explain_leaves(self, leaves: list[Any]) -> str:
        from tensorbrook._src.devices import running

        inputs: list[Any] = arguments.tensors_of(leaves) + self.graph.captures
        for tensor in inputs:
            if not isinstance(tensor, EagerTensor):
                raise dispatch.out_of_scope(tensor)
        return running.explain(self._function, inputs)

    def __repr__(self) -> str:
        return f"<ConcreteFunction {self.function_type} at 0x{id(self):X}>"

    def __str__(self) -> str:
        return f"ConcreteFunction {self.function_type!r}"
