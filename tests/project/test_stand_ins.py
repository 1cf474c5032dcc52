"""Libraries that name, as they are imported, parts of TensorFlow that tensorbrook lacks."""

import subprocess
import sys
import textwrap

LIBRARY = """
    import abc
    import tensorflow as tf
    import tensorflow.lite as lite
    import tensorflow.python.tpu.tpu_strategy_util as util
    from tensorflow import xla
    from tensorflow.estimator import Estimator, ModeKeys
    from tensorflow.python.framework.ops import name_scope, no_such_function
    from tensorflow.python.unheard_of.base import Base

    def annotated(interpreter: lite.Interpreter, level=lite.Optimize.DEFAULT) -> Estimator:
        return level

    class Derived(Base, abc.ABC):
        kinds = int, tf.tpu.XLAOptions

    probed = hasattr(tf, "mlir"), getattr(tf.python.framework.ops, "unheard_of", None)
    try:
        from tensorflow.python.unheard_of.elsewhere import fallback
    except ImportError:
        fallback = "taken"
    try:
        tf.security
    except AttributeError:
        fallback += " twice"
"""
PROGRAM = """
    import pytest
    from library import *

    assert (probed, fallback, ModeKeys.PREDICT) == ((False, None), "taken twice", "infer")
    assert not isinstance("text", Derived.kinds)
    for use in Derived, Estimator, no_such_function, lambda: bool(annotated(None)):
        with pytest.raises(NotImplementedError, match="tensorbrook does not implement it"):
            use()
    for use in lambda: lite.Interpreter, lambda: xla.experimental, lambda: tf.tpu:
        with pytest.raises(AttributeError, match="is part of TensorFlow, but tensorbrook does not"):
            use()
    with pytest.raises(AttributeError, match="has no attribute 'typo'"):
        import mistaken
"""


def test_a_library_is_imported_and_only_the_use_of_what_is_missing_fails(tmp_path):
    sources = {"library": LIBRARY, "program": PROGRAM, "mistaken": "import tensorflow as t; t.typo"}
    for name, source in sources.items():
        (tmp_path / f"{name}.py").write_text(textwrap.dedent(source))
    command = [sys.executable, "-m", "tensorbrook", "run", tmp_path / "program.py"]
    process = subprocess.run(command, capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")
