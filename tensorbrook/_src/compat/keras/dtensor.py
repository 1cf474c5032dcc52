"""`tf.experimental.dtensor`, which Keras imports but uses only for `keras.distribution`."""

from typing import NoReturn


def __getattr__(name: str) -> NoReturn:
    raise AttributeError(
        f"tf.experimental.dtensor has no {name!r}: tensorbrook does not implement DTensor."
    )
