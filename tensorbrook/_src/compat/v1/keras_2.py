"""The modules of tf.compat.v1 that are Keras 2's own: `layers`, `nn.rnn_cell` and `keras`."""

from __future__ import annotations

import importlib
import importlib.util
from types import ModuleType

from tensorbrook._src.compat.alias import replace_tensorflow
from tensorbrook._src.compat.keras import namespace

_PACKAGE = "tf_keras.api._v1.keras"


def __getattr__(name: str) -> ModuleType:
    if name == "keras":
        keras = namespace.__getattr__(name)
        return (
            importlib.import_module(_PACKAGE) if "tf_keras" in keras.__name__.split(".") else keras
        )
    if name not in ("layers", "rnn_cell"):
        raise AttributeError(name)
    if importlib.util.find_spec("tf_keras") is None:
        raise AttributeError(
            f"TensorFlow 1's `{name}` is part of Keras 2. Run `pip install --no-deps tf-keras`."
        )
    replace_tensorflow()
    return importlib.import_module(f"{_PACKAGE}.__internal__.legacy.{name}")
