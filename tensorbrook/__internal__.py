"""What TensorFlow offers to Keras and to no other program."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    import tensorbrook._src.compat.private.decorators as decorators
    import tensorbrook._src.compat.private.dispatch as dispatching
    import tensorbrook._src.compat.private.distribution as distribution
    import tensorbrook._src.compat.private.eager_context as eager
    import tensorbrook._src.compat.private.framework as framework
    import tensorbrook._src.compat.private.functions as functions
    import tensorbrook._src.compat.private.nests as nests
    import tensorbrook._src.compat.private.tracking as trackables
    import tensorbrook._src.compat.private.version_two as version_two
    from tensorbrook._src.compat.keras.internal import FuncGraph as FuncGraph, types as types
    from tensorbrook._src.compat.keras.legacy import (
        feature_column as feature_column,
        get_name_scope as get_name_scope,
        mixed_precision as mixed_precision,
        ops as ops,
        register_call_context_function as register_call_context_function,
        register_clear_session_function as register_clear_session_function,
        register_get_session_function as register_get_session_function,
        register_load_model_function as register_load_model_function,
        saved_model as saved_model,
        train as train,
    )
    from tensorbrook._src.compat.private.saved_models import load_context as load_context
    from tensorbrook._src.core.composite import CompositeTensor as CompositeTensor
    from tensorbrook._src.core.tensor import EagerTensor as EagerTensor
    from tensorbrook._src.graph.graph import SymbolicTensor as SymbolicTensor

    autograph = functions
    decorator = decorators
    dispatch = dispatching
    distribute = distribution
    eager_context = eager
    function = functions
    nest = nests
    smart_cond = framework
    tf2 = version_two
    tracking = trackables

__getattr__, __dir__ = lazy_exports(__name__)
