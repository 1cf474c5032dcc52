"""TensorFlow's API on a runtime that generates its own machine code."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports
from tensorbrook._src.wiring import register_gpus_if_wanted

if TYPE_CHECKING:
    from tensorbrook import (
        audio as audio,
        autodiff as autodiff,
        autograph as autograph,
        bitwise as bitwise,
        compat as compat,
        config as config,
        data as data,
        debugging as debugging,
        distribute as distribute,
        dtypes as dtypes,
        errors as errors,
        experimental as experimental,
        feature_column as feature_column,
        graph_util as graph_util,
        image as image,
        io as io,
        linalg as linalg,
        lookup as lookup,
        math as math,
        nest as nest,
        nn as nn,
        profiler as profiler,
        quantization as quantization,
        queue as queue,
        ragged as ragged,
        random as random,
        raw_ops as raw_ops,
        saved_model as saved_model,
        sets as sets,
        signal as signal,
        sparse as sparse,
        strings as strings,
        summary as summary,
        sysconfig as sysconfig,
        test as test,
        train as train,
        types as types,
        version as version,
    )
    from tensorbrook._src.autodiff.custom_gradient import (
        custom_gradient as custom_gradient,
        grad_pass_through as grad_pass_through,
        recompute_grad as recompute_grad,
    )
    from tensorbrook._src.autodiff.operands import UnconnectedGradients as UnconnectedGradients
    from tensorbrook._src.autodiff.registration import (
        RegisterGradient as RegisterGradient,
        no_gradient as no_gradient,
    )
    from tensorbrook._src.compat.alias import replace_tensorflow as replace_tensorflow
    from tensorbrook._src.core.composite import (
        NoneTensorSpec as NoneTensorSpec,
        TensorSpec as TensorSpec,
        TypeSpec as TypeSpec,
        type_spec_from_value as type_spec_from_value,
    )
    from tensorbrook._src.core.conversion import (
        register_tensor_conversion_function as register_tensor_conversion_function,
    )
    from tensorbrook._src.core.device_names import DeviceSpec as DeviceSpec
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
    from tensorbrook._src.core.sparse_tensor import (
        SparseTensor as SparseTensor,
        SparseTensorSpec as SparseTensorSpec,
    )
    from tensorbrook._src.core.tensor import Tensor as Tensor
    from tensorbrook._src.devices.placement import device as device
    from tensorbrook._src.extension.loading import (
        load_library as load_library,
        load_op_library as load_op_library,
    )
    from tensorbrook._src.formats.protos.tensors import (
        make_ndarray as make_ndarray,
        make_tensor_proto as make_tensor_proto,
    )
    from tensorbrook._src.graph.graph import Graph as Graph, Operation as Operation
    from tensorbrook._src.library.arrays.blocks import (
        batch_to_space as batch_to_space,
        extract_volume_patches as extract_volume_patches,
        required_space_to_batch_paddings as required_space_to_batch_paddings,
        space_to_batch as space_to_batch,
    )
    from tensorbrook._src.library.arrays.indexing import (
        boolean_mask as boolean_mask,
        gather as gather,
        gather_nd as gather_nd,
        newaxis as newaxis,
        one_hot as one_hot,
        scatter_nd as scatter_nd,
        slice as slice,
        strided_slice as strided_slice,
        tensor_scatter_nd_add as tensor_scatter_nd_add,
        tensor_scatter_nd_max as tensor_scatter_nd_max,
        tensor_scatter_nd_min as tensor_scatter_nd_min,
        tensor_scatter_nd_sub as tensor_scatter_nd_sub,
        tensor_scatter_nd_update as tensor_scatter_nd_update,
        unravel_index as unravel_index,
        where as where,
    )
    from tensorbrook._src.library.arrays.initializers import (
        constant_initializer as constant_initializer,
        ones_initializer as ones_initializer,
        random_normal_initializer as random_normal_initializer,
        random_uniform_initializer as random_uniform_initializer,
        zeros_initializer as zeros_initializer,
    )
    from tensorbrook._src.library.arrays.joining import (
        concat as concat,
        dynamic_partition as dynamic_partition,
        dynamic_stitch as dynamic_stitch,
        meshgrid as meshgrid,
        pad as pad,
        parallel_stack as parallel_stack,
        repeat as repeat,
        split as split,
        stack as stack,
        tile as tile,
        unstack as unstack,
    )
    from tensorbrook._src.library.arrays.ordering import (
        argsort as argsort,
        linspace as linspace,
        reverse as reverse,
        reverse_sequence as reverse_sequence,
        roll as roll,
        searchsorted as searchsorted,
        sequence_mask as sequence_mask,
        sort as sort,
        unique as unique,
        unique_with_counts as unique_with_counts,
    )
    from tensorbrook._src.library.arrays.shaping import (
        bitcast as bitcast,
        broadcast_dynamic_shape as broadcast_dynamic_shape,
        broadcast_static_shape as broadcast_static_shape,
        broadcast_to as broadcast_to,
        ensure_shape as ensure_shape,
        expand_dims as expand_dims,
        guarantee_const as guarantee_const,
        identity as identity,
        identity_n as identity_n,
        rank as rank,
        reshape as reshape,
        shape as shape,
        shape_n as shape_n,
        size as size,
        squeeze as squeeze,
        stop_gradient as stop_gradient,
        transpose as transpose,
    )
    from tensorbrook._src.library.clipping import (
        clip_by_global_norm as clip_by_global_norm,
        clip_by_norm as clip_by_norm,
        clip_by_value as clip_by_value,
    )
    from tensorbrook._src.library.creation import (
        constant as constant,
        convert_to_tensor as convert_to_tensor,
        fill as fill,
        ones as ones,
        ones_like as ones_like,
        range as range,
        zeros as zeros,
        zeros_like as zeros_like,
    )
    from tensorbrook._src.library.critical_section import CriticalSection as CriticalSection
    from tensorbrook._src.library.debugging.assertions import (
        Assert as Assert,
        assert_equal as assert_equal,
        assert_greater as assert_greater,
        assert_less as assert_less,
    )
    from tensorbrook._src.library.debugging.structure import assert_rank as assert_rank
    from tensorbrook._src.library.differentiation.gradient_tape import GradientTape as GradientTape
    from tensorbrook._src.library.differentiation.symbolic import (
        AggregationMethod as AggregationMethod,
        gradients as gradients,
        hessians as hessians,
    )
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
    from tensorbrook._src.library.flow.vectorize import vectorized_map as vectorized_map
    from tensorbrook._src.library.inspection import (
        get_static_value as get_static_value,
        is_symbolic_tensor as is_symbolic_tensor,
        is_tensor as is_tensor,
    )
    from tensorbrook._src.library.linalg.decompositions import eig as eig, eigvals as eigvals
    from tensorbrook._src.library.linalg.diagonals import eye as eye
    from tensorbrook._src.library.linalg.matrix_functions import (
        matrix_square_root as matrix_square_root,
    )
    from tensorbrook._src.library.linalg.norms import norm as norm
    from tensorbrook._src.library.linalg.products import (
        einsum as einsum,
        matmul as matmul,
        tensordot as tensordot,
    )
    from tensorbrook._src.library.math.casting import cast as cast, saturate_cast as saturate_cast
    from tensorbrook._src.library.math.counting import (
        histogram_fixed_width as histogram_fixed_width,
        histogram_fixed_width_bins as histogram_fixed_width_bins,
    )
    from tensorbrook._src.library.math.elementwise import (
        abs as abs,
        acos as acos,
        acosh as acosh,
        add as add,
        add_n as add_n,
        asin as asin,
        asinh as asinh,
        atan as atan,
        atan2 as atan2,
        atanh as atanh,
        complex as complex,
        cos as cos,
        cosh as cosh,
        divide as divide,
        equal as equal,
        exp as exp,
        floor as floor,
        greater as greater,
        greater_equal as greater_equal,
        less as less,
        less_equal as less_equal,
        logical_and as logical_and,
        logical_not as logical_not,
        logical_or as logical_or,
        maximum as maximum,
        minimum as minimum,
        multiply as multiply,
        negative as negative,
        not_equal as not_equal,
        pow as pow,
        realdiv as realdiv,
        round as round,
        scalar_mul as scalar_mul,
        sigmoid as sigmoid,
        sign as sign,
        sin as sin,
        sinh as sinh,
        sqrt as sqrt,
        square as square,
        subtract as subtract,
        tan as tan,
        tanh as tanh,
        truediv as truediv,
        truncatediv as truncatediv,
        truncatemod as truncatemod,
    )
    from tensorbrook._src.library.math.ranking import approx_top_k as approx_top_k
    from tensorbrook._src.library.math.reductions import (
        argmax as argmax,
        argmin as argmin,
        cumsum as cumsum,
        reduce_all as reduce_all,
        reduce_any as reduce_any,
        reduce_logsumexp as reduce_logsumexp,
        reduce_max as reduce_max,
        reduce_mean as reduce_mean,
        reduce_min as reduce_min,
        reduce_prod as reduce_prod,
        reduce_sum as reduce_sum,
    )
    from tensorbrook._src.library.nn.convolution_ops import (
        conv as conv,
        conv2d_backprop_filter_v2 as conv2d_backprop_filter_v2,
        conv2d_backprop_input_v2 as conv2d_backprop_input_v2,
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
    from tensorbrook._src.library.ragged.creation import (
        ragged_fill_empty_rows as ragged_fill_empty_rows,
        ragged_fill_empty_rows_grad as ragged_fill_empty_rows_grad,
    )
    from tensorbrook._src.library.ragged.tensor import (
        RaggedTensor as RaggedTensor,
        RaggedTensorSpec as RaggedTensorSpec,
    )
    from tensorbrook._src.library.random.stateless import (
        random_index_shuffle as random_index_shuffle,
    )
    from tensorbrook._src.library.signal.fourier_ops import (
        fftnd as fftnd,
        ifftnd as ifftnd,
        irfftnd as irfftnd,
        rfftnd as rfftnd,
    )
    from tensorbrook._src.library.sparse.sets import edit_distance as edit_distance
    from tensorbrook._src.library.strings.elementwise import (
        as_string as as_string,
        fingerprint as fingerprint,
    )
    from tensorbrook._src.saving.graphs.importing import import_graph_def as import_graph_def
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
    from tensorbrook._src.state.tensor_array import (
        TensorArray as TensorArray,
        TensorArraySpec as TensorArraySpec,
    )
    from tensorbrook._src.state.variable import Variable as Variable
    from tensorbrook._src.tracing.function import function as function
    from tensorbrook._src.version import __version__ as __version__

    space_to_batch_nd = space_to_batch

__getattr__, __dir__ = lazy_exports(
    __name__,
    unlisted={
        "tensorbrook._src.compat.keras.namespace": (
            "keras",
            "initializers",
            "losses",
            "metrics",
            "optimizers",
        )
    },
)

register_gpus_if_wanted()
