"""Runs every sample of `tests/samples/`. See `tests.conformance` for what is checked."""

import pytest

from tensorbrook._src.core import registry
from tests.conformance.checks import check_sample, ops_executed
from tests.conformance.declaring import load_sample_files

FILES = load_sample_files()


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_file_loads(file):
    if file.error:
        raise file.error
    assert file.samples


@pytest.mark.parametrize(
    "sample",
    [
        pytest.param(sample, id=f"{file.stem}-{index}-{sample.name}")
        for file in FILES
        for index, sample in enumerate(file.samples)
    ],
)
def test_sample(sample, real_tf):
    check_sample(sample, real_tf)


def test_every_op_has_a_sample():
    executed = ops_executed(sample for file in FILES for sample in file.samples)
    missing = sorted(registry.all_ops().keys() - executed)
    assert not missing, f"No sample executes {' '.join(missing)}"
