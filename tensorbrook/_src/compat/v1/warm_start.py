"""Initial values that come from a checkpoint."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from tensorbrook._src.compat.v1.collections import global_variables, trainable_variables
from tensorbrook._src.compat.v1.graph_building import lifted_to
from tensorbrook._src.compat.v1.saver import Saved, saved_variables
from tensorbrook._src.compat.v1.variables import GraphVariable
from tensorbrook._src.core.registry import ops
from tensorbrook._src.formats.checkpoints.stored import CheckpointReader
from tensorbrook._src.saving.checkpoints.reading import load_checkpoint


def _assignments(source: str, target: Any) -> Iterator[Saved]:
    """What one entry of an assignment map stands for."""
    if not isinstance(target, str):
        yield from saved_variables({source: target})
        return
    everything = saved_variables(global_variables())
    if named := [each for each in everything if each.name == target]:
        yield from (each._replace(name=source) for each in named)
        return
    if not source.endswith("/"):
        raise ValueError(
            f"There is no variable {target!r}. To map a whole scope, end {source!r} with a slash."
        )
    old_scope, new_scope = (scope.rstrip("/") + "/" for scope in (source, target))
    for each in everything:
        if f"/{each.name}".startswith("/" + new_scope.lstrip("/")):
            name = old_scope.lstrip("/") + each.name.removeprefix(new_scope)
            yield each._replace(name=name)


def _initialize(checkpoint: CheckpointReader, name: str, spec: str, variable: Any) -> None:
    shapes = checkpoint.get_variable_to_shape_map()
    if name not in shapes:
        raise ValueError(f"Tensor {name} is not found in the checkpoint {checkpoint.path}.")
    if not spec and not variable.shape.is_compatible_with(shapes[name]):
        raise ValueError(
            f"Shape of variable {variable.name} ({variable.shape}) doesn't match that of "
            f"tensor {name} ({shapes[name]}) in the checkpoint {checkpoint.path}."
        )

    def restored() -> Any:
        return ops.RestoreV2.many(checkpoint.path, [name], [spec], dtypes=(variable.dtype,))[0]

    if not isinstance(variable, GraphVariable):
        variable.assign(restored())
        return
    with lifted_to(variable.graph, f"{variable.op.name}/"):
        value = restored()
        value.set_shape(variable.shape)
        variable._initialize_with(value, "checkpoint_initializer")


def init_from_checkpoint(ckpt_dir_or_file: Any, assignment_map: Any) -> None:
    """Replaces the initializers of variables with reads of a checkpoint.

    assignment_map: from a tensor's name to a variable or its name, or from a scope to a scope.
    """
    checkpoint = load_checkpoint(ckpt_dir_or_file)
    entries = assignment_map.items() if isinstance(assignment_map, Mapping) else assignment_map
    for source, target in entries:
        for saved in _assignments(source, target):
            _initialize(checkpoint, *saved)


def warm_start(
    ckpt_to_initialize_from: Any,
    vars_to_warm_start: Any = ".*",
    var_name_to_vocab_info: Any = None,
    var_name_to_prev_var_name: Mapping[str, str] | None = None,
) -> None:
    """`init_from_checkpoint` for the trainable variables that match a pattern, or for a list."""
    if var_name_to_vocab_info:
        raise NotImplementedError("Rows cannot be remapped by `var_name_to_vocab_info`.")
    if isinstance(vars_to_warm_start, str):
        chosen = trainable_variables(vars_to_warm_start)
    else:
        matches = (
            global_variables(x) if isinstance(x, str) else [x] for x in vars_to_warm_start or ()
        )
        chosen = [variable for match in matches for variable in match]
    saved, old_names = saved_variables(chosen), var_name_to_prev_var_name or {}
    if unused := old_names.keys() - {each.name for each in saved}:
        raise ValueError(f"These variables are renamed but not warm-started: {sorted(unused)}.")
    entries = [(old_names.get(each.name, each.name), each.variable) for each in saved]
    init_from_checkpoint(ckpt_to_initialize_from, entries)
