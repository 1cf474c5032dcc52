"""The switches between the behaviour of TensorFlow 1 and that of TensorFlow 2."""

from __future__ import annotations

from tensorbrook._src.compat import graph_mode
from tensorbrook._src.core.shapes import TensorShape

_resource_variables = True


def resource_variables_enabled() -> bool:
    """Whether new variables in a graph are resources, and not references."""
    return _resource_variables


def enable_resource_variables() -> None:
    """Makes new variables resources."""
    global _resource_variables
    _resource_variables = True


def disable_resource_variables() -> None:
    """Makes new variables in a graph references, unless they ask to be resources."""
    global _resource_variables
    _resource_variables = False


def enable_v2_tensorshape() -> None:
    """Makes the items of a TensorShape integers or None."""
    TensorShape._gives_dimensions = False


def disable_v2_tensorshape() -> None:
    """Makes the items of a TensorShape objects of the class `Dimension`."""
    TensorShape._gives_dimensions = True


def enable_v2_behavior() -> None:
    """Turns on eager execution, resource variables and shapes of plain integers."""
    graph_mode.enable_eager_execution()
    enable_resource_variables()
    enable_v2_tensorshape()


def disable_v2_behavior() -> None:
    """Turns on graphs, reference variables and shapes of `Dimension` objects."""
    graph_mode.disable_eager_execution()
    disable_resource_variables()
    disable_v2_tensorshape()


def control_flow_v2_enabled() -> bool:
    """True: branches and loops are always written as If and While ops."""
    return True


def enable_control_flow_v2() -> None:
    """Asks for If and While ops, which is what graphs get in any case."""


def disable_control_flow_v2() -> None:
    """Asks for Switch and Merge. Graphs keep If and While, which give the same results."""


def output_all_intermediates(state: bool | None) -> None:
    """Asks that loops and branches can be differentiated after a run, which they always can."""
