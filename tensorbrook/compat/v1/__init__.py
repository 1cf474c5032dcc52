"""TensorFlow 1's API."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.compat.graph_mode import (
        disable_eager_execution as disable_eager_execution,
        enable_eager_execution as enable_eager_execution,
        executing_eagerly_outside_functions as executing_eagerly_outside_functions,
        get_default_graph as get_default_graph,
        placeholder as placeholder,
        placeholder_with_default as placeholder_with_default,
        reset_default_graph as reset_default_graph,
        sparse_placeholder as sparse_placeholder,
    )
    from tensorbrook._src.compat.session import (
        InteractiveSession as InteractiveSession,
        Session as Session,
        get_default_session as get_default_session,
    )
    from tensorbrook._src.compat.v1.messages import (
        AttrValue as AttrValue,
        ConfigProto as ConfigProto,
        GPUOptions as GPUOptions,
        GraphDef as GraphDef,
        MetaGraphDef as MetaGraphDef,
        NodeDef as NodeDef,
        RunMetadata as RunMetadata,
        RunOptions as RunOptions,
    )
    from tensorbrook._src.saving.graphs.importing import import_graph_def as import_graph_def
    from tensorbrook._src.saving.graphs.wrapped import wrap_function as wrap_function

__getattr__, __dir__ = lazy_exports(__name__)
