"""First values for variables, and the operations that assign them."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    import tensorbrook._src.compat.v1.assignment as _assignment
    import tensorbrook._src.compat.v1.initializers as _initializers
    from tensorbrook._src.compat.v1.assignment import tables_initializer as tables_initializer
    from tensorbrook._src.compat.v1.initializers import (
        he_normal as he_normal,
        he_uniform as he_uniform,
        lecun_normal as lecun_normal,
        lecun_uniform as lecun_uniform,
    )

    constant = _initializers.Constant
    global_variables = _assignment.global_variables_initializer
    glorot_normal = _initializers.GlorotNormal
    glorot_uniform = _initializers.GlorotUniform
    identity = _initializers.Identity
    local_variables = _assignment.local_variables_initializer
    ones = _initializers.Ones
    orthogonal = _initializers.Orthogonal
    random_normal = _initializers.RandomNormal
    random_uniform = _initializers.RandomUniform
    truncated_normal = _initializers.TruncatedNormal
    uniform_unit_scaling = _initializers.UniformUnitScaling
    variables = _assignment.variables_initializer
    variance_scaling = _initializers.VarianceScaling
    zeros = _initializers.Zeros

__getattr__, __dir__ = lazy_exports(__name__)
