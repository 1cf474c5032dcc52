"""tf.saved_model.Asset."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.tensor import EagerTensor, Tensor
from tensorbrook._src.graph.replay import evaluate_now
from tensorbrook._src.state.trackable import Trackable


class Asset(Trackable):
    """A file that is copied into a SavedModel. Once that is loaded, the path leads to the copy."""

    dtype = dtypes.string

    def __init__(self, path: Any) -> None:
        if isinstance(path, str | bytes | os.PathLike):
            value = np.array(os.fsencode(path), object)
        else:
            value = np.asarray(evaluate_now(convert(path, dtypes.string)))
        self._path = EagerTensor(value, dtypes.string)
        self._path._is_late_bound = True

    @property
    def asset_path(self) -> Tensor:
        """The path, as a string tensor."""
        return self._path

    def __tf_tensor__(self, dtype: Any = None, name: str | None = None) -> Tensor:
        return self._path

    def _export_to_saved_model_graph(self, *args: Any, **kwargs: Any) -> list[Tensor]:
        return [self._path]
