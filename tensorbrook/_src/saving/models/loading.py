"""tf.saved_model.load."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.core import context, errors
from tensorbrook._src.formats import filesystems
from tensorbrook._src.saving.models import files
from tensorbrook._src.saving.models.load_graph import GraphLoader
from tensorbrook._src.saving.models.load_objects import ObjectLoader
from tensorbrook._src.saving.models.options import LoadOptions


def load(export_dir: filesystems.Path, tags: Any = None, options: LoadOptions | None = None) -> Any:
    """The object that was saved in a folder, with its variables, functions and `signatures`.

    `tags` picks one of several graphs. A model from TensorFlow 1 also has `graph` and `prune`.
    """
    export = files.read_saved_model(export_dir)
    has_objects = export.proto.meta_graphs[0].HasField("object_graph_def")
    has_objects &= len(export.proto.meta_graphs) == 1
    try:
        meta_graph = export.meta_graph(tags)
    except RuntimeError as error:
        raise ValueError(str(error)) if has_objects else error from None
    kind = ObjectLoader if has_objects else GraphLoader
    with context.scoped(handler=None, recorders=(), substitutes=()):
        try:
            loader = kind(export, meta_graph, options or LoadOptions())
            root = loader.build()
            loader.restore()
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
            raise export.damaged(error) from error
        except errors.NotFoundError as error:
            raise FileNotFoundError(error.message) if has_objects else error from None
    vars(root).update(
        tensorflow_version=meta_graph.meta_info_def.tensorflow_version,
        tensorflow_git_version=meta_graph.meta_info_def.tensorflow_git_version,
    )
    return root
