"""Devices for tests. NumPy cannot read their buffers, and their streams run only when waited on."""

import contextlib
import itertools

import numpy as np

import tensorbrook as tf
from tensorbrook import extend
from tensorbrook._src.compiler.lowering import table
from tensorbrook._src.core import plugins
from tensorbrook._src.runtime.interpreter import Interpreter

_numbers = itertools.count()


class Buffer:
    def __init__(self, shape, dtype):
        self.shape, self.dtype, self.contents = shape, dtype, None


class Toy(extend.PluggableDevice):
    def __init__(self):
        self.uploads = self.downloads = 0

    def allocate(self, shape, dtype):
        return Buffer(shape, dtype)

    def create_stream(self):
        return []

    def synchronize(self, stream):
        while stream:
            stream.pop(0)()

    def copy_to_device(self, array, buffer, stream):
        assert array.flags.c_contiguous and (array.shape, array.dtype) == (
            buffer.shape,
            buffer.dtype,
        )
        self.uploads += 1
        stream.append(lambda: setattr(buffer, "contents", array.copy()))

    def copy_to_host(self, buffer, array, stream):
        self.downloads += 1
        stream.append(lambda: np.copyto(array, buffer.contents, "no"))

    def shape_on_device(self, buffer):
        return buffer.shape[::-1]

    def details(self):
        return {"device_name": "toy"}


class Compiling(Toy):
    """Takes the ops that the compiler has primitives for."""

    def __init__(self):
        super().__init__()
        self.graphs = []

    def can_compile(self, node):
        return table.obstacle(node) is None

    def compile(self, graph, context):
        assert graph.is_pure()
        self.graphs.append(graph)
        interpreter = Interpreter.of_graph(graph)

        def run(*buffers):
            self.synchronize(context.stream)
            arrays = interpreter.run([buffer.contents for buffer in buffers])
            results = [context.allocate(array.shape, array.dtype) for array in arrays]
            for result, array in zip(results, arrays, strict=True):
                result.contents = array
            return results

        return run


def queued(function):
    def kernel(*inputs, context):
        result = context.allocate(np.broadcast_shapes(*(x.shape for x in inputs)), inputs[0].dtype)
        context.stream.append(
            lambda: setattr(result, "contents", np.asarray(function(*(x.contents for x in inputs))))
        )
        return result

    return kernel


def add_kernels(device_type):
    functions = {"AddV2": np.add, "Sub": np.subtract, "Mul": np.multiply, "Tanh": np.tanh}
    for name, function in functions.items():
        extend.register_kernel(name, queued(function), device=device_type, dtypes=["float32"])


class Recording(extend.CustomDevice):
    """Its handles are lists of one tensor, so that a handle that leaks is noticed."""

    def __init__(self):
        self.ops, self.copies_in, self.copies_out = [], 0, 0

    def copy_to_device(self, tensor):
        self.copies_in += 1
        return [tensor]

    def copy_from_device(self, handle):
        self.copies_out += 1
        return handle[0]

    def shape(self, handle):
        return handle[0].shape

    def execute(self, op, handles):
        self.ops.append(op.type)
        return [[tensor] for tensor in op.run([handle[0] for handle in handles])]


@contextlib.contextmanager
def installed(register):
    plugin = plugins.install(f"test-{next(_numbers)}", register)
    try:
        yield plugin
    finally:
        plugin.unload()


@contextlib.contextmanager
def logical_cpus(count):
    (cpu,) = tf.config.list_physical_devices("CPU")
    one = [tf.config.LogicalDeviceConfiguration()]
    tf.config.set_logical_device_configuration(cpu, one * count)
    try:
        yield
    finally:
        tf.config.set_logical_device_configuration(cpu, [])


def where(tensor):
    return tensor.device.rpartition("device:")[2]
