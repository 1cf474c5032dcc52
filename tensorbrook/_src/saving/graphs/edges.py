"""The inputs of NodeDefs, and an order in which to visit what they join."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple, TypeVar

T = TypeVar("T", bound=Hashable)


class Edge(NamedTuple):
    node: str
    # Among the node's outputs or, in a function, among those of `argument`. -1 for a control edge.
    position: int
    argument: str | None = None

    @property
    def is_control(self) -> bool:
        return self.position < 0


def parse_edge(text: str) -> Edge:
    """`node`, `node:1`, `^node` or, in a function, `node:argument:1`."""
    if text.startswith("^"):
        return Edge(text[1:], -1)
    match text.split(":"):
        case [node]:
            return Edge(node, 0)
        case [node, position] if position.isdecimal():
            return Edge(node, int(position))
        case [node, argument, position] if position.isdecimal() and argument.isidentifier():
            return Edge(node, int(position), argument)
    raise ValueError(f"{text!r} is not the name of a tensor")


def dependencies_first(roots: Iterable[T], dependencies: Callable[[T], Iterable[T]]) -> list[T]:
    """All that `roots` reach, each after what it depends on. Roots so sorted keep their order."""
    order: list[T] = []
    finished: dict[T, bool] = {}
    for root in roots:
        if root in finished:
            continue
        finished[root] = False
        stack = [(root, iter(dependencies(root)))]
        while stack:
            item, remaining = stack[-1]
            for dependency in remaining:
                if dependency not in finished:
                    finished[dependency] = False
                    stack.append((dependency, iter(dependencies(dependency))))
                    break
                if not finished[dependency]:
                    raise ValueError(f"The graph has a cycle through {dependency!r}")
            else:
                finished[stack.pop()[0]] = True
                order.append(item)
    return order
