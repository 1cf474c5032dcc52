"""The models for inference, each exported once and kept in the user's cache folder."""

import json
import os
import sys
from pathlib import Path

from benchmarks import processes
from benchmarks.workloads import ONNX_ENGINES


def _folder(model, sizes):
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    name = "-".join([model, *(f"{key}{size}" for key, size in _without_batch(sizes).items())])
    return cache / "tensorbrook-benchmarks" / name


def _without_batch(sizes):
    return {key: size for key, size in sizes.items() if key != "batch"}


def _exported(path, **job):
    if not path.exists():
        print(f"exporting {path}", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        processes.run_python("-m", "benchmarks.exporter", json.dumps({"path": str(path), **job}))
    return str(path)


def saved_model(model, sizes):
    """What Keras's `model.export` writes, which takes a batch of any size."""
    path = _folder(model, sizes) / "saved_model"
    return _exported(path, model=model, sizes=_without_batch(sizes))


def onnx(model, sizes):
    """The same weights for one size of batch, as static shapes suit the peers best."""
    path = _folder(model, sizes) / f"batch{sizes['batch']}.onnx"
    return _exported(path, model=model, sizes=sizes, saved_model=saved_model(model, sizes))


def source(engine, model, sizes):
    """What an engine loads the model from. PyTorch builds it from its sizes."""
    if engine == "torch":
        return sizes
    return (onnx if engine in ONNX_ENGINES else saved_model)(model, sizes)
