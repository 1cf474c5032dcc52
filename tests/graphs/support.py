"""Building graphs with either library, and moving them between the two."""

import contextlib

import numpy as np

import tensorbrook


def imported(tf, graph_def):
    graph = tf.Graph()
    with graph.as_default():
        tf.import_graph_def(
            tf.compat.v1.GraphDef.FromString(graph_def.SerializeToString()), name=""
        )
    return graph


def run_all(tf, graph_def, runs):
    """The results of `runs`, pairs of fetches and feeds, in one session."""
    with tf.compat.v1.Session(graph=imported(tf, graph_def)) as session:
        return [session.run(fetches, feeds) for fetches, feeds in runs]


def assert_same_results(actual, expected):
    pairs = zip(*map(tensorbrook.nest.flatten, (actual, expected)), strict=True)
    for got, want in pairs:
        assert type(got) is type(want)
        if np.asarray(want).dtype.kind == "f":
            np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5, strict=True)
        else:
            np.testing.assert_array_equal(got, want, strict=True)


def assert_runs_alike(real_tf, graph_def, runs):
    """We run TensorFlow's graph as it does, and it runs our copy of that graph alike."""
    expected = run_all(real_tf, graph_def, runs)
    assert_same_results(run_all(tensorbrook, graph_def, runs), expected)
    copy = imported(tensorbrook, graph_def).as_graph_def()
    assert_same_results(run_all(real_tf, copy, runs), expected)


@contextlib.contextmanager
def old_graph(real_tf):
    """A graph in which TensorFlow builds Switch, Merge and reference variables."""
    v1 = real_tf.compat.v1
    v1.disable_control_flow_v2()
    try:
        with real_tf.Graph().as_default() as graph, v1.variable_scope("", use_resource=False):
            yield graph
    finally:
        v1.enable_control_flow_v2()
