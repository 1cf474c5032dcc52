import re
import subprocess
import sys


def test_digits_trains_to_a_good_accuracy(jit, pytestconfig):
    script = pytestconfig.rootpath / "examples/digits.py"
    command = [sys.executable, "-m", "tensorbrook", "run", script]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert "100%" in process.stderr
    accuracy = re.fullmatch(r"Test accuracy: (.*)% on 360 images \(tensorbrook\)\n", process.stdout)
    assert float(accuracy[1]) > 96
