"""`tf.keras`, and the four of its modules that `tf` has too. They are the stock package's own."""

from __future__ import annotations

import importlib.util
import os
from types import ModuleType

from tensorbrook._src.compat.alias import replace_tensorflow
from tensorbrook._src.core import extras


def _keras_2(name: str) -> ModuleType:
    if importlib.util.find_spec("tf_keras") is None:
        raise ImportError(
            "TF_USE_LEGACY_KERAS asks for Keras 2, which is not installed. Unset it to use "
            "Keras 3, or run `pip install --no-deps tf-keras`."
        )
    return importlib.import_module(name)


def __getattr__(name: str) -> ModuleType:
    if name.startswith("_"):
        raise AttributeError(name)
    # Keras imports `tensorflow`, even if the program itself imported tensorbrook by name.
    replace_tensorflow()
    if os.environ.get("TF_USE_LEGACY_KERAS", "").lower() in ("1", "true"):
        keras = _keras_2("tf_keras.api._v2.keras")
    else:
        keras = extras.require("keras._tf_keras.keras", extra="keras")
    return keras if name == "keras" else getattr(keras, name)
