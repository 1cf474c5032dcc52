"""The options of sessions, as far as programs set them. `notation` explains the form."""

MODULES = {
    "core.protobuf.config_pb2": """
        GPUOptions: 1 per_process_gpu_memory_fraction double, 2 allocator_type string,
            3 deferred_deletion_bytes int64, 4 allow_growth bool, 5 visible_device_list string,
            6 polling_active_delay_usecs int32, 7 polling_inactive_delay_msecs int32,
            8 force_gpu_compatible bool;
        OptimizerOptions: 1 do_common_subexpression_elimination bool, 2 do_constant_folding bool,
            3 opt_level Level, 4 do_function_inlining bool, 5 global_jit_level GlobalJitLevel,
            6 max_folded_constant_in_bytes int64, 7 cpu_global_jit bool;
        enum OptimizerOptions.Level: 0 L1, -1 L0;
        enum OptimizerOptions.GlobalJitLevel: 0 DEFAULT, -1 OFF, 1 ON_1, 2 ON_2;
        GraphOptions: 2 enable_recv_scheduling bool, 3 optimizer_options OptimizerOptions,
            4 build_cost_model int64, 5 infer_shapes bool, 6 place_pruned_graph bool,
            7 enable_bfloat16_sendrecv bool, 8 timeline_step int32, 9 build_cost_model_after int64,
            10 rewrite_options RewriterConfig;
        ThreadPoolOptionProto: 1 num_threads int32, 2 global_name string;
        ConfigProto: 1 device_count string->int32, 2 intra_op_parallelism_threads int32,
            3 placement_period int32, 4 device_filters [string],
            5 inter_op_parallelism_threads int32, 6 gpu_options GPUOptions,
            7 allow_soft_placement bool, 8 log_device_placement bool,
            9 use_per_session_threads bool, 10 graph_options GraphOptions,
            11 operation_timeout_in_ms int64,
            12 session_inter_op_thread_pool [ThreadPoolOptionProto], 15 isolate_session_state bool;
        RunOptions: 1 trace_level TraceLevel, 2 timeout_in_ms int64, 3 inter_op_thread_pool int32,
            5 output_partition_graphs bool, 7 report_tensor_allocations_upon_oom bool;
        enum RunOptions.TraceLevel: 0 NO_TRACE, 1 SOFTWARE_TRACE, 2 HARDWARE_TRACE, 3 FULL_TRACE;
        TensorConnection: 1 from_tensor string, 2 to_tensor string;
        CallableOptions: 1 feed [string], 2 fetch [string], 3 target [string],
            4 run_options RunOptions, 5 tensor_connection [TensorConnection];
        RunMetadata: 3 partition_graphs [GraphDef], 4 function_graphs [FunctionGraphs];
        RunMetadata.FunctionGraphs: 1 partition_graphs [GraphDef],
            2 pre_optimization_graph GraphDef, 3 post_optimization_graph GraphDef
    """,
    "core.protobuf.cluster_pb2": """
        JobDef: 1 name string, 2 tasks int32->string;
        ClusterDef: 1 job [JobDef]
    """,
    "core.protobuf.tensorflow_server_pb2": """
        ServerDef: 1 cluster ClusterDef, 2 job_name string, 3 task_index int32,
            4 default_session_config ConfigProto, 5 protocol string
    """,
    "core.protobuf.rewriter_config_pb2": """
        RewriterConfig: 1 layout_optimizer Toggle, 2 disable_model_pruning bool,
            3 constant_folding Toggle, 4 memory_optimization MemOptType,
            7 arithmetic_optimization Toggle, 8 dependency_optimization Toggle,
            9 loop_optimization Toggle, 10 function_optimization Toggle, 11 debug_stripper Toggle,
            12 meta_optimizer_iterations NumIterationsType, 13 shape_optimization Toggle,
            14 remapping Toggle, 17 min_graph_nodes int32, 18 pin_to_host_optimization Toggle,
            19 disable_meta_optimizer bool, 22 implementation_selector Toggle,
            23 auto_mixed_precision Toggle, 100 optimizers [string];
        enum RewriterConfig.Toggle: 0 DEFAULT, 1 ON, 2 OFF, 3 AGGRESSIVE;
        enum RewriterConfig.NumIterationsType: 0 DEFAULT_NUM_ITERS, 1 ONE, 2 TWO;
        enum RewriterConfig.MemOptType: 0 DEFAULT_MEM_OPT, 1 NO_MEM_OPT, 2 MANUAL, 3 HEURISTICS,
            4 SWAPPING_HEURISTICS, 5 RECOMPUTATION_HEURISTICS, 6 SCHEDULING_HEURISTICS
    """,
    "core.framework.device_attributes_pb2": """
        DeviceAttributes: 1 name string, 2 device_type string, 4 memory_limit int64,
            6 incarnation fixed64, 7 physical_device_desc string
    """,
}
