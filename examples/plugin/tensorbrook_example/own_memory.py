"""A device with memory of its own: anonymous pages, which stand in for an accelerator's."""

import math
import mmap

import numpy as np

from tensorbrook import extend

ROW_ALIGNMENT = 8


class Buffer:
    """Rows are padded to a multiple of eight elements. The pages go when the buffer does."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self.shape = shape
        *outer, width = shape or (1,)
        self.padded_shape = (*outer, math.ceil(width / ROW_ALIGNMENT) * ROW_ALIGNMENT)
        pages = mmap.mmap(-1, max(math.prod(self.padded_shape) * dtype.itemsize, 1))
        rows = np.ndarray(self.padded_shape, dtype, pages)
        self.elements = rows[..., :width].reshape(shape)


class PagedDevice(extend.PluggableDevice):
    def allocate(self, shape: tuple[int, ...], dtype: np.dtype) -> Buffer:
        try:
            return Buffer(shape, dtype)
        except OSError as error:
            raise MemoryError(error.strerror) from None

    def copy_to_device(self, array: np.ndarray, buffer: Buffer, stream: None) -> None:
        buffer.elements[...] = array

    def copy_to_host(self, buffer: Buffer, array: np.ndarray, stream: None) -> None:
        array[...] = buffer.elements

    def shape_on_device(self, buffer: Buffer) -> tuple[int, ...]:
        return buffer.padded_shape


def elementwise(function: np.ufunc):
    def kernel(*inputs: Buffer, context: extend.KernelContext) -> Buffer:
        shape = np.broadcast_shapes(*(each.shape for each in inputs))
        result = context.allocate(shape, inputs[0].elements.dtype)
        function(*(each.elements for each in inputs), out=result.elements)
        return result

    return kernel


def matmul(a: Buffer, b: Buffer, *, transpose_a, transpose_b, context) -> Buffer:
    left = a.elements.T if transpose_a else a.elements
    right = b.elements.T if transpose_b else b.elements
    result = context.allocate((len(left), right.shape[1]), left.dtype)
    np.matmul(left, right, out=result.elements)
    return result


def register() -> None:
    extend.register_device_type("PAGED", lambda: [PagedDevice()])
    functions = {"AddV2": np.add, "Sub": np.subtract, "Mul": np.multiply, "Tanh": np.tanh}
    kernels = {name: elementwise(function) for name, function in functions.items()}
    for name, kernel in (kernels | {"MatMul": matmul}).items():
        extend.register_kernel(name, kernel, device="PAGED", dtypes=["float32", "float64"])
