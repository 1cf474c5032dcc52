import itertools

import pytest

from tensorbrook._src.core import plugins
from tensorbrook._src.passes import options


@pytest.fixture
def install():
    """Runs a function as a plug-in's `register`, returns its result, and unloads it afterwards."""
    loaded, numbers = [], itertools.count()

    def run(function, *args, **kwargs):
        results = []
        name = f"test{next(numbers)}"
        loaded.append(plugins.install(name, lambda: results.append(function(*args, **kwargs))))
        return results[0]

    yield run
    for plugin in reversed(loaded):
        plugin.unload()


@pytest.fixture(autouse=True)
def _default_options(monkeypatch):
    monkeypatch.setattr(options, "chosen", {})
