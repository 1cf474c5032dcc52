"""Top-level names."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook import (
        config as config,
        debugging as debugging,
        errors as errors,
        experimental as experimental,
        nest as nest,
        raw_ops as raw_ops,
        test as test,
    )
    from tensorbrook._src.core.composite import (
        NoneTensorSpec as NoneTensorSpec,
        TensorSpec as TensorSpec,
        TypeSpec as TypeSpec,
        type_spec_from_value as type_spec_from_value,
    )
    from tensorbrook._src.core.conversion import (
        register_tensor_conversion_function as register_tensor_conversion_function,
    )
    from tensorbrook._src.core.dtypes import (
        DType as DType,
        as_dtype as as_dtype,
        bfloat16 as bfloat16,
        bool as bool,
        complex64 as complex64,
        complex128 as complex128,
        double as double,
        float16 as float16,
        float32 as float32,
        float64 as float64,
        half as half,
        int8 as int8,
        int16 as int16,
        int32 as int32,
        int64 as int64,
        resource as resource,
        string as string,
        uint8 as uint8,
        uint16 as uint16,
        uint32 as uint32,
        uint64 as uint64,
        variant as variant,
    )
    from tensorbrook._src.core.indexed_slices import (
        IndexedSlices as IndexedSlices,
        IndexedSlicesSpec as IndexedSlicesSpec,
    )
    from tensorbrook._src.core.shapes import TensorShape as TensorShape
    from tensorbrook._src.core.tensor import Tensor as Tensor
    from tensorbrook._src.library.critical_section import CriticalSection as CriticalSection
    from tensorbrook._src.library.debugging.assertions import (
        Assert as Assert,
        assert_equal as assert_equal,
        assert_greater as assert_greater,
        assert_less as assert_less,
    )
    from tensorbrook._src.library.debugging.structure import assert_rank as assert_rank
    from tensorbrook._src.library.devices import DeviceSpec as DeviceSpec, device as device
    from tensorbrook._src.library.inspection import (
        get_static_value as get_static_value,
        is_symbolic_tensor as is_symbolic_tensor,
        is_tensor as is_tensor,
    )
    from tensorbrook._src.library.printing import (
        get_logger as get_logger,
        print as print,
        timestamp as timestamp,
    )
    from tensorbrook._src.library.python_functions import (
        numpy_function as numpy_function,
        py_function as py_function,
    )
    from tensorbrook._src.state.creation import (
        VariableAggregation as VariableAggregation,
        VariableSynchronization as VariableSynchronization,
        variable_creator_scope as variable_creator_scope,
    )
    from tensorbrook._src.state.module import Module as Module
    from tensorbrook._src.state.name_scope import (
        get_current_name_scope as get_current_name_scope,
        name_scope as name_scope,
    )
    from tensorbrook._src.state.variable import Variable as Variable
    from tensorbrook._src.version import __version__ as __version__

__getattr__, __dir__ = lazy_exports(__name__)
