"""The messages that describe tensors and graphs. `notation` explains how they are written."""

DATA_TYPES = """
    FLOAT DOUBLE INT32 UINT8 INT16 INT8 STRING COMPLEX64 INT64 BOOL QINT8 QUINT8 QINT32 BFLOAT16
    QINT16 QUINT16 UINT16 COMPLEX128 HALF RESOURCE VARIANT UINT32 UINT64 FLOAT8_E5M2 FLOAT8_E4M3FN
    FLOAT8_E4M3FNUZ FLOAT8_E4M3B11FNUZ FLOAT8_E5M2FNUZ INT4 UINT4 INT2 UINT2 FLOAT4_E2M1FN
"""
# The code of a reference to a variable of some type is that type's code plus this.
REFERENCE_OFFSET = 100

_DATA_TYPE_VALUES = ", ".join(
    f"{code} DT_{name}, {code + REFERENCE_OFFSET} DT_{name}_REF"
    for code, name in enumerate(DATA_TYPES.split(), 1)
)

MODULES = {
    "core.framework.types_pb2": f"""
        enum DataType: 0 DT_INVALID, {_DATA_TYPE_VALUES};
        SerializedDType: 1 datatype DataType
    """,
    "core.framework.tensor_shape_pb2": """
        TensorShapeProto: 2 dim [Dim], 3 unknown_rank bool;
        TensorShapeProto.Dim: 1 size int64, 2 name string
    """,
    "core.framework.resource_handle_pb2": """
        ResourceHandleProto: 1 device string, 2 container string, 3 name string,
            4 hash_code uint64, 5 maybe_type_name string, 6 dtypes_and_shapes [DtypeAndShape];
        ResourceHandleProto.DtypeAndShape: 1 dtype DataType, 2 shape TensorShapeProto
    """,
    "core.framework.tensor_pb2": """
        TensorProto: 1 dtype DataType, 2 tensor_shape TensorShapeProto, 3 version_number int32,
            4 tensor_content bytes, 5 float_val [float], 6 double_val [double], 7 int_val [int32],
            8 string_val [bytes], 9 scomplex_val [float], 10 int64_val [int64], 11 bool_val [bool],
            12 dcomplex_val [double], 13 half_val [int32],
            14 resource_handle_val [ResourceHandleProto], 15 variant_val [VariantTensorDataProto],
            16 uint32_val [uint32], 17 uint64_val [uint64], 18 float8_val bytes;
        VariantTensorDataProto: 1 type_name string, 2 metadata bytes, 3 tensors [TensorProto]
    """,
    "core.framework.attr_value_pb2": """
        AttrValue: 1 list ListValue value, 2 s bytes value, 3 i int64 value, 4 f float value,
            5 b bool value, 6 type DataType value, 7 shape TensorShapeProto value,
            8 tensor TensorProto value, 9 placeholder string value, 10 func NameAttrList value;
        AttrValue.ListValue: 2 s [bytes], 3 i [int64], 4 f [float], 5 b [bool], 6 type [DataType],
            7 shape [TensorShapeProto], 8 tensor [TensorProto], 9 func [NameAttrList];
        NameAttrList: 1 name string, 2 attr string->AttrValue
    """,
    "core.framework.full_type_pb2": """
        enum FullTypeId: 0 TFT_UNSET, 1 TFT_VAR, 2 TFT_ANY, 3 TFT_PRODUCT, 4 TFT_NAMED,
            20 TFT_FOR_EACH, 100 TFT_CALLABLE, 200 TFT_BOOL, 201 TFT_UINT8, 202 TFT_UINT16,
            203 TFT_UINT32, 204 TFT_UINT64, 205 TFT_INT8, 206 TFT_INT16, 207 TFT_INT32,
            208 TFT_INT64, 209 TFT_HALF, 210 TFT_FLOAT, 211 TFT_DOUBLE, 212 TFT_COMPLEX64,
            213 TFT_COMPLEX128, 214 TFT_STRING, 215 TFT_BFLOAT16, 1000 TFT_TENSOR, 1001 TFT_ARRAY,
            1002 TFT_OPTIONAL, 1003 TFT_LITERAL, 1004 TFT_ENCODED, 1005 TFT_SHAPE_TENSOR,
            10102 TFT_DATASET, 10103 TFT_RAGGED, 10104 TFT_ITERATOR, 10202 TFT_MUTEX_LOCK,
            10203 TFT_LEGACY_VARIANT;
        FullTypeDef: 1 type_id FullTypeId, 2 args [FullTypeDef], 3 s string attr, 4 i int64 attr
    """,
    "core.framework.node_def_pb2": """
        NodeDef: 1 name string, 2 op string, 3 input [string], 4 device string,
            5 attr string->AttrValue, 6 experimental_debug_info ExperimentalDebugInfo,
            7 experimental_type FullTypeDef;
        NodeDef.ExperimentalDebugInfo: 1 original_node_names [string],
            2 original_func_names [string]
    """,
    "core.framework.op_def_pb2": """
        OpDef: 1 name string, 2 input_arg [ArgDef], 3 output_arg [ArgDef], 4 attr [AttrDef],
            5 summary string, 6 description string, 8 deprecation OpDeprecation,
            16 is_aggregate bool, 17 is_stateful bool, 18 is_commutative bool,
            19 allows_uninitialized_input bool, 20 control_output [string],
            21 is_distributed_communication bool;
        OpDef.ArgDef: 1 name string, 2 description string, 3 type DataType, 4 type_attr string,
            5 number_attr string, 6 type_list_attr string,
            7 handle_data [ResourceHandleProto.DtypeAndShape], 16 is_ref bool,
            17 experimental_full_type FullTypeDef;
        OpDef.AttrDef: 1 name string, 2 type string, 3 default_value AttrValue,
            4 description string, 5 has_minimum bool, 6 minimum int64, 7 allowed_values AttrValue;
        OpDeprecation: 1 version int32, 2 explanation string;
        OpList: 1 op [OpDef]
    """,
    "core.framework.function_pb2": """
        FunctionDefLibrary: 1 function [FunctionDef], 2 gradient [GradientDef],
            3 registered_gradients [RegisteredGradient];
        FunctionDef: 1 signature OpDef, 3 node_def [NodeDef], 4 ret string->string,
            5 attr string->AttrValue, 6 control_ret string->string, 7 arg_attr uint32->ArgAttrs,
            8 resource_arg_unique_id uint32->uint32;
        FunctionDef.ArgAttrs: 1 attr string->AttrValue;
        GradientDef: 1 function_name string, 2 gradient_func string;
        RegisteredGradient: 1 gradient_func string, 2 registered_op_type string
    """,
    "core.framework.versions_pb2": """
        VersionDef: 1 producer int32, 2 min_consumer int32, 3 bad_consumers [int32]
    """,
    "core.framework.graph_debug_info_pb2": """
        GraphDebugInfo: 1 files [string], 2 traces string->StackTrace,
            4 frames_by_id fixed64->FileLineCol, 5 name_to_trace_id string->fixed64,
            6 traces_by_id fixed64->StackTrace;
        GraphDebugInfo.FileLineCol: 1 file_index int32, 2 line int32, 3 col int32, 4 func string,
            5 code string;
        GraphDebugInfo.StackTrace: 1 file_line_cols [FileLineCol], 2 frame_id [fixed64]
    """,
    "core.framework.graph_pb2": """
        GraphDef: 1 node [NodeDef], 2 library FunctionDefLibrary, 3 version int32,
            4 versions VersionDef, 5 debug_info GraphDebugInfo
    """,
    "python.framework.cpp_shape_inference_pb2": """
        CppShapeInferenceResult: 1 shape TensorShapeProto, 4 handle_data HandleData;
        CppShapeInferenceResult.HandleShapeAndType: 1 shape TensorShapeProto, 2 dtype DataType,
            4 type FullTypeDef;
        CppShapeInferenceResult.HandleData: 1 is_set bool, 2 shape_and_type [HandleShapeAndType]
    """,
    "core.protobuf.control_flow_pb2": """
        ValuesDef: 1 values [string], 2 external_values string->string;
        ControlFlowContextDef: 1 cond_ctxt CondContextDef ctxt, 2 while_ctxt WhileContextDef ctxt;
        CondContextDef: 1 context_name string, 2 pred_name string, 3 pivot_name string,
            4 branch int32, 5 values_def ValuesDef, 6 nested_contexts [ControlFlowContextDef];
        WhileContextDef: 1 context_name string, 2 parallel_iterations int32, 3 back_prop bool,
            4 swap_memory bool, 5 pivot_name string, 6 pivot_for_pred_name string,
            7 pivot_for_body_name string, 8 loop_exit_names [string], 9 values_def ValuesDef,
            10 loop_enter_names [string], 11 maximum_iterations_name string,
            12 nested_contexts [ControlFlowContextDef]
    """,
}
