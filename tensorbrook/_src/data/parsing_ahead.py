"""Parsing a block of Example records at once, for a function that parses one and goes on.

Parsing one record costs nearly as much as parsing dozens. So it is taken out of a function whose
other ops must see one element at a time.
"""

from __future__ import annotations

import functools

from tensorbrook._src.core import context
from tensorbrook._src.data import blocks
from tensorbrook._src.data.blocks import Block, Element
from tensorbrook._src.graph.graph import Graph, Node
from tensorbrook._src.graph.replay import extract
from tensorbrook._src.runtime.graph_function import GraphFunction


def _parses_an_argument(node: Node) -> bool:
    if node.type != "ParseExampleV2":
        return False
    record, *others = node.inputs
    is_given = record._dims == () and any(record is each for each in node.graph.arguments)
    return is_given and all(tensor.fact.value is not None for tensor in others)


class ParsingAhead:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._position = list(map(id, node.graph.arguments)).index(id(node.inputs[0]))

    @classmethod
    def of(cls, graph: Graph) -> ParsingAhead | None:
        return next(map(cls, filter(_parses_an_argument, graph.nodes)), None)

    @functools.cached_property
    def rest(self) -> GraphFunction:
        """The function without the parsing. It takes the features after all its own inputs."""
        node, graph = self._node, self._node.graph
        others = [each for each in graph.nodes if each is not node and each.type != "Placeholder"]
        with context.scoped(handler=None, recorders=(), substitutes=()):
            inputs = [*graph.inputs, *node.outputs]
            return GraphFunction(extract(others, inputs, graph.outputs, graph.name))

    def features(self, block: Block) -> list[Element] | None:
        """Those of each element. None if a record is wrong, which the function itself reports."""
        from tensorbrook._src.formats.ops.examples import parse_each  # It loads protobuf.

        records = blocks.stacked(block[self._position])
        constants = [tensor.fact.value for tensor in self._node.inputs[1:]]
        if records is None or records.ndim != 1:
            return None
        try:
            return blocks.elements_of(parse_each(records, constants, self._node.attrs))
        except ValueError:
            return None
