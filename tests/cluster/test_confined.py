"""Runs the tests that open ports, in a network namespace where the machine allows one."""

import sys
from pathlib import Path

import pytest

from tests.distribute.processes import run_confined


@pytest.mark.slow
@pytest.mark.parametrize("name", ["devices", "training", "security"])
def test_on_loopback(name):
    path = Path(__file__).with_name(f"confined_{name}.py")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", path]
    status, output = run_confined(command, timeout=1500)
    assert status == 0, output
