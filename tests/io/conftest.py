"""Emulators of S3 and Google Cloud Storage, set up so that no client looks beyond loopback."""

import logging
import os
import socket
import uuid

import pytest

LOOPBACK = "127.0.0.1"
BUCKET = "tests"


@pytest.fixture(scope="module")
def _confined(tmp_path_factory):
    """Switches off the clients' searches for credentials, and refuses any other host."""
    empty = tmp_path_factory.mktemp("settings") / "empty"
    empty.touch()
    strays = []
    connect = socket.socket.connect

    def connect_to_loopback(self, address):
        if self.family != socket.AF_UNIX and address[0] != LOOPBACK:
            strays.append(address)
            raise ConnectionRefusedError(f"A test tried to reach {address}")
        return connect(self, address)

    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("AWS_", "GOOGLE_", "FSSPEC_")) or name.lower().endswith("_proxy"):
                patch.delenv(name)
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
            patch.setenv(name, str(empty))
        for name, value in {
            "AWS_ACCESS_KEY_ID": "key",
            "AWS_SECRET_ACCESS_KEY": "secret",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_GCE_CHECK": "true",
            "GCSFS_NO_TELEMETRY": "1",
            "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
        }.items():
            patch.setenv(name, value)
        patch.setattr(socket.socket, "connect", connect_to_loopback)
        yield patch
    assert not strays


@pytest.fixture(scope="module")
def s3_root(_confined):
    import s3fs
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer(LOOPBACK, port=0, verbose=False)
    server.start()
    _confined.setenv("AWS_ENDPOINT_URL", f"http://{LOOPBACK}:{server.get_host_and_port()[1]}")
    s3fs.S3FileSystem().makedirs(BUCKET, exist_ok=True)
    yield f"s3://{BUCKET}"
    s3fs.S3FileSystem.clear_instance_cache()
    server.stop()


@pytest.fixture(scope="module")
def gs_root(_confined):
    import gcsfs
    from gcp_storage_emulator.server import create_server

    with socket.create_server((LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
    _confined.setenv("STORAGE_EMULATOR_HOST", f"http://{LOOPBACK}:{port}")
    with create_server(LOOPBACK, port, in_memory=True, default_bucket=BUCKET):
        yield f"gs://{BUCKET}"
    gcsfs.GCSFileSystem.clear_instance_cache()


@pytest.fixture(params=["disk", "file", "ram", "s3", "gs"])
def folder(request, tmp_path):
    """The path of a new folder on each filesystem."""
    if request.param in ("disk", "file"):
        return {"disk": "", "file": "file://"}[request.param] + str(tmp_path)
    root = (
        "ram://tests"
        if request.param == "ram"
        else request.getfixturevalue(f"{request.param}_root")
    )
    return f"{root}/{uuid.uuid4().hex}"
