"""What TensorFlow's private modules of variables have besides public names."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.compat.v1.variable_scope import current_store, using_store
from tensorbrook._src.core import nest
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.state.variable import Variable as Variable, VariableSpec as VariableSpec

BaseResourceVariable = ResourceVariable = Variable
_get_default_variable_store = current_store
with_variable_store = using_store


def is_resource_variable(var: Any) -> bool:
    return hasattr(var, "_should_act_as_resource_variable")


def convert_variables_to_tensors(values: Any) -> Any:
    def read(leaf: Any) -> Any:
        return convert(leaf) if is_resource_variable(leaf) else leaf

    return nest.map_structure(read, values, expand_composites=True)
