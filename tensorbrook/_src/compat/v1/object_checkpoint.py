"""tf.train.Checkpoint as TensorFlow 1 spells it."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.saving.checkpoints import checkpoint


def _refuse(session: Any) -> None:
    if session is not None:
        raise NotImplementedError("A Checkpoint cannot use a session: use a Saver.")


class Checkpoint(checkpoint.Checkpoint):
    """Saves and restores the objects given as keywords, when executing eagerly."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)

    def write(self, file_prefix: Any, session: Any = None, options: Any = None) -> Any:  # type: ignore[override]
        _refuse(session)
        return super().write(file_prefix, options)

    def save(self, file_prefix: Any, session: Any = None, options: Any = None) -> str:  # type: ignore[override]
        _refuse(session)
        return super().save(file_prefix, options)

    def restore(self, save_path: Any) -> Any:  # type: ignore[override]
        return super().restore(save_path)
