"""The benchmark of input pipelines runs, and its engines agree."""

import pytest

from benchmarks import pipelines


@pytest.mark.slow
def test_pipelines_on_a_little_data(capsys):
    pipelines.main(["--records=200", "--images=3", "--rounds=1", "--duration=0"])
    rows = capsys.readouterr().out.splitlines()[2:]
    assert [row.count(" MB") for row in rows] == [2, 2, 2]
