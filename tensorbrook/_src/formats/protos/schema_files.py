"""The messages in checkpoints, SavedModels and records. `notation` explains the form."""

MODULES = {
    "core.framework.tensor_slice_pb2": """
        TensorSliceProto: 1 extent [Extent];
        TensorSliceProto.Extent: 1 start int64, 2 length int64 has_length_hack
    """,
    "core.protobuf.tensor_bundle_pb2": """
        BundleHeaderProto: 1 num_shards int32, 2 endianness Endianness, 3 version VersionDef;
        enum BundleHeaderProto.Endianness: 0 LITTLE, 1 BIG;
        BundleEntryProto: 1 dtype DataType, 2 shape TensorShapeProto, 3 shard_id int32,
            4 offset int64, 5 size int64, 6 crc32c fixed32, 7 slices [TensorSliceProto]
    """,
    "core.util.saved_tensor_slice_pb2": """
        SavedSliceMeta: 1 name string, 2 shape TensorShapeProto, 3 type DataType,
            4 slice [TensorSliceProto];
        SavedTensorSliceMeta: 1 tensor [SavedSliceMeta], 2 versions VersionDef;
        SavedSlice: 1 name string, 2 slice TensorSliceProto, 3 data TensorProto;
        SavedTensorSlices: 1 meta SavedTensorSliceMeta, 2 data SavedSlice
    """,
    "python.training.checkpoint_state_pb2": """
        CheckpointState: 1 model_checkpoint_path string, 2 all_model_checkpoint_paths [string],
            3 all_model_checkpoint_timestamps [double], 4 last_preserved_timestamp double
    """,
    "core.protobuf.trackable_object_graph_pb2": """
        TrackableObjectGraph: 1 nodes [TrackableObject];
        TrackableObjectGraph.TrackableObject: 1 children [ObjectReference],
            2 attributes [SerializedTensor], 3 slot_variables [SlotVariableReference],
            4 registered_saver RegisteredSaver, 5 has_checkpoint_values google.protobuf.BoolValue;
        TrackableObjectGraph.TrackableObject.ObjectReference: 1 node_id int32, 2 local_name string;
        TrackableObjectGraph.TrackableObject.SerializedTensor: 1 name string, 2 full_name string,
            3 checkpoint_key string;
        TrackableObjectGraph.TrackableObject.SlotVariableReference:
            1 original_variable_node_id int32, 2 slot_name string, 3 slot_variable_node_id int32;
        RegisteredSaver: 1 name string, 2 object_name string
    """,
    "core.framework.variable_pb2": """
        enum VariableSynchronization: 0 VARIABLE_SYNCHRONIZATION_AUTO,
            1 VARIABLE_SYNCHRONIZATION_NONE, 2 VARIABLE_SYNCHRONIZATION_ON_WRITE,
            3 VARIABLE_SYNCHRONIZATION_ON_READ;
        enum VariableAggregation: 0 VARIABLE_AGGREGATION_NONE, 1 VARIABLE_AGGREGATION_SUM,
            2 VARIABLE_AGGREGATION_MEAN, 3 VARIABLE_AGGREGATION_ONLY_FIRST_REPLICA;
        VariableDef: 1 variable_name string, 2 initializer_name string, 3 snapshot_name string,
            4 save_slice_info_def SaveSliceInfoDef, 5 is_resource bool,
            6 initial_value_name string, 7 trainable bool,
            8 synchronization VariableSynchronization, 9 aggregation VariableAggregation;
        SaveSliceInfoDef: 1 full_name string, 2 full_shape [int64], 3 var_offset [int64],
            4 var_shape [int64]
    """,
    "core.protobuf.saver_pb2": """
        SaverDef: 1 filename_tensor_name string, 2 save_tensor_name string,
            3 restore_op_name string, 4 max_to_keep int32, 5 sharded bool,
            6 keep_checkpoint_every_n_hours float, 7 version CheckpointFormatVersion;
        enum SaverDef.CheckpointFormatVersion: 0 LEGACY, 1 V1, 2 V2
    """,
    "core.protobuf.queue_runner_pb2": """
        QueueRunnerDef: 1 queue_name string, 2 enqueue_op_name [string], 3 close_op_name string,
            4 cancel_op_name string
    """,
    "core.protobuf.meta_graph_pb2": """
        MetaGraphDef: 1 meta_info_def MetaInfoDef, 2 graph_def GraphDef, 3 saver_def SaverDef,
            4 collection_def string->CollectionDef, 5 signature_def string->SignatureDef,
            6 asset_file_def [AssetFileDef], 7 object_graph_def SavedObjectGraph;
        MetaGraphDef.MetaInfoDef: 1 meta_graph_version string, 2 stripped_op_list OpList,
            3 any_info google.protobuf.Any, 4 tags [string], 5 tensorflow_version string,
            6 tensorflow_git_version string, 7 stripped_default_attrs bool,
            8 function_aliases string->string;
        CollectionDef: 1 node_list NodeList kind, 2 bytes_list BytesList kind,
            3 int64_list Int64List kind, 4 float_list FloatList kind, 5 any_list AnyList kind;
        CollectionDef.NodeList: 1 value [string];
        CollectionDef.BytesList: 1 value [bytes];
        CollectionDef.Int64List: 1 value [int64];
        CollectionDef.FloatList: 1 value [float];
        CollectionDef.AnyList: 1 value [google.protobuf.Any];
        TensorInfo: 1 name string encoding, 4 coo_sparse CooSparse encoding,
            5 composite_tensor CompositeTensor encoding, 2 dtype DataType,
            3 tensor_shape TensorShapeProto;
        TensorInfo.CooSparse: 1 values_tensor_name string, 2 indices_tensor_name string,
            3 dense_shape_tensor_name string;
        TensorInfo.CompositeTensor: 1 type_spec TypeSpecProto, 2 components [TensorInfo];
        SignatureDef: 1 inputs string->TensorInfo, 2 outputs string->TensorInfo,
            3 method_name string, 4 defaults string->TensorProto;
        AssetFileDef: 1 tensor_info TensorInfo, 2 filename string
    """,
    "core.protobuf.saved_model_pb2": """
        SavedModel: 1 saved_model_schema_version int64, 2 meta_graphs [MetaGraphDef]
    """,
    "core.protobuf.fingerprint_pb2": """
        FingerprintDef: 1 saved_model_checksum uint64, 2 graph_def_program_hash uint64,
            3 signature_def_hash uint64, 4 saved_object_graph_hash uint64,
            5 checkpoint_hash uint64, 6 version VersionDef, 7 uuid string
    """,
    "core.protobuf.saved_object_graph_pb2": """
        SavedObjectGraph: 1 nodes [SavedObject], 2 concrete_functions string->SavedConcreteFunction;
        SavedObject: 1 children [TrackableObjectGraph.TrackableObject.ObjectReference],
            3 slot_variables [TrackableObjectGraph.TrackableObject.SlotVariableReference],
            4 user_object SavedUserObject kind, 5 asset SavedAsset kind,
            6 function SavedFunction kind, 7 variable SavedVariable kind,
            8 bare_concrete_function SavedBareConcreteFunction kind, 9 constant SavedConstant kind,
            10 resource SavedResource kind, 12 captured_tensor CapturedTensor kind,
            11 saveable_objects string->SaveableObject, 13 registered_name string,
            14 serialized_user_proto google.protobuf.Any,
            15 dependencies [TrackableObjectGraph.TrackableObject.ObjectReference],
            16 registered_saver string;
        SavedUserObject: 1 identifier string, 2 version VersionDef, 3 metadata string;
        SavedAsset: 1 asset_file_def_index int32;
        SavedFunction: 1 concrete_functions [string], 2 function_spec FunctionSpec;
        CapturedTensor: 1 name string, 2 concrete_function string;
        SavedConcreteFunction: 2 bound_inputs [int32],
            3 canonicalized_input_signature StructuredValue, 4 output_signature StructuredValue;
        SavedBareConcreteFunction: 1 concrete_function_name string, 2 argument_keywords [string],
            3 allowed_positional_arguments int64, 4 function_spec FunctionSpec;
        SavedConstant: 1 operation string;
        SavedVariable: 1 dtype DataType, 2 shape TensorShapeProto, 3 trainable bool,
            4 synchronization VariableSynchronization, 5 aggregation VariableAggregation,
            6 name string, 7 device string,
            8 experimental_distributed_variable_components [SavedVariable];
        FunctionSpec: 1 fullargspec StructuredValue, 2 is_method bool,
            5 input_signature StructuredValue, 6 jit_compile JitCompile;
        enum FunctionSpec.JitCompile: 0 DEFAULT, 1 ON, 2 OFF;
        SavedResource: 1 device string;
        SaveableObject: 2 save_function int32, 3 restore_function int32
    """,
    "core.protobuf.snapshot_pb2": """
        SnapshotMetadataRecord: 1 graph_hash string, 2 run_id string, 3 creation_timestamp int64,
            4 version int64, 5 dtype [DataType], 6 num_elements int64, 1000 finalized bool
    """,
    "core.protobuf.struct_pb2": """
        StructuredValue: 1 none_value NoneValue kind, 11 float64_value double kind,
            12 int64_value sint64 kind, 13 string_value string kind, 14 bool_value bool kind,
            31 tensor_shape_value TensorShapeProto kind, 32 tensor_dtype_value DataType kind,
            33 tensor_spec_value TensorSpecProto kind, 34 type_spec_value TypeSpecProto kind,
            35 bounded_tensor_spec_value BoundedTensorSpecProto kind, 51 list_value ListValue kind,
            52 tuple_value TupleValue kind, 53 dict_value DictValue kind,
            54 named_tuple_value NamedTupleValue kind, 55 tensor_value TensorProto kind,
            56 numpy_value TensorProto kind;
        NoneValue: ;
        ListValue: 1 values [StructuredValue];
        TupleValue: 1 values [StructuredValue];
        DictValue: 1 fields string->StructuredValue;
        PairValue: 1 key string, 2 value StructuredValue;
        NamedTupleValue: 1 name string, 2 values [PairValue];
        TensorSpecProto: 1 name string, 2 shape TensorShapeProto, 3 dtype DataType;
        BoundedTensorSpecProto: 1 name string, 2 shape TensorShapeProto, 3 dtype DataType,
            4 minimum TensorProto, 5 maximum TensorProto;
        TypeSpecProto: 1 type_spec_class TypeSpecClass, 2 type_state StructuredValue,
            3 type_spec_class_name string, 4 num_flat_components int32;
        enum TypeSpecProto.TypeSpecClass: 0 UNKNOWN, 1 SPARSE_TENSOR_SPEC, 2 INDEXED_SLICES_SPEC,
            3 RAGGED_TENSOR_SPEC, 4 TENSOR_ARRAY_SPEC, 5 DATA_DATASET_SPEC, 6 DATA_ITERATOR_SPEC,
            7 OPTIONAL_SPEC, 8 PER_REPLICA_SPEC, 9 VARIABLE_SPEC, 10 ROW_PARTITION_SPEC,
            12 REGISTERED_TYPE_SPEC, 13 EXTENSION_TYPE_SPEC
    """,
    "core.framework.summary_pb2": """
        HistogramProto: 1 min double, 2 max double, 3 num double, 4 sum double,
            5 sum_squares double, 6 bucket_limit [double], 7 bucket [double];
        Summary: 1 value [Value];
        Summary.Image: 1 height int32, 2 width int32, 3 colorspace int32,
            4 encoded_image_string bytes;
        Summary.Audio: 1 sample_rate float, 2 num_channels int64, 3 length_frames int64,
            4 encoded_audio_string bytes, 5 content_type string;
        Summary.Value: 1 tag string, 2 simple_value float value,
            3 obsolete_old_style_histogram bytes value, 4 image Image value,
            5 histo HistogramProto value, 6 audio Audio value, 8 tensor TensorProto value,
            7 node_name string, 9 metadata SummaryMetadata;
        SummaryDescription: 1 type_hint string;
        SummaryMetadata: 1 plugin_data PluginData, 2 display_name string,
            3 summary_description string, 4 data_class DataClass;
        SummaryMetadata.PluginData: 1 plugin_name string, 2 content bytes;
        enum DataClass: 0 DATA_CLASS_UNKNOWN, 1 DATA_CLASS_SCALAR, 2 DATA_CLASS_TENSOR,
            3 DATA_CLASS_BLOB_SEQUENCE
    """,
    "core.util.event_pb2": """
        Event: 1 wall_time double, 2 step int64, 3 file_version string what,
            4 graph_def bytes what, 5 summary Summary what, 6 log_message LogMessage what,
            7 session_log SessionLog what, 8 tagged_run_metadata TaggedRunMetadata what,
            9 meta_graph_def bytes what, 10 source_metadata SourceMetadata;
        SourceMetadata: 1 writer string;
        LogMessage: 1 level Level, 2 message string;
        enum LogMessage.Level: 0 UNKNOWN, 10 DEBUGGING, 20 INFO, 30 WARN, 40 ERROR, 50 FATAL;
        SessionLog: 1 status SessionStatus, 2 checkpoint_path string, 3 msg string;
        enum SessionLog.SessionStatus: 0 STATUS_UNSPECIFIED, 1 START, 2 STOP, 3 CHECKPOINT;
        TaggedRunMetadata: 1 tag string, 2 run_metadata bytes
    """,
    "core.example.feature_pb2": """
        BytesList: 1 value [bytes];
        FloatList: 1 value [float];
        Int64List: 1 value [int64];
        Feature: 1 bytes_list BytesList kind, 2 float_list FloatList kind,
            3 int64_list Int64List kind;
        Features: 1 feature string->Feature;
        FeatureList: 1 feature [Feature];
        FeatureLists: 1 feature_list string->FeatureList
    """,
    "core.example.example_pb2": """
        Example: 1 features Features;
        SequenceExample: 1 context Features, 2 feature_lists FeatureLists
    """,
}
