"""The public names and signatures stay as they were released."""

import subprocess
import sys

import pytest

from tools import snapshot


def test_snapshot_is_current():
    # In a new process, since other tests add operators to classes, and ops to the registry.
    program = """
from tools.snapshot import breaks, current, recorded
old, new = recorded(), current()
assert not breaks(old, new), f"These break users' programs: {breaks(old, new)}"
changed = [name for name in old | new if old.get(name) != new.get(name)]
assert not changed, f"Run `make generate` to record these: {changed}"
"""
    command = [sys.executable, "-c", program]
    process = subprocess.run(command, cwd=snapshot.ROOT, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr


@pytest.mark.parametrize(
    ("old", "new", "is_broken"),
    [
        ("x y=1", "x y=1 z=2", False),
        ("x y", "x y=1 *z=2 **", False),
        ("x *y=1", "x z=0 y=1", False),
        ("x y=1", "x", True),
        ("x y=1", "x y=2", True),
        ("x y=1", "x y", True),
        ("x y=1", "x *y=1", True),
        ("x y=1", "x z=0 y=1", True),
        ("x y=1", "x y=1 *z", True),
        ("x y=1", "value y=1", True),
        ("x **", "x", True),
        ("x *", "x y=1 *", True),
    ],
)
def test_change_of_signature_is_judged(old, new, is_broken):
    assert bool(snapshot.breaks({"tf.f": old.split()}, {"tf.f": new.split()})) == is_broken


def test_class_keeps_its_members_under_each_name():
    old = {"tf.B": [], "tf.B.run": ["x"], "tf.C": "tf.B"}
    assert not snapshot.breaks(old, {"tf.A": [], "tf.A.run": ["x"], "tf.B": "tf.A", "tf.C": "tf.A"})
    assert snapshot.breaks(old, old | {"tf.C": []}) == {"tf.C.run": "is gone"}


def test_rewriting_drops_a_name_only_when_told_to(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshot, "SNAPSHOT", tmp_path / "snapshot.toml")
    monkeypatch.setattr(snapshot, "current", lambda: {"tf.new": ["x"]})
    snapshot.SNAPSHOT.write_text(snapshot.render({"tf.old": True}))
    with pytest.raises(SystemExit, match=r"tf\.old is gone"):
        snapshot.main([])
    assert snapshot.recorded() == {"tf.old": True}
    snapshot.main(["--breaking", "tf.old"])
    assert snapshot.recorded() == {"tf.new": ["x"]}
