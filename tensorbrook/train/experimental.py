"""Checkpointed state that is not made of tensors."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.saving.checkpoints.python_state import PythonState as PythonState

__getattr__, __dir__ = lazy_exports(__name__)
