"""`tensorbrook compile`."""

from __future__ import annotations

import argparse
from collections.abc import Mapping
from pathlib import Path

from tensorbrook._src.cli import runnables
from tensorbrook._src.core import shapes
from tensorbrook._src.core.composite import TensorSpec
from tensorbrook._src.runtime import native_code
from tensorbrook._src.standalone import building, processors
from tensorbrook._src.standalone.model import compile_model


def _static_spec(
    key: str, spec: TensorSpec, given: Mapping[str, tuple[int, ...]], batch_size: int
) -> TensorSpec:
    declared = None if spec.shape.rank is None else tuple(spec.shape)
    shape = given.get(key, declared)
    if not shapes.compatible(shape, declared):
        raise ValueError(f"input {key!r} has shape {spec.shape}, which {given[key]} does not fit")
    if shape and shape[0] is None:
        shape = batch_size, *shape[1:]
    if not shapes.is_static(shape):
        raise ValueError(f"input {key!r} has shape {spec.shape}; give it as --shape {key}=N,N,...")
    return TensorSpec(shape, spec.dtype)


def main(options: argparse.Namespace) -> None:
    building.check_name(options.name)
    processor = processors.choose(options.cpu, native_code.host())
    compiler = building.find_compiler(processor)
    given = dict(options.shape)
    source = runnables.open_model(options, None, given)
    if unknown := given.keys() - source.inputs.keys():
        raise ValueError(f"--shape can be for {', '.join(source.inputs)}, but not {unknown.pop()}")
    specs = {
        key: _static_spec(key, spec, given, options.batch_size)
        for key, spec in source.inputs.items()
    }
    model = compile_model(source.function, specs, processor.target)
    for path in building.build(model, options.name, processor, compiler, Path(options.out)):
        print(path)
