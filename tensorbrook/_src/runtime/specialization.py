"""A graph for one set of input shapes, in which loops and branches are native if they can be."""

from __future__ import annotations

from collections.abc import Sequence

from tensorbrook._src.core import context, dtypes
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.graph.graph import Callee, Graph, Node
from tensorbrook._src.graph.replay import nodes_needed
from tensorbrook._src.passes import options
from tensorbrook._src.passes.control import hoisting, sinking
from tensorbrook._src.passes.control.assertions import compile_assertion
from tensorbrook._src.passes.control.buffers import PACKED, holds_versions, leave_rows_repeated
from tensorbrook._src.passes.control.conversion import Converter
from tensorbrook._src.passes.control.lists import ARRAY_REWRITES, LIST_REWRITES
from tensorbrook._src.passes.control.offsets import OFFSET_REWRITES
from tensorbrook._src.passes.control.rows import byte_size
from tensorbrook._src.passes.control.shortcuts import SHORTCUTS
from tensorbrook._src.passes.control.stacking import stack_written_rows
from tensorbrook._src.passes.control.structure import Runner, is_control, origin_of
from tensorbrook._src.passes.control.unused import without_unused
from tensorbrook._src.passes.driver import Rewrite
from tensorbrook._src.passes.simplify import simplify
from tensorbrook._src.runtime.interpreter import Interpreter
from tensorbrook._src.runtime.partition import obstacle

_LOOP_MOTION = (
    stack_written_rows,
    hoisting.hoist,
    hoisting.split_joined_operand,
    sinking.sum_products_once,
    sinking.split_divided_product,
    sinking.sink_stacked_products,
)
# Dropping what is unused lets more move, which may leave more unused.
_MOST_CLEANUPS = 4
_LARGEST_HISTORY_OF_LISTS = 1 << 20  # Bytes.


def _interpret(graph: Graph) -> Runner:
    return Interpreter.of_graph(graph).run


def _is_part_of_array(node: Node) -> bool:
    """Whether it is left over from one of TensorFlow 1's arrays that has become a buffer."""
    is_flow = node.definition is PACKED and node.outputs[0].dtype is not dtypes.variant
    return is_flow or (node.type == "TensorArrayV3" and node.effect is not node.definition.effect)


def _keeping_list_histories(graph: Graph) -> list[Node]:
    """The loops that give out, for each step, a whole large list. Real lists share their rows."""
    stacks = [
        tensor
        for node in graph.nodes
        if node.definition is PACKED and holds_versions(node.attrs["form"])
        for tensor in node.inputs
        if byte_size(tensor) > _LARGEST_HISTORY_OF_LISTS
    ]
    return [node for node in nodes_needed(graph, stacks) if is_control(node)] if stacks else []


def specialize(graph: Graph, inputs: Sequence[Fact], *more: Rewrite) -> Graph | None:
    """As `simplify`. A loop or a branch is converted only if all of it then compiles."""
    if not options.is_on("loop_optimization", len(graph.nodes)):
        return simplify(graph, inputs, *more)
    kept: dict[Callee, str] = {}
    arrays = ARRAY_REWRITES
    while True:
        rewrites = [*LIST_REWRITES, *arrays, leave_rows_repeated, *OFFSET_REWRITES, *SHORTCUTS]
        rewrites += compile_assertion, *more
        rewrites += *Converter(_interpret, kept).rewrites(), *_LOOP_MOTION
        result = simplify(graph, inputs, *rewrites)
        if result is None:
            return None
        with context.scoped(substitutes=()):
            for _ in range(_MOST_CLEANUPS):
                if (leaner := without_unused(result)) is None:
                    break
                result = leaner
        refused = {
            origin_of(node).callee: reason
            for node in result.nodes
            if is_control(node) and (reason := obstacle(node))
        }
        for node in _keeping_list_histories(result):
            refused[origin_of(node).callee] = "its gradient keeps a list from every step"
        if refused:
            kept |= refused
        elif arrays and any(map(_is_part_of_array, result.nodes)):
            arrays = []
        else:
            return result
