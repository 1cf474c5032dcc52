"""Variables, scopes and templates in graphs, against TensorFlow."""

import subprocess
import sys

import numpy as np
import pytest

import tensorbrook

tf1 = tensorbrook.compat.v1


def names(items):
    return [item.name for item in items]


def test_life_of_a_variable(agree):
    def program(tf, session):
        a, b = tf.Variable([1.0, 2.0], name="a"), tf.Variable(3, trainable=False)
        local = tf.Variable(0.0, collections=[tf.GraphKeys.LOCAL_VARIABLES])
        results = [session.run(tf.report_uninitialized_variables())]
        with pytest.raises(tf.errors.FailedPreconditionError):
            session.run(a)
        tf.global_variables_initializer().run()
        results += [session.run(tf.report_uninitialized_variables()), a.eval()]
        unused = a.assign([9.0, 9.0])
        a.load([5.0, 6.0])
        results += [a.eval(), a.assign_add([1.0, 1.0]).eval(), tf.assign_sub(b, 1).eval()]
        results += [unused.eval(), session.run(a * 2), tf.is_variable_initialized(local).eval()]
        collected = tf.global_variables(), tf.trainable_variables(), tf.local_variables()
        return results, list(map(names, collected)), a.op.type, a.op.name, {a: 1}[a]

    agree(program)


def test_updates_of_parts(agree):
    def program(tf, session):
        v = tf.Variable(np.arange(6.0).reshape(3, 2))
        counter = tf.Variable(0)
        session.run([v.initializer, counter.initializer])
        kinds = "update add sub mul div min max".split()  # noqa: SIM905
        updates = [getattr(tf, f"scatter_{k}")(v, [2, 0], [[1.0, 7.0], [3.0, 2.0]]) for k in kinds]
        updates += [tf.scatter_nd_update(v, [[1, 1]], [8.0]), tf.scatter_nd_add(v, [[0, 1]], [1.0])]
        updates += [v[1:, 0].assign([4.0, 5.0]), tf.gather(v, [1]), tf.count_up_to(counter, 3)]
        return [session.run(update).copy() for update in updates]

    agree(program)


def test_updates_in_branches_and_after_dependencies(both):
    with tf1.Graph().as_default(), tf1.Session():
        v, flag = tf1.Variable(1.0), tf1.placeholder(tf1.bool, [])
        chosen = tf1.cond(flag, lambda: tf1.assign_add(v, 2.0), lambda: v * 1)
        with tf1.control_dependencies([tf1.assign(v, 10.0)]):
            after = v.read_value() + 0
        v.initializer.run()
        assert [chosen.eval({flag: side}) for side in (True, False, True)] == [3, 3, 5]
        assert [v.eval(), after.eval()] == [5, 10]


def test_assertions_and_prints_run_when_they_are_needed(capfd):
    with tf1.Graph().as_default(), tf1.Session():
        x = tf1.placeholder(tf1.float32, [])
        with tf1.control_dependencies([tf1.assert_positive(x, data=["x is", x])]):
            checked = tf1.Print(x, [x + 1], "next")
        assert (x * 2).eval({x: -1}) == -2
        assert checked.eval({x: 6}) == 6
        assert "next" in capfd.readouterr().err
        with pytest.raises(tf1.errors.InvalidArgumentError, match="x is"):
            checked.eval({x: -1})


def test_initial_value_from_another_variable(both):
    with tf1.Graph().as_default(), tf1.Session() as session:
        first = tf1.Variable(tf1.random_normal([3]))
        others = tf1.Variable(first * 2), tf1.Variable(first.initialized_value() * 2)
        session.run(tf1.global_variables_initializer())
        for other in others:
            np.testing.assert_array_equal(other.eval(), first.eval() * 2)


def test_variable_made_inside_a_loop_or_a_branch(agree):
    def program(tf, session):
        def body(i, total):
            step = tf.get_variable("step", [], initializer=tf.constant_initializer(3))
            return i + 1, total + step

        _, total = tf.while_loop(lambda i, _: i < 4, body, [0, 0.0])
        session.run(tf.global_variables_initializer())
        return names(tf.global_variables()), session.run(
            [total, tf.gradients(total, tf.global_variables())]
        )

    agree(program)


def test_the_v2_class_makes_graph_variables():
    with tensorbrook.Graph().as_default(), tf1.Session() as session:
        v = tensorbrook.Variable([1.0], True, name="v")
        assert tf1.trainable_variables() == [v]
        session.run(v.initializer)
        assert session.run(v.assign_add([1.0])) == [2.0]


def test_creators_see_graph_variables(agree):
    def program(tf, session):
        def frozen(create, **options):
            return create(**options | {"trainable": False})

        with tf.variable_creator_scope(frozen):
            made = tf.Variable(1.0), tf.get_variable("w", [])
        return [variable.trainable for variable in made], names(tf.global_variables())

    agree(program)


def test_wrapped_functions_have_eager_variables(both):
    def count(tf):
        def add(x):
            v = tf.Variable(5.0, use_resource=True)
            v.assign_add(100.0)
            with tf.control_dependencies([v.assign_add(x)]):
                return v.read_value()

        function = tf.wrap_function(add, [tf.TensorSpec((), tf.float32)])
        return [float(function(tf.constant(1.0))) for _ in range(2)]

    assert count(both[0]) == count(both[1]) == [6.0, 7.0]


def test_scopes_name_and_share(agree):
    def program(tf, session):
        found = []
        with tf.variable_scope("a", initializer=tf.ones_initializer()) as a:
            with tf.name_scope("ops"):
                found += [tf.get_variable("w", [2]), tf.Variable(1.0, name="plain")]
            for _ in range(2):
                with tf.variable_scope(None, "layer"):
                    found.append(tf.get_variable("w", [1], tf.int32))
        with tf.variable_scope("a", reuse=True), tf.variable_scope(None, "layer"):
            found += [tf.get_variable("w", dtype=tf.int32), tf.add(1, 2, name="sum")]
        with tf.variable_scope("b"), tf.variable_scope(a, reuse=tf.AUTO_REUSE) as again:
            found += [tf.get_variable("w"), tf.get_variable("new", [1]), tf.add(1, 2, name="sum")]
            found.append(tf.get_local_variable("local", []))
        session.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
        scopes = again.name, again.original_name_scope, names(a.trainable_variables())
        return names(found), session.run(found), scopes

    agree(program)


@pytest.mark.parametrize(
    ("reuse", "name", "options"),
    [
        (None, "w", {"shape": [2]}),
        (True, "absent", {"shape": [2]}),
        (True, "w", {"shape": [3]}),
        (True, "w", {"dtype": "int32"}),
        (None, "shapeless", {}),
        (None, "twice", {"shape": [1], "initializer": [1.0]}),
    ],
)
def test_wrong_sharing_is_refused(agree, reuse, name, options):
    def program(tf, session):
        tf.get_variable("w", [2])
        with pytest.raises(ValueError), tf.variable_scope("", reuse=reuse):
            tf.get_variable(name, **options)
        return names(tf.global_variables())

    agree(program)


def test_getters_regularizers_and_templates(agree):
    def program(tf, session):
        def scaling(factor):
            return lambda getter, *args, **kwargs: getter(*args, **kwargs) * factor + 1

        def layer(x, width):
            return x * tf.get_variable("w", [width], initializer=tf.constant_initializer([1, 2]))

        with (
            tf.variable_scope("a", custom_getter=scaling(2), regularizer=tf.nn.l2_loss),
            tf.variable_scope("b", custom_getter=scaling(3)),
        ):
            scaled = tf.get_variable("w", initializer=[4.0])
        templates = [tf.make_template("layer", layer, width=2) for _ in range(2)]
        results = [scaled, templates[0](1.0), templates[0](2.0), templates[1](3.0)]
        session.run(tf.global_variables_initializer())
        values = session.run([results, tf.losses.get_regularization_loss()])
        return values, names(tf.global_variables()), names(templates[1].trainable_variables)

    agree(program)


def test_eager_templates_share():
    template = tf1.make_template("t", lambda: tf1.get_variable("w", [2]))
    assert template() is template() is template.variables[0]
    assert tf1.get_variable("w", [2]) is not tf1.get_variable("w", [2])


def test_seeded_initializers(agree):
    def program(tf, session):
        kinds = (
            "random_normal truncated_normal random_uniform glorot_uniform glorot_normal he_normal"
        )
        kinds += " lecun_uniform orthogonal uniform_unit_scaling variance_scaling"
        makers = [getattr(tf.initializers, kind)(seed=3) for kind in kinds.split()]
        found = [
            tf.get_variable(f"v{i}_{len(shape)}", shape, initializer=maker)
            for i, maker in enumerate(makers)
            for shape in ([2, 3], [2, 2, 3])
        ]
        found.append(tf.get_variable("eye", [2, 3], initializer=tf.initializers.identity(2.0)))
        session.run(tf.global_variables_initializer())
        return session.run(found)

    agree(program)


def test_partitioned_variables(agree):
    def program(tf, session):
        table = tf.get_variable(
            "t",
            [7, 2],
            initializer=tf.random_normal_initializer(seed=1),
            partitioner=tf.fixed_size_partitioner(3),
        )
        rows = [tf.nn.embedding_lookup(table, [6, 1, 3], each) for each in ("mod", "div")]
        sized = tf.variable_axis_size_partitioner(20), tf.min_max_variable_partitioner(4, 0, 24)
        counts = [each(tf.TensorShape([7, 2]), tf.float32) for each in sized]
        session.run(tf.global_variables_initializer())
        return names(table), session.run([rows, tf.convert_to_tensor(table)]), counts

    agree(program)


def test_a_whole_program_under_v1_behaviour(tmp_path):
    script = tmp_path / "old.py"
    script.write_text("""
import tensorflow.compat.v1 as tf
from tensorflow.compat.v1.train import AdamOptimizer
from tensorflow.python.framework import graph_util
from tensorflow.python.platform import gfile
from tensorflow.python.saved_model import tag_constants

tf.disable_v2_behavior()
tf.app.flags.DEFINE_float("rate", 0.1, "The learning rate.")
x = tf.placeholder(tf.float32, [None, 2, 3])
size = (x.shape[1] * x.get_shape()[2]).value
w = tf.Variable(tf.ones([x.shape[1] * x.shape[2], 1]), name="w")
y = tf.nn.softmax(tf.reshape(x, [-1, size]) @ w)
step = AdamOptimizer(tf.flags.FLAGS.rate).minimize(tf.reduce_sum(y, reduction_indices=[0, 1]))
with tf.Session() as session:
    session.run(tf.initialize_all_variables())
    session.run(step, {x: [[[1, 2, 3]] * 2]})
    print([d.value for d in x.shape], session.run("w:0").shape, tag_constants.SERVING)
    print(tf.app.flags.FLAGS.rate)
""")
    command = [sys.executable, "-m", "tensorbrook", "run", script, "--rate=0.5"]
    assert subprocess.check_output(command, text=True) == "[None, 2, 3] (6, 1) serve\n0.5\n"


def test_a_graph_does_not_inherit_the_eager_seed(both, agree):
    for v1 in both:
        v1.set_random_seed(5)
    agree(lambda v1, session: session.run(v1.random_uniform([3], seed=1)))
    for v1 in both:
        v1.set_random_seed(None)


def test_functions_without_a_result_give_an_operation_to_run(agree):
    def program(v1, session):
        x = v1.placeholder("float32", [None])
        table = v1.lookup.experimental.MutableHashTable("string", "float32", -1)
        known = [v1.assert_equal(1, 1), v1.assert_rank(x, 1), v1.assert_integer(1)]
        session.run([*known, v1.assert_positive(x), table.insert(["a"], x)], {x: [2]})
        return session.run(table.lookup(v1.constant(["a", "b"])))

    agree(program)


def test_print_stops_after_its_first_runs(capsys):
    v1 = tensorbrook.compat.v1
    with v1.Graph().as_default(), v1.Session() as session:
        shown = v1.Print(7, [1], "seen", first_n=2)
        assert [session.run(shown) for _ in range(3)] == [7, 7, 7]
    assert capsys.readouterr().err.count("seen") == 2
