"""Keras tells TensorFlow's tensors and datasets by the names of their classes' modules."""

from __future__ import annotations

import importlib

# By module under `tensorflow.python`: the class that claims to be from it. Each of these paths
# leads to the class, so that its instances can still be pickled.
_CLASSES = {
    "data.ops.dataset_ops": "DatasetV2",
    "distribute.input_lib": "DistributedDataset",
    "framework.sparse_tensor": "SparseTensor",
    "framework.tensor": "Tensor",
    "ops.ragged.ragged_tensor": "RaggedTensor",
}


def make_classes_recognisable() -> None:
    for path, name in _CLASSES.items():
        module = f"tensorflow.python.{path}"
        getattr(importlib.import_module(module), name).__module__ = module
