"""`tf.keras`, and the four of its modules that `tf` has too. They are the stock package's own."""

from __future__ import annotations

import os
from types import ModuleType

from tensorbrook._src.compat.alias import replace_tensorflow
from tensorbrook._src.core import extras


def __getattr__(name: str) -> ModuleType:
    if name.startswith("_"):
        raise AttributeError(name)
    if os.environ.get("TF_USE_LEGACY_KERAS", "").lower() in ("1", "true"):
        raise ImportError(
            "TF_USE_LEGACY_KERAS asks for Keras 2, which does not run on tensorbrook. Unset it to "
            "use Keras 3."
        )
    # Keras imports `tensorflow`, even if the program itself imported tensorbrook by name.
    replace_tensorflow()
    keras = extras.require("keras._tf_keras.keras", extra="keras")
    return keras if name == "keras" else getattr(keras, name)  # type: ignore[no-any-return]
