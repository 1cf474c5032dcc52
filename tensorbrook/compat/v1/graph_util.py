"""Cutting down and freezing GraphDefs."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    import tensorbrook as v2
    from tensorbrook._src.compat.v1.graph_util import (
        convert_variables_to_constants as convert_variables_to_constants,
        extract_sub_graph as extract_sub_graph,
        remove_training_nodes as remove_training_nodes,
        tensor_shape_from_node_def_name as tensor_shape_from_node_def_name,
    )

    import_graph_def = v2.import_graph_def

__getattr__, __dir__ = lazy_exports(__name__)
