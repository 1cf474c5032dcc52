"""The version that the companion claims. Its local part keeps it off PyPI, which refuses those."""

import os
import runpy
from pathlib import Path

_ours = runpy.run_path(str(Path(__file__).resolve().parents[1] / "tensorbrook/_src/version.py"))
__version__ = f"{os.environ.get('TENSORFLOW_VERSION') or _ours['TENSORFLOW_VERSION']}+tensorbrook"
