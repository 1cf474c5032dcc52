import numpy as np
import pytest
from numpy.testing import assert_allclose

import tensorbrook as tf
from tensorbrook import extend
from tensorbrook._src.passes.pipeline import optimize

optimizer = tf.config.optimizer
X = np.linspace(1, 2, 6, dtype=np.float32).reshape(2, 3)


def with_rule(rule):
    return lambda graph, preserve: extend.rewrite_graph(graph, rule)


def sine_for_cosine(node):
    return tf.sin(node.inputs[0]) if node.type == "Cos" else None


def ops_left(function):
    graph = optimize(tf.function(function).get_concrete_function(tf.TensorSpec([2, 3])).graph)
    return [node.type for node in graph.nodes if node.type not in ("Const", "Placeholder")]


def test_a_pass_reaches_calls_branches_and_loops(install, jit):
    install(extend.register_pass, "swap", with_rule(sine_for_cosine))

    @tf.function
    def function(x, count):
        for _ in tf.range(count):
            x = tf.cos(x)
        return tf.cond(count > 0, lambda: tf.function(tf.cos)(x), lambda: x)

    assert_allclose(function(X, tf.constant(2)), np.sin(np.sin(np.sin(X))), rtol=1e-5)
    assert_allclose(tf.cos(X), np.cos(X), rtol=1e-5)


def test_a_pass_gets_shapes_names_and_the_nodes_to_preserve(install):
    variable, seen = tf.Variable(0.0), {}

    def look(graph, preserve):
        def note(node):
            original = graph.get_operation_by_name(node.name)
            assert (original.type, original.graph) == (node.type, graph)
            seen[node.type] = [tensor.shape.as_list() for tensor in node.outputs]

        seen["preserve"] = sorted(graph.get_operation_by_name(name).type for name in preserve)
        return extend.rewrite_graph(extend.rewrite_graph(graph, note), note)

    install(extend.register_pass, "look", look)
    function = tf.function(lambda x: variable.assign_add(tf.reduce_sum(tf.transpose(x))) + 0.0)
    assert_allclose(function.get_concrete_function(tf.TensorSpec([None, 3]))(X), X.sum())
    assert seen["Transpose"] == [[3, None]]
    assert seen["preserve"] == ["AssignAddVariableOp", "Placeholder", "Placeholder"]


@pytest.mark.filterwarnings("error")
def test_a_preserved_node_may_be_replaced_or_built_on(install, jit):
    def rule(node):
        if node.type == "AssignAddVariableOp":
            tf.raw_ops.AssignSubVariableOp(resource=node.inputs[0], value=node.inputs[1])
            return []
        if node.type == "AddV2":
            return node.inputs[1] + node.inputs[0]  # It is not offered again.
        return node.outputs[0] * 0 if node.type == "RandomUniform" else None

    install(extend.register_pass, "rule", with_rule(rule))
    variable = tf.Variable(0.0)
    tf.function(lambda x: variable.assign_add(x + tf.random.uniform([])))(tf.constant(1.0))
    assert variable.numpy() == -1


def replacing(op_type, make):
    return with_rule(lambda node: make(node) if node.type == op_type else None)


def spoil(graph, preserve):
    graph.nodes.reverse()
    return graph


def swap_effects(graph, preserve):
    first, second = (i for i, node in enumerate(graph.nodes) if "Assign" in node.type)
    graph.nodes.insert(second, graph.nodes.pop(first))
    return graph


def drop_output(graph, preserve):
    graph.outputs.pop()
    return graph


@pytest.mark.parametrize(
    ("bad_pass", "reason"),
    [
        (replacing("AssignAddVariableOp", lambda node: []), "drops.*AssignAddVariableOp"),
        (replacing("Exp", lambda node: node.inputs[0] > 0), "outputs of 'Exp' from.*to.*bool"),
        (replacing("Exp", lambda node: tf.zeros([5])), r"to \(float32\[5\]\)"),
        (replacing("Exp", lambda node: [node.inputs[0]] * 2), "outputs of 'Exp'"),
        (lambda graph, _: replacing("Exp", lambda _: graph.inputs[0])(graph, _), "not of its"),
        (lambda graph, preserve: 1 / 0, "ZeroDivisionError"),
        (lambda graph, preserve: "graph", "not str"),
        (spoil, "no earlier node"),
        (swap_effects, "order"),
        (drop_output, "changes the outputs"),
    ],
)
def test_a_bad_result_is_rejected_and_the_function_still_runs(install, bad_pass, reason):
    install(extend.register_pass, "bad", bad_pass)
    variable = tf.Variable(0.0)

    @tf.function
    def function(x):
        variable.assign(2.0)
        variable.assign_add(x)
        return tf.exp(x)

    with pytest.warns(RuntimeWarning, match=f"pass 'bad' was rejected.*{reason}"):
        assert_allclose(function(tf.constant(1.0)), np.e, rtol=1e-6)
    assert variable.numpy() == 3


@pytest.mark.parametrize(
    "options", [{"swap": False}, {"use_plugin_optimizers": False}, {"disable_meta_optimizer": True}]
)
def test_options_switch_a_plugins_pass(install, options):
    install(extend.register_pass, "swap", with_rule(sine_for_cosine))
    assert ops_left(tf.cos) == ["Sin"]
    optimizer.set_experimental_options(options)
    assert ops_left(tf.cos) == ["Cos"]


def checked(x):
    tf.debugging.Assert(False, [x])
    return tf.debugging.check_numerics(x, "x")


@pytest.mark.parametrize(
    ("options", "function", "default", "switched"),
    [
        ({"constant_folding": False}, lambda x: x * tf.exp(1.0), ["Mul"], ["Exp", "Mul"]),
        ({"arithmetic_optimization": False}, lambda x: x * 1, [], ["Mul"]),
        ({"arithmetic_optimization": False}, lambda x: [-x, -x], ["Neg"], ["Neg", "Neg"]),
        ({"shape_optimization": False}, lambda x: tf.reshape(x, [2, 3]), [], ["Reshape"]),
        ({"dependency_optimization": False}, tf.identity, [], ["Identity"]),
        ({"disable_model_pruning": True}, tf.stop_gradient, [], ["StopGradient"]),
        (
            {"function_optimization": False},
            lambda x: tf.function(tf.exp)(x),
            ["Exp"],
            ["StatefulPartitionedCall"],
        ),
        ({"debug_stripper": True}, checked, ["Assert", "CheckNumerics"], []),
        ({"disable_meta_optimizer": True}, lambda x: x * 1, [], ["Mul"]),
        ({"min_graph_nodes": 10}, lambda x: x * 1, [], ["Mul"]),
    ],
)
def test_options_switch_the_built_in_passes(options, function, default, switched):
    assert ops_left(function) == default
    optimizer.set_experimental_options(options)
    assert ops_left(function) == switched
    optimizer.set_experimental_options(dict.fromkeys(options))
    assert ops_left(function) == default


def test_a_training_step_gives_the_same_without_any_pass(jit):
    def train():
        weights = tf.Variable(np.linspace(-1, 1, 12, dtype=np.float32).reshape(3, 4))

        @tf.function
        def step(x):
            with tf.GradientTape() as tape:
                logits = tf.function(tf.tanh)(x @ weights) * tf.range(tf.sqrt(16.0))
                loss = tf.reduce_mean(tf.nn.log_softmax(logits) ** (tf.constant(1.0) + 1))
            weights.assign_sub(tf.exp(-2.0) * tape.gradient(loss, weights))

        step(X), step(X)
        return weights.numpy()

    expected = train()
    optimizer.set_experimental_options({"disable_meta_optimizer": True})
    assert_allclose(train(), expected, rtol=1e-5)


def test_options_read_back_as_in_tensorflow(real_tf):
    given = {"remapping": 0, "layout_optimizer": True, "min_graph_nodes": -1, "debug_stripper": 1}
    theirs = real_tf.config.optimizer
    try:
        for each in optimizer, theirs:
            each.set_experimental_options(given)
        assert optimizer.get_experimental_options() == theirs.get_experimental_options()
    finally:
        theirs.set_experimental_options(dict.fromkeys(given))
    with pytest.warns(RuntimeWarning, match="no optimizer option 'constant_foldng'"):
        optimizer.set_experimental_options({"constant_foldng": False})
    assert "constant_foldng" not in optimizer.get_experimental_options()
