"""These tests run on two emulated GPUs; with TENSORBROOK_CUDA=1, on the machine's real ones."""

import shutil

import pytest

import tensorbrook as tf
from tensorbrook import extend
from tensorbrook._src.core import settings
from tensorbrook._src.devices.cuda import discovery
from tests.cuda import emulator
from tests.devices import fakes


@pytest.fixture(scope="module")
def gpus(tmp_path_factory):
    if settings.uses_cuda():
        assert tf.config.list_physical_devices("GPU"), discovery.search().problems
        yield
        return
    pytest.importorskip("nvidia.cuda_nvcc")
    if not shutil.which("cc"):
        pytest.skip("the emulator needs a C compiler")
    with (
        emulator.emulated_gpus(tmp_path_factory.mktemp("emulator"), count=2) as found,
        fakes.installed(lambda: extend.register_device_type("GPU", lambda: found, preferred=True)),
    ):
        yield


@pytest.fixture
def emulated(gpus):
    if settings.uses_cuda():
        pytest.skip("it looks inside the emulator")
    return emulator
