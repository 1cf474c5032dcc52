"""Addition, subtraction, multiplication and division."""

from __future__ import annotations

import functools

import numpy as np

from tensorbrook._src.core.op import define
from tensorbrook._src.core.registry import ops
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.building import binary_gradient, conj

_define_binary = functools.partial(
    define, arguments="x: T, y: T -> z: T", shape=rules.broadcast_shape, elementwise=True
)

_add_gradient = binary_gradient(lambda g, x, y, z: g, lambda g, x, y, z: g)

_define_binary("AddV2", attributes="T: numbers", kernel=np.add, gradient=_add_gradient)

_define_binary(
    "Sub",
    attributes="T: numbers",
    kernel=np.subtract,
    gradient=binary_gradient(lambda g, x, y, z: g, lambda g, x, y, z: -g),
)

_define_binary(
    "Mul",
    attributes="T: numbers",
    kernel=np.multiply,
    gradient=binary_gradient(lambda g, x, y, z: g * conj(y), lambda g, x, y, z: g * conj(x)),
)

_define_binary(
    "RealDiv",
    attributes="T: floats | complexes",
    kernel=np.divide,
    gradient=binary_gradient(lambda g, x, y, z: g / conj(y), lambda g, x, y, z: -g * conj(z / y)),
)

define(
    "Neg",
    "x: T -> y: T",
    "T: floats | complexes | signed",
    shape=rules.same_shape,
    kernel=np.negative,
    gradient=lambda call, grad: -grad,
    elementwise=True,
)

define(
    "AddN",
    "inputs: N * T -> sum: T",
    "N: int >= 1; T: numbers | variant",
    shape=lambda inputs: rules.merged_shape(*inputs),
    kernel=lambda inputs: functools.reduce(lambda a, b: a + b, inputs),
    expand=lambda inputs: (
        NotImplemented if inputs[0].dtype.is_opaque else functools.reduce(ops.AddV2, inputs)
    ),
    gradient=lambda call, grad: [grad] * len(call.inputs),
    sparse_gradients=True,
)
