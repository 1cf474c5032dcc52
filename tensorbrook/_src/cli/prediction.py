"""`tensorbrook predict`."""

from __future__ import annotations

import argparse
import io
import os
import zipfile
from collections.abc import Mapping

import numpy as np

from tensorbrook._src.cli import batches, runnables, serving_json, sources
from tensorbrook._src.cli.inputs import Given
from tensorbrook._src.core.facts import Array
from tensorbrook._src.formats import atomic, filesystems, gfile


def check_folder_of(path: str) -> None:
    """Fails before the work is done, instead of after."""
    folder = os.path.dirname(path)
    if folder and filesystems.local_path(path) is not None and not gfile.isdir(folder):
        raise ValueError(f"there is no folder {folder} to write to")


def open_model(options: argparse.Namespace, given: Given) -> runnables.Runnable:
    source, signature = sources.recognise(options.model), options.signature or given.signature
    if source.kind != sources.SAVED_MODEL:
        if options.signature or options.tags:
            raise ValueError(f"--signature and --tags are for a SavedModel, not a {source.kind}")
        return runnables.from_graph(source, options.fetch, filter(None, given.names))
    model = runnables.from_saved_model(source, options.tags, signature)
    if unknown := [name for name in options.fetch if name not in model.outputs]:
        raise ValueError(f"--fetch can be {', '.join(model.outputs)}, but not {unknown[0]}")
    names = options.fetch or list(model.outputs)

    def function(**feeds: object) -> dict[str, object]:
        return {name: value for name, value in model.function(**feeds).items() if name in names}

    return model._replace(function=function, outputs={name: model.outputs[name] for name in names})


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
    model = open_model(options, given)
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
