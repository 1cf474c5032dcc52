"""What a picture of a model shows: the paths from inputs to outputs, in few enough boxes."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from tensorbrook._src.cli import sources
from tensorbrook._src.saving.graphs.library import MAX_CALL_DEPTH

INPUT, OUTPUT, OP, SCOPE = "input", "output", "op", "scope"
# Name scopes are merged to come under the first number, but not down to the second.
_MOST_BOXES, _FEWEST_BOXES = 80, 8
_MAX_NODES = 1_000_000
_CALLS = ("PartitionedCall", "StatefulPartitionedCall")


class Box(NamedTuple):
    kind: str
    title: str
    detail: str
    parents: list[int]  # Positions of the boxes that it reads.


class _Node(NamedTuple):
    op: str
    path: tuple[str, ...]
    inputs: Sequence[str]


def _output_index(edge: str) -> str:
    index = edge.rpartition(":")[2]
    return index if ":" in edge and index.isdigit() else "0"


def _flattened(graph_def: Any) -> dict[str, _Node]:
    """All nodes by a unique key, with each call replaced by its function's nodes."""
    functions = {each.signature.name: each for each in graph_def.library.function}
    nodes: dict[str, _Node] = {}
    waiting: list[tuple[Any, str, tuple[str, ...], int]] = [(graph_def.node, "", (), 0)]
    while waiting:
        node_defs, prefix, scope, depth = waiting.pop()
        for node in node_defs:
            key, path = prefix + node.name, (*scope, *node.name.split("/"))
            inputs = [prefix + edge for edge in node.input if not edge.startswith("^")]
            function = functions.get(node.attr["f"].func.name if node.op in _CALLS else node.op)
            if function is None or depth >= MAX_CALL_DEPTH:
                nodes[key] = _Node(node.op, path, inputs)
                continue
            inner = f"{key}>"
            waiting.append((function.node_def, inner, path[:-1], depth + 1))
            for argument, edge in zip(function.signature.input_arg, inputs, strict=False):
                nodes[inner + argument.name] = _Node("Identity", path, [edge])
            for index, result in enumerate(function.signature.output_arg):
                nodes[f"{key}:{index}"] = _Node(
                    "Identity", path, [inner + function.ret[result.name]]
                )
        if len(nodes) > _MAX_NODES:
            raise ValueError(f"the graph is too large to draw: it has over {_MAX_NODES:,} nodes")
    return nodes


def _producer(edge: str, nodes: Mapping[str, _Node]) -> str:
    """The key of the node that makes a tensor, looking through nodes that only pass it on."""
    passed = set()
    while True:
        name = sources.node_of(edge)
        key = name if name in nodes else f"{name}:{_output_index(edge)}"
        node = nodes.get(key)
        if node is None or node.op != "Identity" or not node.inputs or key in passed:
            return key
        passed.add(key)
        edge = node.inputs[0]


def _reachable(starts: Iterable[str], edges: Mapping[str, Sequence[str]]) -> dict[str, None]:
    found, waiting = dict.fromkeys(starts), list(starts)
    while waiting:
        fresh = [key for key in edges.get(waiting.pop(), ()) if key not in found]
        found |= dict.fromkeys(fresh)
        waiting += fresh
    return found


def _tensor_names(info: Any) -> list[str]:
    if info.HasField("composite_tensor"):
        return [name for part in info.composite_tensor.components for name in _tensor_names(part)]
    return [info.coo_sparse.values_tensor_name if info.HasField("coo_sparse") else info.name]


def _ends(meta_graph: Any, signature: str | None) -> list[dict[str, list[str]]]:
    """The tensors of the inputs and of the outputs, by their labels."""
    graph_def = meta_graph.graph_def
    if meta_graph.signature_def or signature:
        chosen = meta_graph.signature_def[sources.signature_name(meta_graph, signature)]
        sides = chosen.inputs, chosen.outputs
        return [{name: _tensor_names(side[name]) for name in sorted(side)} for side in sides]
    inputs = [node.name for node in graph_def.node if node.op in sources.PLACEHOLDERS]
    return [{name: [name] for name in side} for side in (inputs, sources.final_nodes(graph_def))]


def _scope_depth(paths: Sequence[tuple[str, ...]]) -> int:
    depth, deepest = 1, max(map(len, paths), default=1)
    while depth < deepest:
        now, deeper = (len({path[:length] for path in paths}) for length in (depth, depth + 1))
        if deeper > _MOST_BOXES and now > _FEWEST_BOXES:
            break
        depth += 1
    return depth


def _box(members: Sequence[_Node], depth: int, parents: list[int]) -> Box:
    if len(members) == 1:
        return Box(OP, members[0].op, "/".join(members[0].path), parents)
    kinds = [op for op, _ in collections.Counter(node.op for node in members).most_common()]
    title = "/".join(members[0].path[:depth][-2:])
    return Box(SCOPE, title, f"{len(members)} ops: {', '.join(kinds)}", parents)


def overview(meta_graph: Any, signature: str | None) -> list[Box]:
    """Weights and constants are left out: they are all that does not depend on an input."""
    nodes = _flattened(meta_graph.graph_def)
    inputs, outputs = _ends(meta_graph, signature)
    fed = {_producer(edge, nodes): label for label, edges in inputs.items() for edge in edges}
    results = {label: [_producer(e, nodes) for e in edges] for label, edges in outputs.items()}
    parents = {
        key: [_producer(edge, nodes) for edge in node.inputs]
        for key, node in nodes.items()
        if key not in fed and node.op != "Identity"
    }
    needed = _reachable([key for keys in results.values() for key in keys], parents)
    children = collections.defaultdict(list)
    for key in needed:
        for parent in parents.get(key, ()):
            children[parent].append(key)
    shown = [key for key in _reachable(fed, children) if key in parents]
    shown = shown or [key for key in needed if key in parents]

    depth = _scope_depth([nodes[key].path for key in shown])
    groups = collections.defaultdict(list)
    for key in shown:
        groups[nodes[key].path[:depth] if len(shown) > _MOST_BOXES else key].append(key)
    place = {key: list(inputs).index(label) for key, label in fed.items()}
    place |= {key: at for at, keys in enumerate(groups.values(), len(inputs)) for key in keys}

    def places(keys: Iterable[str]) -> list[int]:
        return sorted({place[key] for key in keys if key in place})

    boxes = [Box(INPUT, label, INPUT, []) for label in inputs]
    for keys in groups.values():
        read = places(parent for key in keys for parent in parents[key])
        boxes.append(
            _box([nodes[key] for key in keys], depth, [p for p in read if p != len(boxes)])
        )
    return boxes + [Box(OUTPUT, label, OUTPUT, places(keys)) for label, keys in results.items()]
