"""Uses of TensorFlow's private modules, as in published packages. Each runs on either library."""

import abc
import importlib.metadata
import sys
import types

import tensorflow as tf
from tensorflow.python.eager import monitoring
from tensorflow.python.framework import type_spec_registry
from tensorflow.python.ops import array_ops, gen_math_ops, math_ops
from tensorflow.python.ops.linalg import linear_operator
from tensorflow.python.util import all_util, deprecation, nest, tf_decorator, tf_inspect


def private_names_of_functions():
    x = array_ops.reshape(math_ops.range(6.0), [2, 3])
    return gen_math_ops.mat_mul(x, x, False, True).numpy().tolist()


def nests_up_to_a_shallow_one():
    shallow, deep = {"b": 0, "a": [0, 0]}, {"a": [(1, 2), 3], "b": [4]}
    return (
        nest.flatten_up_to(shallow, deep),
        nest.map_structure_up_to(shallow, repr, deep),
        nest.flatten_with_tuple_paths(deep),
        nest.get_traverse_shallow_structure(lambda x: not isinstance(x, tuple), deep),
    )


def specs_through_decorators():
    @deprecation.deprecated_args(None, "Leave it out.", "old")
    def function(x, old=None):
        return x + 1

    wrapper = tf_decorator.make_decorator(function, lambda *args: function(*args))
    specs = map(tf_inspect.getfullargspec, [wrapper, tf.rank])
    return wrapper(1), wrapper.__name__, list(map(tuple, specs))


def gauges_and_counters():
    gauge = monitoring.BoolGauge("/tests/gauge", "Used?", "api")
    counter = monitoring.Counter("/tests/counter", "How often?")
    gauge.get_cell("a").set(True)
    counter.get_cell().increase_by(2)
    return gauge.get_cell("a").value(), gauge.get_cell("b").value(), counter.get_cell().value()


def a_registered_spec():
    @type_spec_registry.register("tests.Spec")
    class Spec(tf.TensorSpec): ...

    return type_spec_registry.lookup("tests.Spec") is Spec, type_spec_registry.get_name(Spec)


def a_class_that_copies_the_operators():
    def forward(name):
        return lambda self, *args: getattr(tf.constant([2.0, 3.0]), name)(*args)

    members = {name: forward(name) for name in tf.Tensor.OVERLOADABLE_OPERATORS}
    members |= {name: getattr(tf.Tensor, name) for name in ("__bool__", "__nonzero__")}
    value = abc.ABCMeta("Deferred", (), members)()
    return [each.numpy().tolist() for each in (1 - value, value**2, -value, value[1])]


def a_subclass_of_an_operator():
    @linear_operator.make_composite_tensor
    class Operator(tf.linalg.LinearOperatorLowerTriangular):
        def _determinant(self):
            return tf.reduce_prod(self._get_diag())

    return float(Operator([[2.0, 0.0], [1.0, 3.0]]).determinant())


def gradient_in_the_graph_entered_again():
    @tf.function
    def slope(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            with tf.compat.v1.get_default_graph().as_default():
                y = x * x
        return tape.gradient(y, x)

    return float(slope(tf.constant(3.0)))


def the_private_copy_of_keras():
    from tensorflow.python.keras import backend
    from tensorflow.python.keras.layers import Dense

    return backend.sum(Dense(2, kernel_initializer="ones")(tf.ones([1, 3]))).numpy()


def a_module_that_hides_its_helpers():
    module = sys.modules["tidied"] = types.ModuleType("tidied", "Has:\n\n@@marked\n@@absent\n")
    vars(module).update(marked=1, allowed=2, helper=3, _private=4)
    all_util.remove_undocumented("tidied", ["allowed"])
    return [name for name in vars(sys.modules.pop("tidied")) if not name.startswith("__")]


def installed_version():
    return importlib.metadata.version("tensorflow")
