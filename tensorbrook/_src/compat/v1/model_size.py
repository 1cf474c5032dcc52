"""tf.compat.v1.profiler, which counts the parameters and the arithmetic of a graph."""

from __future__ import annotations

import collections
import copy
import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any, Self

from tensorbrook._src.compat.v1.collections import GraphKeys, collecting_graph
from tensorbrook._src.core.shapes import is_static
from tensorbrook._src.formats import filesystems
from tensorbrook._src.graph.costs import product_flops
from tensorbrook._src.graph.graph import Node

_ONE_FOR_EACH_RESULT = """Add AddV2 AssignAdd AssignSub BiasAdd Equal Greater GreaterEqual Less
    LessEqual Log Maximum Minimum Mul Neg NotEqual Pow RealDiv Reciprocal Square Sub"""

# As TensorFlow counts them: from a node, and the sizes of its first input and its result.
_OTHER_FLOPS: dict[str, Callable[[Node, int, int], int]] = {
    **dict.fromkeys(_ONE_FOR_EACH_RESULT.split(), lambda node, size, result: result),
    **dict.fromkeys(["Rsqrt", "SquaredDifference"], lambda node, size, result: 2 * result),
    **dict.fromkeys(
        ["Sum", "ArgMax", "ArgMin", "BiasAddGrad"], lambda node, size, result: size - result
    ),
    **dict.fromkeys(
        ["AvgPool", "MaxPool"], lambda node, size, result: result * math.prod(node.attrs["ksize"])
    ),
    "AddN": lambda node, size, result: result * (len(node.inputs) - 1),
    "L2Loss": lambda node, size, result: 3 * size - 1,
    "Mean": lambda node, size, result: size,
    "RsqrtGrad": lambda node, size, result: 4 * result,
    "Softmax": lambda node, size, result: 5 * result,
}


def _flops(node: Node) -> int:
    """0 for an op whose shapes are not all known."""
    shapes: list[Any] = [tensor._dims for tensor in (*node.inputs, *node.outputs[:1])]
    if not all(map(is_static, shapes)):
        return 0
    if node.type in _OTHER_FLOPS:
        return _OTHER_FLOPS[node.type](node, math.prod(shapes[0]), math.prod(shapes[-1]))
    return product_flops(node.type, shapes, node.attrs)


@dataclasses.dataclass
class Counts:
    """Has the fields of TensorFlow's GraphNodeProto that need no run."""

    name: str
    total_parameters: int = 0
    total_float_ops: int = 0
    children: list[Counts] = dataclasses.field(default_factory=list)


class ProfileOptionBuilder:
    """Builds the `options` of `profile`."""

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        self._options = copy.deepcopy(dict(options or {}))

    @staticmethod
    def float_operation() -> dict[str, Any]:
        return {"select": ["float_ops"], "order_by": "float_ops", "output": "stdout"}

    @staticmethod
    def trainable_variables_parameter() -> dict[str, Any]:
        return {"select": ["params"], "order_by": "name", "output": "stdout"}

    def build(self) -> dict[str, Any]:
        return copy.deepcopy(self._options)

    def _with(self, **options: Any) -> Self:
        self._options |= options
        return self

    def select(self, attributes: list[str]) -> Self:
        return self._with(select=list(attributes))

    def order_by(self, attribute: str) -> Self:
        return self._with(order_by=attribute)

    def with_empty_output(self) -> Self:
        return self._with(output="none")

    def with_stdout_output(self) -> Self:
        return self._with(output="stdout")

    def with_file_output(self, outfile: Any) -> Self:
        return self._with(output=f"file:outfile={outfile}")


def _report(total: Counts, output: str) -> None:
    text = "name: parameters, floating-point operations\n" + "".join(
        f"{each.name}: {each.total_parameters:,}, {each.total_float_ops:,}\n"
        for each in (total, *total.children)
    )
    if output.startswith("file:outfile="):
        with filesystems.open_file(output.removeprefix("file:outfile="), "wb") as file:
            file.write(text.encode())
    elif output == "stdout":
        print(text, end="")
    elif output != "none":
        raise NotImplementedError(f"The output is 'stdout', 'none' or a file, not {output!r}.")


def profile(
    graph: Any = None,
    run_meta: Any = None,
    op_log: Any = None,
    cmd: str = "scope",
    options: Any = 0,
) -> Counts:
    """The counts that `options` selects: by node, or with `cmd="op"` by type of op."""
    graph = graph or collecting_graph()
    options = options or ProfileOptionBuilder.trainable_variables_parameter()
    selected = set(options.get("select", ["micros"]))
    known = {"select", "order_by", "output"}
    if unknown := (selected - {"params", "float_ops"}) | (options.keys() - known) or op_log:
        raise NotImplementedError(f"Only parameters and arithmetic are counted, without {unknown}.")
    parameters, flops = collections.Counter[str](), collections.Counter[str]()
    if "params" in selected:
        for variable in graph.get_collection(GraphKeys.TRAINABLE_VARIABLES):
            key = variable.op.type if cmd == "op" else variable.op.name
            parameters[key] += variable.shape.num_elements() or 0
    if "float_ops" in selected:
        for node in graph.nodes:
            flops[node.type if cmd == "op" else node.name] += _flops(node)
    order: Mapping[str, int] = {"params": parameters, "float_ops": flops}.get(
        options.get("order_by"), {}
    )
    names = sorted(parameters + flops, key=lambda name: (-order.get(name, 0), name))
    rows = [Counts(name, parameters[name], flops[name]) for name in names]
    total = Counts("_TFProfRoot", parameters.total(), flops.total(), rows)
    _report(total, options.get("output", "stdout"))
    return total
