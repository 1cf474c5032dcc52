"""Writing the functions of a SavedModel: their definitions, captures and custom gradients."""

from __future__ import annotations

import collections
import functools
import inspect
import itertools
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from tensorbrook._src.autodiff.graph_gradient import gradient_fact
from tensorbrook._src.core import nest
from tensorbrook._src.core.op import Call, Op
from tensorbrook._src.core.registry import ops
from tensorbrook._src.core.signature import REQUIRED
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.formats.protos import structures
from tensorbrook._src.graph.graph import Graph, Node, SymbolicTensor
from tensorbrook._src.saving.graphs import attributes
from tensorbrook._src.saving.graphs.exporting import FunctionWriter
from tensorbrook._src.saving.models import sandbox
from tensorbrook._src.saving.models.binding import flat_specs, with_inputs
from tensorbrook._src.saving.models.functions import LoadedConcreteFunction
from tensorbrook._src.saving.models.gradients import GRADIENT_NAME
from tensorbrook._src.saving.models.options import SaveOptions
from tensorbrook._src.tracing.arguments import spec_of
from tensorbrook._src.tracing.concrete import ConcreteFunction, finish_graph

# A custom gradient may use itself, so only those of so many orders are saved.
_GRADIENT_ORDERS = 2
_DEBUGGING_OPS = {"Assert": "NoOp", "PrintV2": "NoOp", "CheckNumerics": "Identity"}


def _encodable(value: Any) -> Any:
    try:
        structures.encode(value)
    except structures.NotEncodableError:
        return None
    return value


def function_spec(parameters: inspect.Signature, input_signature: Any = None) -> dict[str, Any]:
    """The fields of a FunctionSpec."""
    names: dict[Any, list[str]] = collections.defaultdict(list)
    defaults = {}
    for name, parameter in parameters.parameters.items():
        names[max(parameter.kind, parameter.POSITIONAL_OR_KEYWORD)].append(name)
        if parameter.default is not parameter.empty:
            defaults[name] = _encodable(parameter.default)
    kinds = inspect.Parameter
    positional, keyword_only = names[kinds.POSITIONAL_OR_KEYWORD], names[kinds.KEYWORD_ONLY]
    declared = inspect.FullArgSpec(
        args=positional,
        varargs=next(iter(names[kinds.VAR_POSITIONAL]), None),
        varkw=next(iter(names[kinds.VAR_KEYWORD]), None),
        defaults=tuple(defaults[name] for name in positional if name in defaults) or None,
        kwonlyargs=keyword_only,
        kwonlydefaults={name: defaults[name] for name in keyword_only if name in defaults} or None,
        annotations={},
    )
    return {
        "fullargspec": structures.encode(declared),
        "input_signature": structures.encode(input_signature),
    }


def argument_order(trace: ConcreteFunction) -> list[int]:
    """The positions of a graph's arguments in the order of files, which sort all keywords."""
    args, kwargs = trace.structured_input_signature
    keys = sorted(kwargs)
    if not isinstance(trace, LoadedConcreteFunction):
        declared = trace._parameters.parameters
        named = [
            key
            for key in declared
            if key in kwargs and declared[key].kind == inspect.Parameter.KEYWORD_ONLY
        ]
        keys = named + [key for key in keys if key not in named]
    positions = itertools.count()
    order = [next(positions) for _ in flat_specs(args)]
    by_key = {key: [next(positions) for _ in flat_specs(kwargs[key])] for key in keys}
    return order + nest.flatten(by_key)


def _specs(structure: Any) -> Any:
    return nest.map_structure(lambda leaf: None if leaf is None else spec_of(leaf), structure)


@functools.cache
def _default_attrs(op: Op) -> dict[str, Any]:
    lengths = {arg.number_attr or arg.type_list_attr for arg in op.signature.inputs}
    return {
        name: attributes.encode(attr, attr.default)
        for name, attr in op.signature.attrs.items()
        if attr.default is not REQUIRED and name not in lengths and attr.kind != "func"
    }


class ModelFunctions(FunctionWriter):
    """Fills a library, and the `concrete_functions` of a SavedObjectGraph.

    node_id: gives the object that stands for a captured eager tensor.
    """

    def __init__(
        self, object_graph: Any, node_id: Callable[[Tensor, Graph], int], options: SaveOptions
    ) -> None:
        super().__init__(self._annotate)
        self._object_graph, self._node_id, self._options = object_graph, node_id, options
        self._numbers = itertools.count()
        self._traces: dict[ConcreteFunction, str] = {}
        # By node: the NodeDef that it last became. By graph: the same for its function.
        self._node_defs: dict[Node, Any] = {}
        self._written: dict[Graph, tuple[str, Graph]] = {}
        self._needing_gradient: dict[Node, str] = {}
        self._gradient_names: dict[Node, str] = {}

    def name_for(self, graph: Graph) -> str:
        """Numbered within this export, so that saving a model twice gives the same program."""
        stem = super().name_for(graph).rpartition("_")[0]
        return f"{stem}_{next(self._numbers)}"

    def add(self, graph: Graph, part_of_loop: str | None = None) -> str:
        owner = graph.nodes[0].graph if graph.nodes else graph
        if list(map(id, owner.inputs)) == list(map(id, graph.inputs)):
            graph = owner  # A loaded function is a view of one that others may call.
        name = super().add(graph, part_of_loop)
        self._written.setdefault(owner, (name, graph))
        return name

    def add_trace(self, trace: ConcreteFunction) -> str:
        """The name of a function that a loader can call as Python calls `trace`."""
        if trace not in self._traces:
            signatures = map(
                structures.encode,
                (trace.structured_input_signature, _specs(trace.structured_outputs)),
            )
            graph = trace._function.graph
            arguments = [graph.arguments[position] for position in argument_order(trace)]
            self._traces[trace] = self._describe(
                with_inputs(graph, arguments, graph.captures), *signatures
            )
        return self._traces[trace]

    def _describe(self, graph: Graph, inputs: Any, outputs: Any, near: Graph | None = None) -> str:
        bound = [self._capture_id(tensor, graph, near) for tensor in graph.captures]
        name = self.add(graph)
        proto = self._object_graph.concrete_functions[name]
        proto.bound_inputs[:] = bound
        proto.canonicalized_input_signature.CopyFrom(inputs)
        proto.output_signature.CopyFrom(outputs)
        return name

    def _capture_id(self, tensor: Tensor, user: Graph, near: Graph | None) -> int:
        """`near` is the function that a gradient belongs to, whose tensors it may capture."""
        if not isinstance(tensor, SymbolicTensor):
            return self._node_id(tensor, user)
        if near is None or tensor.graph not in self._written:
            raise ValueError(f"A function cannot be saved, because it uses {tensor!r} of another.")
        pairs = zip(near.captures, near.capture_placeholders, strict=True)
        inside = next((own for outside, own in pairs if outside is tensor), tensor)
        function, graph = self._written[inside.graph]
        captured = {
            "concrete_function": function,
            "name": self._tensor_name(inside, function, graph),
        }
        self._object_graph.nodes.add(captured_tensor=captured)
        return len(self._object_graph.nodes) - 1

    def _tensor_name(self, tensor: SymbolicTensor, function: str, graph: Graph) -> str:
        # Loops have extra counters at the front, so inputs and outputs are counted from the end.
        for from_end, candidate in enumerate(reversed(graph.inputs), 1):
            if candidate is tensor:
                signature = next(
                    f.signature for f in self.library.function if f.signature.name == function
                )
                return f"{signature.input_arg[-from_end].name}:0"
        node, node_def = tensor.op, self._node_defs.get(tensor.op)
        if node_def is None:
            return tensor.name
        extra = len(node_def.attr["_output_shapes"].list.shape) - len(node.outputs)
        return f"{node_def.name}:{tensor.value_index + extra}"

    def _annotate(self, node: Node, node_def: Any) -> None:
        op, attrs = node.definition, node_def.attr
        self._node_defs[node] = node_def
        if "shared_name" in attrs and "container" in attrs and not attrs["shared_name"].s:
            # TensorFlow would otherwise share a resource among the nodes of one name.
            name = node.attrs.get("_shared_name") or f"{op.name}_{next(self._numbers)}"
            attrs["shared_name"].s = name.encode()
        if op.name == "_MakeDataset":
            message = (
                f"{node.graph.name} makes a dataset, which a SavedModel cannot hold. Once the "
                "model is loaded, a call that gets that far will fail."
            )
            warnings.warn_explicit(message, UserWarning, *(node.location or ("<unknown>", 0)))
        if node.attrs.get("_function") is not None:
            attrs["token"].s = sandbox.token_for(node.attrs["_function"])
        if op is ops.IdentityN and "_gradient" in node.attrs:
            if node not in self._gradient_names:
                name = f"CustomGradient-{next(self._numbers)}"
                self._gradient_names[node] = self._needing_gradient[node] = name
            attrs[GRADIENT_NAME].s = self._gradient_names[node].encode()
        for name, default in _default_attrs(op).items() if type(op) is Op else ():
            if attrs.get(name) == default:
                del attrs[name]
        if self._options.experimental_debug_stripper and op.name in _DEBUGGING_OPS:
            _disable(node_def)

    def add_gradients(self) -> None:
        """Writes the custom gradients of all that has been added."""
        for _ in range(_GRADIENT_ORDERS if self._options.experimental_custom_gradients else 0):
            pending, self._needing_gradient = self._needing_gradient, {}
            for node, name in pending.items():
                if (traced := _trace_gradient(node)) is not None:
                    graph, gradients = traced
                    inputs = structures.encode(((None, *_specs(graph.arguments)), {}))
                    outputs = structures.encode(_specs(gradients))
                    function = self._describe(graph, inputs, outputs, near=node.graph)
                    self.library.registered_gradients.add(
                        gradient_func=function, registered_op_type=name
                    )


def _trace_gradient(node: Node) -> tuple[Graph, Sequence[Any]] | None:
    """None for the node of a loaded model whose gradient was not saved with it."""
    graph = Graph("internal_grad_fn")
    call = Call(node.definition, node.inputs, node.outputs, node.attrs, [True] * len(node.inputs))
    with graph.as_default():
        seeds = [graph.add_argument(gradient_fact(t), "result_grads") for t in node.outputs]
        try:
            return graph, finish_graph(graph, list(node.attrs["_gradient"](call, *seeds)))
        except LookupError:
            return None
        except Exception as error:
            raise ValueError(
                f"A custom gradient in {node.graph.name} could not be traced: {error}\nTo save "
                "without it, pass SaveOptions(experimental_custom_gradients=False)."
            ) from error


def _disable(node_def: Any) -> None:
    node_def.op = _DEBUGGING_OPS[node_def.op]
    kept = ["T"] if node_def.op == "Identity" else []
    for name in [name for name in node_def.attr if name not in kept and name[0] != "_"]:
        del node_def.attr[name]
    if node_def.op == "NoOp":
        node_def.input[:] = [text for text in node_def.input if text.startswith("^")]
