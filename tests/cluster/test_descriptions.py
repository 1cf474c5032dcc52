"""What needs no port: specs, resolvers, partitioners, the rule for addresses, and the ledger."""

import json

import numpy as np
import pytest

import tensorbrook as tf
from tensorbrook._src.core.registry import ops
from tensorbrook._src.distribute.cluster import security, store

JOBS = {"worker": ["a:1", "b:2"], "ps": {3: "c:3", 1: "d:4"}}


def test_spec_and_resolver_are_as_in_tensorflow(real_tf, monkeypatch):
    config = {"cluster": {"worker": JOBS["worker"]}, "task": {"type": "worker", "index": 1}}
    monkeypatch.setenv("TF_CONFIG", json.dumps(config | {"rpc_layer": "grpc"}))

    def facts(library):
        spec = library.train.ClusterSpec(library.train.ClusterSpec(JOBS).as_cluster_def())
        own = library.distribute.cluster_resolver.TFConfigClusterResolver()
        return (
            [repr(spec), spec.as_dict(), spec.job_tasks("ps"), spec.task_indices("ps")],
            [own.cluster_spec().as_dict(), own.task_type, own.task_id, own.master()],
        )

    assert facts(tf) == facts(real_tf)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("FixedShards", [3]), ("MinSize", [100, 50]), ("MaxSize", [100]), ("MaxSize", [16, 4])],
)
def test_partitioners_are_as_in_tensorflow(name, arguments, real_tf):
    def counts(library):
        divide = getattr(library.distribute.experimental.partitioners, f"{name}Partitioner")
        return [
            divide(*arguments)(library.TensorShape(shape), dtype)
            for shape in ([2, 3], [6, 1], [100, 7], [7])
            for dtype in (library.float32, library.string)
        ]

    assert counts(tf) == counts(real_tf)


def test_beyond_loopback_the_network_must_be_declared_trusted(monkeypatch):
    assert security.endpoint("grpc://localhost:1").url == "tcp://127.0.0.1:1"
    with pytest.raises(tf.errors.PermissionDeniedError, match=r"TLS_CA.*TRUSTED_NETWORK=1"):
        security.endpoint("0.0.0.0:1")
    with pytest.raises(ValueError, match="host:port"):
        security.endpoint(":1")
    monkeypatch.setenv("TENSORBROOK_TRUSTED_NETWORK", "1")
    assert security.endpoint("0.0.0.0:1").scheme == "tcp"


def test_repeated_and_late_pushes_are_not_applied():
    session, count = store.Store().session("client"), tf.Variable(0)
    values = [count.handle._value, np.array(1, np.int32)]
    write = store.Application(ops.AssignAddVariableOp, {"dtype": tf.int32}, values)
    pushes = [(0, 0, 1, 1), (0, 0, 1, 1), (0, 0, 3, 3), (1, 1, 1, 4), (0, 0, 5, 4)]
    for number, first_open, writes, total in pushes:
        session.apply_once(store.StepId("client", number, first_open), 0, [write] * writes)
        assert int(count) == total
