import os
import signal
import sys
import tempfile

import pytest

import tensorbrook
from tensorbrook._src.passes import driver
from tensorbrook._src.runtime import code_cache

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# On some processors TensorFlow uses oneDNN's kernels, whose errors and NaNs differ from its own.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
driver.verify_results = True


@pytest.fixture(scope="session", autouse=True)
def _private_code_cache():
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("TENSORBROOK_CACHE_DIR", folder)
        # Tests patch the compiler, so its source does not tell what it would give.
        patch.setattr(code_cache, "package_version", lambda: None)
        yield


@pytest.fixture(scope="session", autouse=True)
def _interruptible():
    """A shell's background job ignores SIGINT, and some tests end an endless loop with it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="module", autouse=True)
def _no_global_seed():
    """A global seed that an earlier test left would change the streams of seeded ops."""
    tensorbrook.random.set_seed(None)
    if oracle := sys.modules.get("tensorflow"):
        oracle.random.set_seed(None)


@pytest.fixture(scope="session")
def real_tf():
    """Real TensorFlow, the oracle."""
    # On tiny tensors more threads only get in the way of other test processes.
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
    import tensorflow

    assert tensorflow.__name__ == "tensorflow", "`import tensorflow` does not give the real one"
    tensorflow.get_logger().setLevel("ERROR")
    return tensorflow


@pytest.fixture(params=["off", "always"])
def jit(request, monkeypatch):
    """Runs a test in each tier. A traced function reads the setting when it first runs."""
    monkeypatch.setenv("TENSORBROOK_JIT", request.param)
    return request.param
