import pytest

import tensorbrook as tf
from tensorbrook import extend
from tests.devices import fakes


@pytest.fixture
def cpus():
    with fakes.logical_cpus(3):
        yield


@pytest.fixture
def toy():
    hardware = fakes.Toy()

    def register():
        extend.register_device_type("TOY", lambda: [hardware, fakes.Toy()])
        fakes.add_kernels("TOY")

    with fakes.installed(register):
        yield hardware


@pytest.fixture
def compiling():
    hardware = fakes.Compiling()
    with fakes.installed(lambda: extend.register_device_type("TOY", lambda: [hardware])):
        yield hardware


@pytest.fixture
def recording():
    device = fakes.Recording()
    with fakes.installed(lambda: extend.register_custom_device("/device:LOG:0", device)):
        yield device


@pytest.fixture
def hard_placement():
    tf.config.set_soft_device_placement(False)
    yield
    tf.config.set_soft_device_placement(True)
