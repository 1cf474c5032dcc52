"""Top-level names: functions, graphs and control flow."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook import autograph as autograph, types as types
    from tensorbrook._src.graph.graph import Graph as Graph, Operation as Operation
    from tensorbrook._src.library.flow.branches import (
        case as case,
        cond as cond,
        switch_case as switch_case,
    )
    from tensorbrook._src.library.flow.loops import while_loop as while_loop
    from tensorbrook._src.library.flow.mapping import (
        foldl as foldl,
        foldr as foldr,
        map_fn as map_fn,
        scan as scan,
    )
    from tensorbrook._src.library.flow.optional import OptionalSpec as OptionalSpec
    from tensorbrook._src.library.flow.scopes import (
        control_dependencies as control_dependencies,
        executing_eagerly as executing_eagerly,
        group as group,
        init_scope as init_scope,
        inside_function as inside_function,
        no_op as no_op,
        tuple as tuple,
    )
    from tensorbrook._src.library.vectorize import vectorized_map as vectorized_map
    from tensorbrook._src.state.tensor_array import (
        TensorArray as TensorArray,
        TensorArraySpec as TensorArraySpec,
    )
    from tensorbrook._src.tracing.function import function as function

__getattr__, __dir__ = lazy_exports(__name__)
