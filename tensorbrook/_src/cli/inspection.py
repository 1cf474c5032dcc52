"""`tensorbrook inspect`."""

from __future__ import annotations

import argparse
import collections
import itertools
import json
import math
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from tensorbrook._src.cli import dataflow, drawing, runnables, sources
from tensorbrook._src.cli.terminal import printable
from tensorbrook._src.core import errors
from tensorbrook._src.core.shapes import as_dims, format_shape
from tensorbrook._src.formats import atomic
from tensorbrook._src.formats.checkpoints.reader import open_checkpoint
from tensorbrook._src.formats.protos import tensors
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.saving.graphs.library import FunctionLibrary
from tensorbrook._src.saving.models.meta_graphs import public_signatures

Report = dict[str, Any]


def _dtype_name(code: int) -> str:
    try:
        return tensors.dtype_from_enum(code).name
    except TypeError:
        known = code in pb.DataType.values()
        return str(pb.DataType.Name(code)).removeprefix("DT_").lower() if known else str(code)


def _tensor_info(info: Any) -> Report:
    form = info.WhichOneof("encoding")
    if form == "composite_tensor":
        return {
            "form": "composite",
            "parts": [_tensor_info(p) for p in info.composite_tensor.components],
        }
    shape = tensors.shape_from_proto(info.tensor_shape) if info.HasField("tensor_shape") else None
    described = {"dtype": _dtype_name(info.dtype), "shape": shape}
    return described | ({"form": "sparse"} if form == "coo_sparse" else {"tensor": info.name})


def _signature(signature: Any) -> Report:
    sides = {"inputs": signature.inputs, "outputs": signature.outputs}
    return {
        side: {name: _tensor_info(infos[name]) for name in sorted(infos)}
        for side, infos in sides.items()
    }


def _ends(graph_def: Any) -> Report:
    """What a graph without signatures seems to take and to give."""
    names = [node.name for node in graph_def.node if node.op in sources.PLACEHOLDERS]
    try:
        graph = runnables.import_graph(graph_def)
    except (errors.OpError, ValueError, TypeError) as error:
        sides = {"inputs": names, "outputs": sources.final_nodes(graph_def)}
        untyped: Report = {side: {name: {} for name in each} for side, each in sides.items()}
        return untyped | {"import_error": str(error)}

    def described(named: dict[str, Any]) -> Report:
        return {
            name: {"dtype": each.dtype.name, "shape": as_dims(each.shape), "tensor": each.name}
            for name, each in named.items()
        }

    return {
        "inputs": described({name: graph.get_tensor_by_name(f"{name}:0") for name in names}),
        "outputs": described(runnables.final_tensors(graph_def, graph)),
    }


def _graph(meta_graph: Any) -> Report:
    graph_def = meta_graph.graph_def
    functions, library = graph_def.library.function, FunctionLibrary(graph_def)
    nodes = itertools.chain(graph_def.node, *(function.node_def for function in functions))
    counts = collections.Counter(node.op for node in nodes)
    ops = dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))
    signatures = {name: _signature(each) for name, each in public_signatures(meta_graph).items()}
    has_ends = not signatures and not meta_graph.HasField("object_graph_def")
    return {
        "tags": sorted(meta_graph.meta_info_def.tags),
        "tensorflow_version": meta_graph.meta_info_def.tensorflow_version or None,
        "signatures": signatures,
        **(_ends(graph_def) if has_ends else {}),
        "nodes": counts.total(),
        "functions": len(functions),
        "ops": ops,
        "unsupported_ops": [name for name in ops if not library.can_run(name)],
    }


def report(source: sources.Source) -> Report:
    stored = open_checkpoint(source.checkpoint).tensors if source.checkpoint else {}
    return {
        "path": source.path,
        "kind": source.kind,
        "graphs": [_graph(meta_graph) for meta_graph in source.meta_graphs],
        "tensors": {
            name: {"dtype": _dtype_name(each.dtype_code), "shape": each.shape}
            for name, each in sorted(stored.items())
        },
    }


def _type_text(tensor: Report) -> str:
    if "parts" in tensor:
        return f"composite of {', '.join(map(_type_text, tensor['parts']))}"
    if "dtype" not in tensor:
        return ""
    return f"{tensor.get('form', '')} {tensor['dtype']} {format_shape(tensor['shape'])}".lstrip()


def _table(rows: Sequence[Sequence[str]], indent: str) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ((indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in rows)


def _sides(holder: Report, indent: str) -> Iterator[str]:
    rows = [
        (side.removesuffix("s"), name, _type_text(tensor))
        for side in ("inputs", "outputs")
        for name, tensor in holder.get(side, {}).items()
    ]
    return _table(rows, indent)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _graph_lines(graph: Report) -> Iterator[str]:
    tags = f" tagged {','.join(graph['tags'])}" if graph["tags"] else ""
    origin = f", from TensorFlow {graph['tensorflow_version']}" * bool(graph["tensorflow_version"])
    sizes = f"{_count(graph['nodes'], 'node')}, {_count(graph['functions'], 'function')}"
    yield f"Graph{tags}: {sizes}{origin}"
    for name, signature in graph["signatures"].items():
        yield f"  Signature {name}"
        yield from _sides(signature, "    ")
    yield from _sides(graph, "  ")
    if "import_error" in graph:
        yield f"  It cannot be imported: {graph['import_error']}"
    yield "  Ops"
    counts = ", ".join(f"{name}={count}" for name, count in graph["ops"].items())
    yield from textwrap.wrap(counts, 100, initial_indent="    ", subsequent_indent="    ")
    if graph["unsupported_ops"]:
        names = ", ".join(graph["unsupported_ops"])
        yield f"  Cannot run: {names} (only a call that reaches one of these fails)"
    else:
        yield "  tensorbrook has all of these ops."


def _lines(found: Report) -> Iterator[str]:
    yield f"{found['path']}: {found['kind']}"
    for graph in found["graphs"]:
        yield ""
        yield from _graph_lines(graph)
    if stored := found["tensors"]:
        total = sum(math.prod(tensor["shape"]) for tensor in stored.values())
        yield ""
        yield f"Stored: {_count(len(stored), 'tensor')}, {_count(total, 'value')}"
        yield from _table([(_type_text(tensor), name) for name, tensor in stored.items()], "  ")


def main(options: argparse.Namespace) -> None:
    source = sources.recognise(options.path)
    if options.svg:
        flow = dataflow.overview(source.meta_graph(options.tags), options.signature)
        atomic.replace_file(options.svg, drawing.as_svg(flow, source.path).encode())
    elif options.signature:
        raise ValueError("--signature chooses what to draw, so it needs --svg")
    if options.tags:
        source = source._replace(meta_graphs=[source.meta_graph(options.tags)])
    found = report(source)
    print(json.dumps(found, indent=2) if options.json else "\n".join(map(printable, _lines(found))))
