"""What a server binds, and whom it lets in. `test_confined` runs this."""

import ssl

import distributed
import psutil
import pytest

import tensorbrook as tf
from tensorbrook._src.distribute.cluster import network, security
from tests.cluster.harness import Cluster


def certificates(folder):
    """Settings for an authority of its own."""
    made = distributed.Security.temporary()
    texts = {"CA": made.tls_ca_file, "CERT": made.tls_worker_cert, "KEY": made.tls_worker_key}
    for name, text in texts.items():
        (folder / name).write_text(text)
    return {f"TENSORBROOK_TLS_{name}": str(folder / name) for name in texts}


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    return certificates(tmp_path_factory.mktemp("ours"))


@pytest.fixture(scope="module")
def cluster(settings):
    with Cluster(worker=1) as cluster:
        assert cluster.launch("worker", 0, **settings).stdout.readline() == "ready\n"
        yield cluster


def test_server_listens_on_its_own_address_alone(cluster):
    sockets = psutil.Process(cluster.processes["worker", 0].pid).net_connections("all")
    listening = [each.laddr for each in sockets if each.status == psutil.CONN_LISTEN]
    assert [f"{host}:{port}" for host, port in listening] == cluster.jobs["worker"]


def use(monkeypatch, settings):
    for name, value in settings.items():
        monkeypatch.setenv(name, value)


@pytest.mark.parametrize("client", ["plain", "no certificate", "another authority", "ours"])
def test_only_a_client_with_our_certificate_gets_in(
    cluster, settings, client, monkeypatch, tmp_path
):
    monkeypatch.setattr("tensorbrook._src.distribute.cluster.tasks.this_client._tasks", {})
    use(monkeypatch, {} if client == "plain" else settings)
    if client == "another authority":
        theirs = certificates(tmp_path)
        use(monkeypatch, theirs | {"TENSORBROOK_TLS_CA": settings["TENSORBROOK_TLS_CA"]})
    if client == "no certificate":
        trusting = ssl.create_default_context(cafile=settings["TENSORBROOK_TLS_CA"])
        trusting.check_hostname = False
        monkeypatch.setattr(security, "connecting_options", lambda: {"ssl_context": trusting})
    if client != "ours":
        with pytest.raises(tf.errors.UnavailableError, match=r"TLS|SSL"):
            tf.config.experimental_connect_to_cluster(cluster.spec, timeout=3)
        return
    tf.config.experimental_connect_to_cluster(cluster.spec)
    with tf.device("/job:worker/task:0"):
        assert float(tf.reduce_sum(tf.ones(100_000) * 2)) == 200_000


def test_server_applies_the_rule_before_it_binds(monkeypatch):
    monkeypatch.setattr(network.dask("comm"), "listen", lambda *_, **__: pytest.fail("It bound."))
    with pytest.raises(tf.errors.PermissionDeniedError, match="TENSORBROOK_TRUSTED_NETWORK"):
        tf.distribute.Server({"worker": ["0.0.0.0:0"]})
