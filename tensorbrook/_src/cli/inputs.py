"""Reads the files that `tensorbrook predict` is given, and fits them to a model's inputs."""

from __future__ import annotations

import io
import sys
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tensorbrook._src.cli import images, serving_json
from tensorbrook._src.cli.serving_json import UNNAMED
from tensorbrook._src.core import dtypes
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.shapes import as_dims, format_shape
from tensorbrook._src.formats import filesystems, gfile


def describe(spec: Any) -> str:
    return f"{spec.dtype.name} {format_shape(as_dims(spec.shape))}"


def _load_arrays(path: str) -> dict[str, Array]:
    data = filesystems.read_bytes(path)
    try:
        loaded = np.load(io.BytesIO(data), allow_pickle=False)
        return {UNNAMED: loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except (ValueError, EOFError, OSError, zipfile.BadZipFile, zlib.error):
        raise ValueError(
            f"{path} is not a whole NumPy file of numbers or strings (pickled objects are not read)"
        ) from None


def _is_image(path: str) -> bool:
    return path.lower().endswith(images.SUFFIXES)


def _images_in(folder: str) -> list[str]:
    names = [name for name in gfile.listdir(folder) if _is_image(name) and name[0] != "."]
    if not names:
        raise ValueError(f"the folder {folder} holds no images ({', '.join(images.SUFFIXES)})")
    return [gfile.join(folder, name) for name in names]


class Given:
    """All that the command line gives, by input name. One input may go without its name."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self.values: dict[str, Any] = {}
        self.image_paths: dict[str, list[str]] = {}
        self.signature: str | None = None
        self.instance_count: int | None = None
        for argument in arguments:
            is_named = "=" in argument and "://" not in argument.partition("=")[0]
            is_named = is_named and not gfile.exists(argument)
            self._read(*(argument.split("=", 1) if is_named else (UNNAMED, argument)))

    def _read(self, name: str, path: str) -> None:
        if path == "-" or path.lower().endswith(".json"):
            data = sys.stdin.buffer.read() if path == "-" else filesystems.read_bytes(path)
            request = serving_json.read_request(data, "standard input" if path == "-" else path)
            self.signature = request.signature or self.signature
            if request.has_instances:
                self.instance_count = len(next(iter(request.values.values()), ()))
            self._add(name, request.values)
        elif path.lower().endswith((".npy", ".npz")):
            arrays = _load_arrays(path)
            self._add(name, {UNNAMED: arrays["arr_0"]} if list(arrays) == ["arr_0"] else arrays)
        elif _is_image(path) or gfile.stat(path).is_directory:
            self.image_paths.setdefault(name, []).extend(
                [path] if _is_image(path) else _images_in(path)
            )
        else:
            raise ValueError(f"{path} must be a .npy, .npz or .json file, an image or a folder")

    def _add(self, name: str, values: Mapping[str, Any]) -> None:
        if name and len(values) != 1:
            raise ValueError(f"the file for input {name!r} must hold one array, not {len(values)}")
        for key, value in values.items():
            if (name or key) in self.values:
                raise ValueError(f"input {name or key!r} is given twice; name each as NAME=FILE")
            self.values[name or key] = value

    @property
    def names(self) -> list[str]:
        return [*self.values, *self.image_paths]

    def columns(self, specs: Mapping[str, Any], pixel_range: Any) -> dict[str, Any]:
        """For each of the model's inputs, an array or what is sliced like one."""
        unnamed = [name for name in specs if name not in self.names]
        names = [
            name or (unnamed[0] if len(unnamed) == 1 else "one without a name")
            for name in self.names
        ]
        if sorted(names) != sorted(specs):
            expected = ", ".join(f"{name} ({describe(spec)})" for name, spec in specs.items())
            raise ValueError(
                f"expected the inputs {expected or '(none)'}, but got {', '.join(names) or 'none'}"
                + "; name each as NAME=FILE" * (UNNAMED in self.names)
            )
        return {
            name: _as_array(self.values[key], name, specs[name])
            if key in self.values
            else images.Images(self.image_paths[key], name, specs[name], pixel_range)
            for key, name in zip(self.names, names, strict=True)
        }


def _from_json(value: Any, dtype: DType) -> Array:
    items = np.array(value, object)
    kinds = set(map(type, items.flat))
    if kinds & {list, dict, type(None)}:
        raise ValueError("it has nulls, objects or rows of unequal length")
    if kinds & {str, bytes}:
        if kinds - {str, bytes}:
            raise ValueError("it mixes strings and numbers")
        return items
    # NumPy would make floats of large integers that lie beside small ones.
    return np.array(value, dtype.numpy if kinds <= {int} and dtype.is_integer else None)


def _cast(array: Array, dtype: DType) -> Array:
    has_strings = array.dtype.kind in "OSU"
    if has_strings and dtype is dtypes.string:
        encode = np.vectorize(lambda s: s.encode() if isinstance(s, str) else s, otypes=[object])
        return np.asarray(encode(array.astype(object)), object)
    if dtype is dtypes.string or array.dtype.kind not in ("biufc" if dtype.is_complex else "biuf"):
        raise ValueError(f"it holds {'strings' if has_strings else array.dtype.name}")
    with np.errstate(all="ignore"):
        cast = array.astype(dtype.numpy, copy=False)
    is_lost = (
        cast != array if dtype.is_integer or dtype.is_bool else np.isinf(cast) > np.isinf(array)
    )
    if is_lost.any():
        raise ValueError(f"it holds {array[is_lost].flat[0]}")
    return cast


def _as_array(value: Any, name: str, spec: Any) -> Array:
    try:
        array = value if isinstance(value, np.ndarray) else _from_json(value, spec.dtype)
        return _cast(array, spec.dtype)
    except (ValueError, OverflowError) as error:
        reason = "it holds a number out of range" if isinstance(error, OverflowError) else error
        raise ValueError(f"expected {describe(spec)} for input {name!r}, but {reason}") from None
