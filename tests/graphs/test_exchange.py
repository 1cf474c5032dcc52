"""GraphDefs with functions, written by one library and run by the other."""

import itertools

import numpy as np
import pytest

import tensorbrook
from tensorbrook._src.core import registry
from tensorbrook._src.saving.graphs import attributes
from tensorbrook._src.saving.graphs.library import FunctionLibrary
from tests.graphs.support import assert_runs_alike, assert_same_results, run_all

X = np.float32([[1, -2, 3], [0.5, 0.25, -1]])


def calls(tf, x):
    inner = tf.function(lambda a, b: (tf.split(a * b, 3, axis=1)[2], a))
    return tf.function(lambda a: tf.add_n([inner(a, a)[0], inner(a, a + 1)[1][:, :1]]))(x)


def branches(tf, x):
    y = tf.cond(x[0, 0] > 0, lambda: x * x, lambda: -x)
    return tf.switch_case(tf.cast(x[0, 2], "int32"), [lambda: y, lambda: y + 1, lambda: y * x])


def loops(tf, x):
    def step(i, y):
        return i + 1, tf.while_loop(lambda z: z[0, 0] < 3, lambda z: [z + abs(x)], [y * 0.5])[0]

    return tf.scan(lambda a, b: a * b, tf.while_loop(lambda i, y: i < 3, step, (0, x))[1])


def effects(tf, x):
    handle = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[2, 3], shared_name="effects")
    tf.raw_ops.AssignVariableOp(resource=handle, value=x)
    before = tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32)
    tf.function(lambda: [tf.raw_ops.AssignAddVariableOp(resource=handle, value=x * x), x][1])()
    return before * tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32)


def dilations(tf, x):
    image = tf.tile(x[None, :, :, None], [1, 3, 2, 2])
    kernel = tf.reshape(tf.range(12.0), [3, 2, 2, 1])
    flat = tf.nn.depthwise_conv2d(image, kernel, [1] * 4, "SAME", dilations=[2, 3])
    return tf.nn.convolution(flat[:, None], kernel[None], padding="VALID", dilations=[1, 2, 2])


def exponential(tf, x):
    square = tf.matmul(x, x, transpose_a=True)
    return tf.linalg.expm(tf.stack([-square, square / 100]))


def graph_def_of(tf, program):
    function = tf.function(lambda x: program(tf, x), autograph=False)
    with tf.Graph().as_default() as graph:
        tf.identity(function(tf.compat.v1.placeholder(tf.float32, [None, 3], "x")), name="y")
    return graph.as_graph_def()


PROGRAMS = [calls, branches, loops, effects, dilations, exponential]
RUNS = [("y:0", {"x:0": X}), ("y:0", {"x:0": -X})]


@pytest.mark.parametrize("program", PROGRAMS)
def test_both_run_what_either_wrote(real_tf, jit, program):
    theirs, ours = graph_def_of(real_tf, program), graph_def_of(tensorbrook, program)
    assert_runs_alike(real_tf, theirs, RUNS)
    for tf in (real_tf, tensorbrook):
        assert_same_results(run_all(tf, ours, RUNS), run_all(real_tf, theirs, RUNS))


@pytest.mark.parametrize("program", [calls, branches, loops])
def test_both_differentiate_what_either_wrote(real_tf, program):
    from tensorflow.python.eager.wrap_function import VariableHolder, WrappedFunction
    from tensorflow.python.saved_model.function_deserialization import load_function_def_library

    def gradient(tf, writer):
        graph_def = tf.compat.v1.GraphDef.FromString(
            graph_def_of(writer, program).SerializeToString()
        )
        (name,) = (node.attr["f"].func.name for node in graph_def.node if "Call" in node.op)
        if tf is real_tf:
            body = load_function_def_library(graph_def.library)[name].graph
            body.structured_outputs = body.outputs[0]
            call = WrappedFunction(body, VariableHolder(), signature=[tf.TensorSpec([None, 3])])
        else:
            wrapped = tf.compat.v1.wrap_function(
                lambda: tf.import_graph_def(graph_def, name=""), []
            )
            call = wrapped.prune("x:0", "y:0")
        x = tf.constant(X)
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = call(x)
        return tape.gradient(y, x).numpy()

    results = [gradient(*pair) for pair in itertools.product((real_tf, tensorbrook), repeat=2)]
    assert_same_results(results, results[:1] * 4)


def test_a_function_graph_keeps_its_order_of_effects(real_tf):
    tf = tensorbrook
    function = tf.function(lambda x: tf.identity(effects(tf, x), name="y"))
    graph = function.get_concrete_function(tf.TensorSpec([2, 3])).graph
    assert_same_results(run_all(real_tf, graph.as_graph_def(), RUNS[:1]), [X * (X + X * X)])


def test_the_results_of_a_function_graph_are_identities(real_tf):
    function = tensorbrook.function(lambda x: (x + 1, x))
    graph_def = function.get_concrete_function(X).graph.as_graph_def()
    runs = [(["Identity:0", "Identity_1:0"], {"x:0": X})]
    assert_same_results(run_all(real_tf, graph_def, runs), [X + 1, X])


def test_a_private_op_is_written_as_its_expansion(real_tf):
    def fused(tf, x):
        op = registry.ops._FusedMatMul
        return op(x, X.T, [X[0, :2]], fused_ops=("BiasAdd", "Relu"), num_args=1)

    graph_def = graph_def_of(tensorbrook, fused)
    assert 'op: "_FusedMatMul"' not in str(graph_def)
    assert_same_results(run_all(real_tf, graph_def, RUNS[:1]), [np.maximum(X @ X.T + X[0, :2], 0)])


def test_functions_are_converted_only_when_asked_for(real_tf):
    graph_def, seen = graph_def_of(real_tf, calls), []
    library = FunctionLibrary(graph_def, lambda node_def, attrs: seen.append(node_def.op))
    assert not seen
    leaf = next(n for n, f in library.definitions.items() if "Split" in str(f))
    assert library.function(leaf) is library.function(leaf)
    assert "Split" in seen and "AddN" not in seen


@pytest.mark.parametrize("name", ["ConcatV2", "Assign", "ApplyAdam", "RefSwitch", "Case"])
def test_op_defs(real_tf, name):
    from tensorflow.python.framework import op_def_registry

    ours, theirs = attributes.op_def(registry.find(name)), op_def_registry.get(name)
    for side in ("input_arg", "output_arg"):
        assert str(getattr(ours, side)) == str(getattr(theirs, side))
    assert [(a.name, a.type, str(a.default_value)) for a in ours.attr] == [
        (a.name, a.type, str(a.default_value)) for a in theirs.attr
    ]
