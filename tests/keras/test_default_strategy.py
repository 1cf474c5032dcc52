import copy

import numpy as np
import pytest

import tensorbrook

X = np.float32([[1, 2], [3, 5]])


def _mode(tf):
    distribute = tf.distribute
    outside = distribute.get_replica_context() is None
    return distribute.has_strategy(), distribute.in_cross_replica_context(), outside


def _in_scope(tf, strategy):
    with strategy.scope():
        return _mode(tf)


def _merged(tf, function):
    return tf.distribute.get_replica_context().merge_call(function)


def _branching(tf, strategy):
    def magnitude(x):
        return x if x > 0 else -x

    return tf.function(lambda x: strategy.run(magnitude, (x,)))(tf.constant(-2))


def _updated(tf, strategy, group):
    variable = tf.Variable(X)
    return strategy.extended.update(variable, lambda v, x: v.assign_add(x), (X,), group=group)


def _replica(tf):
    return tf.distribute.get_replica_context()


CALLS = {
    "scope": _in_scope,
    "run": lambda tf, s: s.run(lambda a, b: (a + b, _mode(tf)), (1,), {"b": 2}),
    "autograph": _branching,
    "merge_call": lambda tf, s: _merged(tf, lambda given: (given is s, _mode(tf))),
    "run in merge_call": lambda tf, s: _merged(tf, lambda _: s.run(_mode, (tf,))),
    "sum": lambda tf, s: s.reduce("sum", {"x": X}, None),
    "mean": lambda tf, s: s.reduce(tf.distribute.ReduceOp.MEAN, tf.constant(X), 0),
    "mean of two axes": lambda tf, s: s.reduce("MEAN", tf.constant(X), (0, 1)),
    "gather": lambda tf, s: s.gather(tf.constant(X), 0),
    "all_reduce": lambda tf, s: _replica(tf).all_reduce("sum", [X, 1.0]),
    "all_gather": lambda tf, s: _replica(tf).all_gather(tf.constant(X), 1),
    "replica": lambda tf, s: (_replica(tf).replica_id_in_sync_group, s.num_replicas_in_sync),
    "local results": lambda tf, s: s.experimental_local_results([X, 1]),
    "update": lambda tf, s: _updated(tf, s, True),
    "ungrouped update": lambda tf, s: _updated(tf, s, False),
    "datasets": lambda tf, s: list(
        s.distribute_datasets_from_function(
            lambda context: tf.data.Dataset.range(context.get_per_replica_batch_size(2))
        )
    ),
    "values": lambda tf, s: s.experimental_distribute_values_from_function(
        lambda context: context.num_replicas_in_sync
    ),
}
REFUSED = {
    "run in run": lambda tf, s: s.run(lambda: s.run(list)),
    "reduce in run": lambda tf, s: s.run(lambda: s.reduce("sum", X, 0)),
    "gather in run": lambda tf, s: s.run(lambda: s.gather(X, 0)),
    "merge_call twice": lambda tf, s: (r := _replica(tf)).merge_call(lambda _: r.merge_call(id)),
    "bare argument": lambda tf, s: s.run(id, args=1),
    "unknown reduction": lambda tf, s: s.reduce("max", X, 0),
    "devices": lambda tf, s: s.extended.worker_devices,
    "uneven batch": lambda tf, s: tf.distribute.InputContext(1, 0, 2).get_per_replica_batch_size(3),
}


@pytest.mark.parametrize("name", CALLS)
def test_call_is_as_in_tensorflow(name, real_tf):
    ours, theirs = (
        tf.nest.map_structure(lambda x: np.asarray(x).tolist(), result)
        for tf in (tensorbrook, real_tf)
        for result in [CALLS[name](tf, tf.distribute.get_strategy())]
    )
    assert ours == theirs


@pytest.mark.parametrize("name", REFUSED)
def test_misuse_is_refused_as_in_tensorflow(name, real_tf):
    with pytest.raises((RuntimeError, ValueError)) as theirs:
        REFUSED[name](real_tf, real_tf.distribute.get_strategy())
    with pytest.raises(theirs.type):
        REFUSED[name](tensorbrook, tensorbrook.distribute.get_strategy())
    assert _mode(tensorbrook) == (False, False, False)


def test_a_copy_of_the_default_strategy_is_itself():
    strategy = tensorbrook.distribute.get_strategy()
    assert copy.deepcopy(strategy) is strategy


def test_a_strategy_that_keras_only_names_says_that_it_is_missing():
    assert "TPUStrategy" not in dir(tensorbrook.distribute)
    with pytest.raises(NotImplementedError, match="TPUStrategy is part of TensorFlow"):
        tensorbrook.distribute.TPUStrategy()
