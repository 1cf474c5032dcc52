"""TensorFlow 1's API: TensorFlow 2's, with the names that differ put over it."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook import *

    # isort: split
    import tensorbrook as v2
    import tensorbrook._src.compat.v1.debugging as _debugging
    import tensorbrook._src.compat.v1.flags as _flags
    import tensorbrook._src.compat.v1.initializers as _initializers
    import tensorbrook._src.compat.v1.structured as _structured
    import tensorbrook._src.compat.v1.variables as _variables
    import tensorbrook._src.formats.protos.messages as _messages
    from tensorbrook._src.compat.dimensions import (
        dimension_at_index as dimension_at_index,
        dimension_value as dimension_value,
    )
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
    from tensorbrook._src.compat.session_values import SparseTensorValue as SparseTensorValue
    from tensorbrook._src.compat.v1.assignment import (
        assert_variables_initialized as assert_variables_initialized,
        assign as assign,
        assign_add as assign_add,
        assign_sub as assign_sub,
        batch_scatter_update as batch_scatter_update,
        count_up_to as count_up_to,
        global_variables_initializer as global_variables_initializer,
        is_variable_initialized as is_variable_initialized,
        local_variables_initializer as local_variables_initializer,
        report_uninitialized_variables as report_uninitialized_variables,
        scatter_add as scatter_add,
        scatter_div as scatter_div,
        scatter_max as scatter_max,
        scatter_min as scatter_min,
        scatter_mul as scatter_mul,
        scatter_nd_add as scatter_nd_add,
        scatter_nd_sub as scatter_nd_sub,
        scatter_nd_update as scatter_nd_update,
        scatter_sub as scatter_sub,
        scatter_update as scatter_update,
        tables_initializer as tables_initializer,
        variables_initializer as variables_initializer,
    )
    from tensorbrook._src.compat.v1.behavior import (
        control_flow_v2_enabled as control_flow_v2_enabled,
        disable_control_flow_v2 as disable_control_flow_v2,
        disable_resource_variables as disable_resource_variables,
        disable_v2_behavior as disable_v2_behavior,
        disable_v2_tensorshape as disable_v2_tensorshape,
        enable_control_flow_v2 as enable_control_flow_v2,
        enable_resource_variables as enable_resource_variables,
        enable_v2_behavior as enable_v2_behavior,
        enable_v2_tensorshape as enable_v2_tensorshape,
        resource_variables_enabled as resource_variables_enabled,
    )
    from tensorbrook._src.compat.v1.collections import (
        GraphKeys as GraphKeys,
        add_to_collection as add_to_collection,
        add_to_collections as add_to_collections,
        all_variables as all_variables,
        get_collection as get_collection,
        get_collection_ref as get_collection_ref,
        global_variables as global_variables,
        local_variables as local_variables,
        model_variables as model_variables,
        moving_average_variables as moving_average_variables,
        trainable_variables as trainable_variables,
    )
    from tensorbrook._src.compat.v1.control import (
        case as case,
        colocate_with as colocate_with,
        cond as cond,
        gradients as gradients,
        hessians as hessians,
        py_func as py_func,
        tuple as tuple,
        while_loop as while_loop,
    )
    from tensorbrook._src.compat.v1.debugging import (
        Print as Print,
        add_check_numerics_ops as add_check_numerics_ops,
        assert_equal as assert_equal,
        assert_greater as assert_greater,
        assert_greater_equal as assert_greater_equal,
        assert_less as assert_less,
        assert_less_equal as assert_less_equal,
        assert_near as assert_near,
        assert_negative as assert_negative,
        assert_non_negative as assert_non_negative,
        assert_non_positive as assert_non_positive,
        assert_none_equal as assert_none_equal,
        assert_positive as assert_positive,
        assert_rank as assert_rank,
        assert_rank_at_least as assert_rank_at_least,
        assert_rank_in as assert_rank_in,
        assert_scalar as assert_scalar,
    )
    from tensorbrook._src.compat.v1.device_functions import device as device
    from tensorbrook._src.compat.v1.image import extract_image_patches as extract_image_patches
    from tensorbrook._src.compat.v1.parsing import (
        decode_csv as decode_csv,
        decode_raw as decode_raw,
        parse_example as parse_example,
        parse_single_example as parse_single_example,
        serialize_many_sparse as serialize_many_sparse,
        serialize_sparse as serialize_sparse,
    )
    from tensorbrook._src.compat.v1.partitions import (
        fixed_size_partitioner as fixed_size_partitioner,
        min_max_variable_partitioner as min_max_variable_partitioner,
        variable_axis_size_partitioner as variable_axis_size_partitioner,
    )
    from tensorbrook._src.compat.v1.readers import (
        FixedLengthRecordReader as FixedLengthRecordReader,
        IdentityReader as IdentityReader,
        ReaderBase as ReaderBase,
        TextLineReader as TextLineReader,
        TFRecordReader as TFRecordReader,
        WholeFileReader as WholeFileReader,
    )
    from tensorbrook._src.compat.v1.structured import (
        reduce_join as reduce_join,
        sparse_add as sparse_add,
        sparse_concat as sparse_concat,
        sparse_merge as sparse_merge,
        sparse_reduce_max as sparse_reduce_max,
        sparse_reduce_max_sparse as sparse_reduce_max_sparse,
        sparse_reduce_sum as sparse_reduce_sum,
        sparse_reduce_sum_sparse as sparse_reduce_sum_sparse,
        sparse_segment_mean as sparse_segment_mean,
        sparse_segment_sqrt_n as sparse_segment_sqrt_n,
        sparse_segment_sum as sparse_segment_sum,
        sparse_split as sparse_split,
        string_split as string_split,
        substr as substr,
    )
    from tensorbrook._src.compat.v1.templates import make_template as make_template
    from tensorbrook._src.compat.v1.tensors import (
        arg_max as arg_max,
        arg_min as arg_min,
        argmax as argmax,
        argmin as argmin,
        batch_gather as batch_gather,
        batch_to_space as batch_to_space,
        batch_to_space_nd as batch_to_space_nd,
        bincount as bincount,
        boolean_mask as boolean_mask,
        clip_by_average_norm as clip_by_average_norm,
        confusion_matrix as confusion_matrix,
        constant as constant,
        convert_to_tensor as convert_to_tensor,
        convert_to_tensor_or_indexed_slices as convert_to_tensor_or_indexed_slices,
        convert_to_tensor_or_sparse_tensor as convert_to_tensor_or_sparse_tensor,
        count_nonzero as count_nonzero,
        depth_to_space as depth_to_space,
        div as div,
        expand_dims as expand_dims,
        floor_div as floor_div,
        gather as gather,
        gather_nd as gather_nd,
        multinomial as multinomial,
        norm as norm,
        ones_like as ones_like,
        pad as pad,
        random_poisson as random_poisson,
        reduce_all as reduce_all,
        reduce_any as reduce_any,
        reduce_logsumexp as reduce_logsumexp,
        reduce_max as reduce_max,
        reduce_mean as reduce_mean,
        reduce_min as reduce_min,
        reduce_prod as reduce_prod,
        reduce_sum as reduce_sum,
        reverse_sequence as reverse_sequence,
        setdiff1d as setdiff1d,
        shape as shape,
        size as size,
        space_to_batch as space_to_batch,
        space_to_depth as space_to_depth,
        sparse_matmul as sparse_matmul,
        sparse_to_dense as sparse_to_dense,
        squeeze as squeeze,
        to_bfloat16 as to_bfloat16,
        to_complex64 as to_complex64,
        to_complex128 as to_complex128,
        to_double as to_double,
        to_float as to_float,
        to_int32 as to_int32,
        to_int64 as to_int64,
        transpose as transpose,
        where as where,
        zeros_like as zeros_like,
    )
    from tensorbrook._src.compat.v1.variable_scope import (
        AUTO_REUSE as AUTO_REUSE,
        VariableScope as VariableScope,
        get_local_variable as get_local_variable,
        get_variable as get_variable,
        get_variable_scope as get_variable_scope,
        name_scope as name_scope,
        no_regularizer as no_regularizer,
        op_scope as op_scope,
        variable_op_scope as variable_op_scope,
        variable_scope as variable_scope,
    )
    from tensorbrook._src.core.shapes import Dimension as Dimension
    from tensorbrook._src.library.queues import (
        FIFOQueue as FIFOQueue,
        PaddingFIFOQueue as PaddingFIFOQueue,
        PriorityQueue as PriorityQueue,
        QueueBase as QueueBase,
        RandomShuffleQueue as RandomShuffleQueue,
    )
    from tensorbrook._src.library.random.seeds import get_seed as get_seed
    from tensorbrook._src.saving.graphs.wrapped import wrap_function as wrap_function
    from tensorbrook.compat.v1 import (
        app as app,
        data as data,
        debugging as debugging,
        distributions as distributions,
        dtypes as dtypes,
        experimental as experimental,
        feature_column as feature_column,
        gfile as gfile,
        graph_util as graph_util,
        image as image,
        initializers as initializers,
        io as io,
        linalg as linalg,
        logging as logging,
        lookup as lookup,
        losses as losses,
        manip as manip,
        math as math,
        metrics as metrics,
        nn as nn,
        profiler as profiler,
        python_io as python_io,
        ragged as ragged,
        random as random,
        saved_model as saved_model,
        sets as sets,
        sparse as sparse,
        spectral as spectral,
        strings as strings,
        summary as summary,
        train as train,
    )

    AttrValue = _messages.pb.AttrValue
    ConfigProto = _messages.pb.ConfigProto
    Event = _messages.pb.Event
    FixedLenFeature = v2.io.FixedLenFeature
    FixedLenSequenceFeature = v2.io.FixedLenSequenceFeature
    GPUOptions = _messages.pb.GPUOptions
    GraphDef = _messages.pb.GraphDef
    GraphOptions = _messages.pb.GraphOptions
    HistogramProto = _messages.pb.HistogramProto
    LogMessage = _messages.pb.LogMessage
    MetaGraphDef = _messages.pb.MetaGraphDef
    NameAttrList = _messages.pb.NameAttrList
    NoGradient = v2.no_gradient
    NodeDef = _messages.pb.NodeDef
    NotDifferentiable = v2.no_gradient
    OpError = v2.errors.OpError
    OptimizerOptions = _messages.pb.OptimizerOptions
    RunMetadata = _messages.pb.RunMetadata
    RunOptions = _messages.pb.RunOptions
    SparseFeature = v2.io.SparseFeature
    SessionLog = _messages.pb.SessionLog
    Summary = _messages.pb.Summary
    SummaryMetadata = _messages.pb.SummaryMetadata
    TensorInfo = _messages.pb.TensorInfo
    VERSION = v2.version.VERSION
    VarLenFeature = v2.io.VarLenFeature
    Variable = _variables.VariableV1
    __version__ = v2.__version__
    accumulate_n = v2.math.accumulate_n
    angle = v2.math.angle
    assert_integer = v2.debugging.assert_integer
    assert_proper_iterable = v2.debugging.assert_proper_iterable
    assert_same_float_dtype = v2.debugging.assert_same_float_dtype
    assert_type = v2.debugging.assert_type
    betainc = v2.math.betainc
    ceil = v2.math.ceil
    check_numerics = v2.debugging.check_numerics
    cholesky = v2.linalg.cholesky
    cholesky_solve = v2.linalg.cholesky_solve
    conj = v2.math.conj
    constant_initializer = _initializers.Constant
    cross = v2.linalg.cross
    cumprod = v2.math.cumprod
    decode_base64 = v2.io.decode_base64
    decode_compressed = v2.io.decode_compressed
    decode_json_example = v2.io.decode_json_example
    deserialize_many_sparse = v2.io.deserialize_many_sparse
    diag = v2.linalg.tensor_diag
    diag_part = v2.linalg.tensor_diag_part
    digamma = v2.math.digamma
    div_no_nan = v2.math.divide_no_nan
    encode_base64 = v2.io.encode_base64
    erf = v2.math.erf
    erfc = v2.math.erfc
    expm1 = v2.math.expm1
    fake_quant_with_min_max_args = v2.quantization.fake_quant_with_min_max_args
    fake_quant_with_min_max_args_gradient = v2.quantization.fake_quant_with_min_max_args_gradient
    fake_quant_with_min_max_vars = v2.quantization.fake_quant_with_min_max_vars
    fake_quant_with_min_max_vars_gradient = v2.quantization.fake_quant_with_min_max_vars_gradient
    fake_quant_with_min_max_vars_per_channel = (
        v2.quantization.fake_quant_with_min_max_vars_per_channel
    )
    fake_quant_with_min_max_vars_per_channel_gradient = (
        v2.quantization.fake_quant_with_min_max_vars_per_channel_gradient
    )
    fft = v2.signal.fft
    fft2d = v2.signal.fft2d
    fft3d = v2.signal.fft3d
    flags = _flags
    floordiv = v2.math.floordiv
    floormod = v2.math.floormod
    global_norm = v2.linalg.global_norm
    glorot_normal_initializer = _initializers.GlorotNormal
    glorot_uniform_initializer = _initializers.GlorotUniform
    ifft = v2.signal.ifft
    ifft2d = v2.signal.ifft2d
    ifft3d = v2.signal.ifft3d
    igamma = v2.math.igamma
    igammac = v2.math.igammac
    imag = v2.math.imag
    initialize_all_tables = tables_initializer
    initialize_all_variables = global_variables_initializer
    initialize_local_variables = local_variables_initializer
    initialize_variables = variables_initializer
    invert_permutation = v2.math.invert_permutation
    is_finite = v2.math.is_finite
    is_inf = v2.math.is_inf
    is_nan = v2.math.is_nan
    is_non_decreasing = v2.math.is_non_decreasing
    is_numeric_tensor = v2.debugging.is_numeric_tensor
    is_strictly_increasing = v2.math.is_strictly_increasing
    lbeta = v2.math.lbeta
    lgamma = v2.math.lgamma
    lin_space = v2.linspace
    log = v2.math.log
    log1p = v2.math.log1p
    log_sigmoid = v2.math.log_sigmoid
    logical_xor = v2.math.logical_xor
    matching_files = v2.io.matching_files
    matrix_band_part = v2.linalg.band_part
    matrix_determinant = v2.linalg.det
    matrix_diag = v2.linalg.diag
    matrix_diag_part = v2.linalg.diag_part
    matrix_inverse = v2.linalg.inv
    matrix_set_diag = v2.linalg.set_diag
    matrix_solve = v2.linalg.solve
    matrix_solve_ls = v2.linalg.lstsq
    matrix_transpose = v2.linalg.matrix_transpose
    matrix_triangular_solve = v2.linalg.triangular_solve
    mod = v2.math.floormod
    ones_initializer = _initializers.Ones
    orthogonal_initializer = _initializers.Orthogonal
    parse_single_sequence_example = v2.io.parse_single_sequence_example
    parse_tensor = v2.io.parse_tensor
    polygamma = v2.math.polygamma
    qr = v2.linalg.qr
    random_crop = v2.image.random_crop
    random_gamma = v2.random.gamma
    random_normal = v2.random.normal
    random_normal_initializer = _initializers.RandomNormal
    random_shuffle = v2.random.shuffle
    random_uniform = v2.random.uniform
    random_uniform_initializer = _initializers.RandomUniform
    read_file = v2.io.read_file
    real = v2.math.real
    reciprocal = v2.math.reciprocal
    regex_replace = v2.strings.regex_replace
    reverse_v2 = v2.reverse
    rint = v2.math.rint
    rsqrt = v2.math.rsqrt
    segment_max = v2.math.segment_max
    segment_mean = v2.math.segment_mean
    segment_min = v2.math.segment_min
    segment_prod = v2.math.segment_prod
    segment_sum = v2.math.segment_sum
    self_adjoint_eig = v2.linalg.eigh
    self_adjoint_eigvals = v2.linalg.eigvalsh
    serialize_tensor = v2.io.serialize_tensor
    set_random_seed = v2.random.set_seed
    sparse_fill_empty_rows = v2.sparse.fill_empty_rows
    sparse_mask = v2.sparse.mask
    sparse_maximum = v2.sparse.maximum
    sparse_minimum = v2.sparse.minimum
    sparse_reorder = v2.sparse.reorder
    sparse_reset_shape = v2.sparse.reset_shape
    sparse_reshape = v2.sparse.reshape
    sparse_retain = v2.sparse.retain
    sparse_slice = v2.sparse.slice
    sparse_softmax = v2.sparse.softmax
    sparse_tensor_dense_matmul = v2.sparse.sparse_dense_matmul
    sparse_tensor_to_dense = v2.sparse.to_dense
    sparse_to_indicator = v2.sparse.to_indicator
    sparse_transpose = v2.sparse.transpose
    squared_difference = v2.math.squared_difference
    string_join = v2.strings.join
    string_strip = v2.strings.strip
    string_to_hash_bucket = _structured.to_hash_bucket
    string_to_hash_bucket_fast = v2.strings.to_hash_bucket_fast
    string_to_hash_bucket_strong = v2.strings.to_hash_bucket_strong
    string_to_number = _structured.to_number
    svd = v2.linalg.svd
    tensor_scatter_add = v2.tensor_scatter_nd_add
    tensor_scatter_sub = v2.tensor_scatter_nd_sub
    tensor_scatter_update = v2.tensor_scatter_nd_update
    trace = v2.linalg.trace
    truncated_normal = v2.random.truncated_normal
    truncated_normal_initializer = _initializers.TruncatedNormal
    uniform_unit_scaling_initializer = _initializers.UniformUnitScaling
    unsorted_segment_max = v2.math.unsorted_segment_max
    unsorted_segment_mean = v2.math.unsorted_segment_mean
    unsorted_segment_min = v2.math.unsorted_segment_min
    unsorted_segment_prod = v2.math.unsorted_segment_prod
    unsorted_segment_sqrt_n = v2.math.unsorted_segment_sqrt_n
    unsorted_segment_sum = v2.math.unsorted_segment_sum
    variance_scaling_initializer = _initializers.VarianceScaling
    verify_tensor_all_finite = _debugging.assert_all_finite
    where_v2 = v2.where
    write_file = v2.io.write_file
    zeros_initializer = _initializers.Zeros
    zeta = v2.math.zeta
    del autodiff, eig, eigvals
    del get_current_name_scope, inside_function, replace_tensorflow

__getattr__, __dir__ = lazy_exports(
    __name__, unlisted={"tensorbrook._src.compat.v1.keras_2": ("keras", "layers")}
)
