"""A strategy that tensorbrook lacks, but that Keras names in `isinstance` checks on every step."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.distribute.strategy import Strategy


class TPUStrategy(Strategy):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(
            "tf.distribute.TPUStrategy is part of TensorFlow, but tensorbrook does not implement "
            "it. tf.distribute.get_strategy() gives the default strategy."
        )
