"""The ops of old graphs. Those without a kernel run in a session."""

import numpy as np
from google.protobuf import text_format

from tensorbrook._src.core.registry import all_ops, ops
from tensorbrook._src.ops.reference_variables import ReferenceOp
from tests.conformance import normal, rejects, sample, uniform

IMAGE, KERNEL, CHANNELS = normal(1, 4, 4, 2), normal(2, 2, 2, 3), uniform(3, low=0.5)


def fused_convolution(*fused_ops):
    def run(tf, image, kernel, numbers):
        if tf.__name__ == "tensorbrook":
            args = [numbers] * (1 if fused_ops[0] == "BiasAdd" else 4)
            attrs = {"strides": (1,) * 4, "padding": "SAME", "fused_ops": fused_ops}
            return ops._FusedConv2D(image, kernel, args, [], num_args=len(args), **attrs)
        x = tf.nn.conv2d(image, kernel, 1, "SAME")
        if fused_ops[0] == "BiasAdd":
            return tf.nn.relu(x + numbers)
        return tf.nn.batch_normalization(x, *[numbers] * 4, 1e-4)

    return sample(run, IMAGE, KERNEL, CHANNELS)


def global_normalization(tf, x, numbers):
    if tf.__name__ != "tensorbrook":  # TensorFlow runs the op only in graphs of its time.
        return tf.nn.batch_norm_with_global_normalization(x, *[numbers] * 4, 0.01, True)
    return tf.raw_ops.BatchNormWithGlobalNormalization(
        t=x,
        **dict.fromkeys(("m", "v", "beta", "gamma"), numbers),
        variance_epsilon=0.01,
        scale_after_normalization=True,
    )


def tensor_array(tf, x):
    raw = tf.raw_ops
    handle, flow = raw.TensorArrayV3(size=3, dtype=x.dtype, clear_after_read=False)
    flow = raw.TensorArrayScatterV3(handle=handle, indices=[2, 0], value=x, flow_in=flow)
    row = raw.TensorArrayReadV3(handle=handle, index=2, flow_in=flow, dtype=x.dtype)
    flow = raw.TensorArrayWriteV3(handle=handle, index=1, value=row * row, flow_in=flow)
    rows = raw.TensorArrayGatherV3(handle=handle, indices=[1, 0], flow_in=flow, dtype=x.dtype)
    return rows, raw.TensorArraySizeV3(handle=handle, flow_in=flow)


def split_and_joined(tf, x):
    raw = tf.raw_ops
    handle, flow = raw.TensorArrayV3(size=2, dtype=x.dtype)
    flow = raw.TensorArraySplitV3(handle=handle, value=x, lengths=np.int64([1, 2]), flow_in=flow)
    joined = list(raw.TensorArrayConcatV3(handle=handle, flow_in=flow, dtype=x.dtype))
    raw.TensorArrayCloseV3(handle=handle)
    return joined


def stack(tf, x):
    handle = tf.raw_ops.StackV2(max_size=-1, elem_type=x.dtype)
    for value in (x, -x):
        tf.raw_ops.StackPushV2(handle=handle, elem=value)
    top = tf.raw_ops.StackPopV2(handle=handle, elem_type=x.dtype)
    tf.raw_ops.StackCloseV2(handle=handle)
    return top


def merged_summaries(tf, x):
    scalars = tf.raw_ops.ScalarSummary(tags=["a", "b"], values=x[:2])
    return tf.raw_ops.MergeSummary(inputs=[scalars, tf.raw_ops.HistogramSummary(tag="h", values=x)])


FIXED_INPUTS = {"indices": [1, 0], "global_step": np.int64(2), "lr_power": -0.5}
FIXED_INPUTS |= {"begin": [0], "end": [2], "strides": [1]}


def in_a_session(program):
    """`program` builds a graph, and gives the fetches of one run after another."""

    def run(tf):
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            results = [session.run(fetches) for fetches in program(tf)]
        return tf.nest.map_structure(tf.constant, results)

    return sample(run).options(traced=False, gradient=False)


def update_of_references(op):
    def program(tf):
        rng, given, starts = np.random.default_rng(0), {}, []
        for name in (arg.name for arg in op.signature.inputs):
            value = rng.uniform(0.1, 0.9, (2, 3)).astype("float32") + (name == "ms")
            if name in op.references:
                given[name] = tf.raw_ops.VariableV2(shape=[2, 3], dtype=tf.float32)
                starts.append(tf.raw_ops.Assign(ref=given[name], value=value))
            elif name in ("grad", "delta", "value", "updates"):
                given[name] = value
            else:
                given[name] = FIXED_INPUTS.get(name, float(value[0, 0]))
        if "Nd" in op.name:
            given["indices"] = [[1], [0]]
        variables = [value for name, value in given.items() if name in op.references]
        return starts, getattr(tf.raw_ops, op.name)(**given), variables

    return in_a_session(program)


def counting(tf):
    count = tf.raw_ops.Variable(shape=[], dtype=tf.int32)
    step = tf.raw_ops.CountUpTo(ref=count, limit=5)
    return tf.raw_ops.Assign(ref=count, value=3), step, tf.raw_ops.RefIdentity(input=count)


def loop(kind):
    """Squares a number until it is ten or more or, with references, doubles it in place."""
    floats, frame = (
        "attr { key: 'T' value { type: DT_FLOAT } }",
        "attr { key: 'frame_name' value { s: 'f' } }",
    )
    nodes = [
        ("enter", f"{kind}Enter", ["first"], f"{floats} {frame}"),
        (
            "limit",
            "Enter",
            ["ten"],
            f"{floats} {frame} attr {{ key: 'is_constant' value {{ b: true }} }}",
        ),
        (
            "merge",
            f"{kind}Merge",
            ["enter", "next"],
            f"{floats} attr {{ key: 'N' value {{ i: 2 }} }}",
        ),
        ("less", "Less", ["merge", "limit"], floats),
        ("go", "LoopCond", ["less"], ""),
        ("switch", f"{kind}Switch", ["merge", "go"], floats),
        ("grown", "AssignAdd" if kind else "Square", ["switch:1"] * (2 if kind else 1), floats),
        ("next", f"{kind}NextIteration", ["grown"], floats),
        ("trigger", "ControlTrigger", ["^exit"], ""),
        ("result", "Identity", ["exit", "^trigger"], floats),
        ("exit", f"{kind}Exit", ["switch"], floats),
    ]
    text = " ".join("node {{ name: '{}' op: '{}' input: {} {} }}".format(*node) for node in nodes)

    def program(tf):
        with tf.Graph().as_default() as start:
            variable = tf.raw_ops.VariableV2(shape=[], dtype=tf.float32, name="first")
            tf.raw_ops.Assign(ref=variable, value=1.5, name="start")
            tf.constant(10.0, name="ten")
        tf.import_graph_def(text_format.Merge(text, start.as_graph_def()), name="")
        return "start:0", "result:0", "first:0"

    return in_a_session(program)


ROWS, LIST = np.float32([[1, 2], [3, 4]]), np.float32([1, 2, 3])
IN_A_STEP = "TensorFlow keeps these handles only for one run of a graph"
UPDATES = [op for op in all_ops().values() if isinstance(op, ReferenceOp)]
SAMPLES = [
    *(update_of_references(op) for op in UPDATES if op.name != "CountUpTo"),
    in_a_session(counting),
    loop(""),
    loop("Ref"),
    sample("raw_ops.Reverse", tensor=normal(2, 3), dims=np.array([False, True])),
    rejects("raw_ops.Reverse", tensor=normal(2, 3), dims=np.array([True])),
    fused_convolution("BiasAdd", "Relu"),
    fused_convolution("FusedBatchNorm"),
    sample(global_normalization, normal(1, 2, 2, 3), CHANNELS),
    sample(tensor_array, ROWS).options(
        expected=(np.float32([[1, 4], [3, 4]]), np.int32(3)), why=IN_A_STEP
    ),
    sample(split_and_joined, LIST).options(expected=[LIST, np.int64([1, 2])], why=IN_A_STEP),
    sample(stack, LIST).options(expected=-LIST, why=IN_A_STEP, gradient=False),
    sample(merged_summaries, np.float32([0.5, -2, 0, 0, 1024])),
    sample("raw_ops.HistogramSummary", tag="empty", values=np.float32([])),
    rejects("raw_ops.HistogramSummary", tag="h", values=np.float32([np.nan])),
]
