"""GraphDefs in files."""

from __future__ import annotations

import os
from typing import Any

from tensorbrook._src.core import errors
from tensorbrook._src.formats import atomic, filesystems, staging
from tensorbrook._src.formats.protos import parsing
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.graph.graph import Graph


def write_graph(graph_or_graph_def: Any, logdir: Any, name: str, as_text: bool = True) -> str:
    """Writes a graph or a GraphDef to `logdir/name`, and returns that path."""
    is_graph = isinstance(graph_or_graph_def, Graph)
    message = graph_or_graph_def.as_graph_def() if is_graph else graph_or_graph_def
    path = os.path.join(filesystems.as_text(logdir), name)
    data = parsing.to_text(message).encode() if as_text else message.SerializeToString()
    staging.prepare_folder(os.path.dirname(path) or ".")
    atomic.replace_file(path, data)
    return path


def read_message(kind: Any, path: Any) -> Any:
    """The message in a file, in the binary form or the text form."""
    name = filesystems.as_text(path)
    data = filesystems.read_bytes(name)
    if not data:
        raise errors.DataLossError(None, None, f"{name} is empty, and so is not a {kind.__name__}")
    first, second = parsing.parse_binary, parsing.parse_text
    if name.endswith("txt"):
        first, second = second, first  # type: ignore[assignment]
    try:
        return first(kind, data, name)
    except errors.DataLossError as error:
        try:
            return second(kind, data, name)
        except errors.DataLossError:
            raise error from None


def read_graph_def(path: Any) -> Any:
    return read_message(pb.GraphDef, path)
