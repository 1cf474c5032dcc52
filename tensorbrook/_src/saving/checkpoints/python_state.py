"""tf.train.experimental.PythonState."""

from __future__ import annotations

import abc
from collections.abc import Mapping
from typing import Any

from tensorbrook._src.state.trackable import Trackable

_PYTHON_STATE = "py_state"


class PythonState(Trackable, abc.ABC):
    """An object whose state goes into checkpoints as one string."""

    @abc.abstractmethod
    def serialize(self) -> str | bytes:
        """The state to save."""

    @abc.abstractmethod
    def deserialize(self, string_value: bytes) -> None:
        """Takes back a saved state."""

    def _serialize_to_tensors(self) -> dict[str, Any]:
        return {_PYTHON_STATE: self.serialize()}

    def _restore_from_tensors(self, restored_tensors: Mapping[str, Any]) -> None:
        self.deserialize(restored_tensors[_PYTHON_STATE].numpy())
