"""`tensorbrook predict`."""

from __future__ import annotations

import argparse
import io
import os
import zipfile
from collections.abc import Mapping

import numpy as np

from tensorbrook._src.cli import batches, runnables, serving_json
from tensorbrook._src.cli.inputs import Given
from tensorbrook._src.core.facts import Array
from tensorbrook._src.formats import atomic, filesystems, gfile


def check_folder_of(path: str) -> None:
    """Fails before the work is done, instead of after."""
    folder = os.path.dirname(path)
    if folder and filesystems.local_path(path) is not None and not gfile.isdir(folder):
        raise ValueError(f"there is no folder {folder} to write to")


def _as_npz(outputs: Mapping[str, Array]) -> bytes:
    """`np.savez` takes names as keywords, and so not every name."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, array in outputs.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array.astype(bytes) if array.dtype == object else array)
    return buffer.getvalue()


def main(options: argparse.Namespace) -> None:
    if options.output:
        if not options.output.lower().endswith((".npz", ".json")):
            raise ValueError(f"--output must end in .npz or .json, but is {options.output}")
        check_folder_of(options.output)
    given = Given(options.inputs)
    model = runnables.open_model(options, given.signature, given.names)
    columns = given.columns(model.inputs, options.pixel_range)
    has_rows = given.instance_count is not None or bool(given.image_paths)
    outputs = batches.run(model, columns, options.batch_size, has_rows)
    if options.output and options.output.lower().endswith(".npz"):
        atomic.replace_file(options.output, _as_npz(outputs))
        return
    response = serving_json.write_response(outputs, given.instance_count)
    if options.output:
        atomic.replace_file(options.output, f"{response}\n".encode())
    else:
        print(response)
