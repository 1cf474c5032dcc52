"""All use of CuPy and cuBLAS."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from tensorbrook._src.compiler.cpu.ir import KERNEL_NAME
from tensorbrook._src.compiler.cuda.kernels import BLOCK
from tensorbrook._src.compiler.cuda.plan import Product
from tensorbrook._src.compiler.cuda.ptx import target_for
from tensorbrook._src.core import extras
from tensorbrook._src.core.facts import Array

# What NVIDIA advises for its newest GPUs. With its own, cuBLAS would allocate inside a graph.
_BLAS_WORKSPACE_BYTES = 32 << 20
_ONE_AND_ZERO = {name: np.array([1, 0], name) for name in ("float32", "float64")}


def _cupy() -> Any:
    return extras.require("cupy", extra="cuda")


def count() -> int:
    return _cupy().cuda.runtime.getDeviceCount()  # type: ignore[no-any-return]


class Gpu:
    """One GPU with one stream, so that memory can be reused as soon as its last user is queued.

    Its methods are called inside `current`.
    """

    def __init__(self, number: int) -> None:
        self.number, self._cuda = number, _cupy().cuda
        self._runtime = self._cuda.runtime
        properties = self._runtime.getDeviceProperties(number)
        self.name: str = properties["name"].decode()
        self.capability = properties["major"], properties["minor"]
        self.target = target_for(self.capability)
        self._lock = threading.RLock()
        self._pool = self._cuda.MemoryPool()

    @contextlib.contextmanager
    def current(self) -> Iterator[None]:
        """Also keeps other threads' work out of a graph that is being captured."""
        with self._lock, self._cuda.Device(self.number):
            yield

    @functools.cached_property
    def _stream(self) -> Any:
        return self._cuda.Stream(non_blocking=True)

    def allocate(self, size: int) -> Any:
        """Memory with an address, `ptr`. It goes back to the pool when it is collected."""
        return self._pool.malloc(size)

    def _copy(self, destination: int, source: int, size: int, kind: int) -> None:
        if size:
            self._runtime.memcpyAsync(destination, source, size, kind, self._stream.ptr)

    def upload(self, address: int, array: Array) -> None:
        """The array is not page-locked, so it has been read by the time that this returns."""
        self._copy(address, array.ctypes.data, array.nbytes, self._runtime.memcpyHostToDevice)

    def download(self, array: Array, address: int) -> None:
        self._copy(array.ctypes.data, address, array.nbytes, self._runtime.memcpyDeviceToHost)

    def copy(self, destination: int, source: int, size: int) -> None:
        self._copy(destination, source, size, self._runtime.memcpyDeviceToDevice)

    def clear(self, address: int, size: int) -> None:
        self._runtime.memsetAsync(address, 0, size, self._stream.ptr)

    def synchronize(self) -> None:
        self._stream.synchronize()

    def load(self, ptx: bytes) -> Any:
        module = self._cuda.Module()
        module.load(ptx)
        return module.get_function(KERNEL_NAME)

    def launch(self, function: Any, threads: int, addresses: Sequence[int]) -> None:
        arguments = tuple(map(np.uint64, addresses))
        function((-(-threads // BLOCK),), (BLOCK,), arguments, stream=self._stream)

    @functools.cached_property
    def _blas(self) -> tuple[Any, int, Any]:
        """CuPy's own wrappers refuse to run while a graph is captured. It depends on these."""
        cublas = extras.require("nvmath.bindings.cublas", extra="cuda")
        handle, workspace = cublas.create(), self.allocate(_BLAS_WORKSPACE_BYTES)
        cublas.set_stream(handle, self._stream.ptr)
        cublas.set_workspace(handle, workspace.ptr, _BLAS_WORKSPACE_BYTES)
        return cublas, handle, workspace

    def multiply(self, product: Product, a: int, b: int, c: int) -> None:
        """BLAS stores by columns, so to it this is the transpose of C, with A and B exchanged."""
        cublas, handle, _ = self._blas
        scalars = _ONE_AND_ZERO[product.dtype.name]
        gemm = (
            cublas.sgemm_strided_batched if scalars.itemsize == 4 else cublas.dgemm_strided_batched
        )
        gemm(
            handle,
            *(int(product.b.is_transposed), int(product.a.is_transposed)),
            *(product.columns, product.rows, product.depth),
            scalars.ctypes.data,
            *(b, product.b.leading_stride, product.b.batch_stride),
            *(a, product.a.leading_stride, product.a.batch_stride),
            scalars[1:].ctypes.data,
            *(c, product.columns, product.rows * product.columns),
            product.count,
        )

    def capture(self, queue_work: Callable[[], None]) -> Callable[[], None]:
        """A function that queues the same work again, as one graph. None of it runs now."""
        self._stream.begin_capture()
        try:
            queue_work()
        finally:
            graph = self._stream.end_capture()
        return functools.partial(graph.launch, self._stream)

    def as_array(self, memory: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        """CuPy's view of some memory, which other streams may use."""
        self.synchronize()
        return _cupy().ndarray(shape, dtype, memory)


def array_from(capsule: Any) -> Any:
    """A dense CuPy array with the contents of a DLPack capsule, all work on which is done."""
    cupy = _cupy()
    array = cupy.from_dlpack(capsule)
    with array.device:
        array.device.synchronize()  # A capsule does not say which stream fills it.
        if not array.flags.c_contiguous:
            array = array.copy("C")
            array.device.synchronize()
    return array


@functools.cache
def _communicators(numbers: tuple[int, ...]) -> list[Any]:
    return _nccl().NcclCommunicator.initAll(list(numbers))  # type: ignore[no-any-return]


def _nccl() -> Any:
    nccl = extras.require("cupy.cuda.nccl", extra="cuda")
    if not nccl.available:
        raise ModuleNotFoundError("NCCL is not installed; it comes with the 'cuda' extra.")
    return nccl


def all_reduce(gpus: Sequence[Gpu], sums: Sequence[Sequence[tuple[Any, Any]]]) -> None:
    """Each sum has, for each GPU, the buffer with its term and the one that gets the total."""
    nccl, communicators = _nccl(), _communicators(tuple(gpu.number for gpu in gpus))
    with contextlib.ExitStack() as held:
        streams = {}
        for gpu in sorted(gpus, key=lambda gpu: gpu.number):
            held.enter_context(gpu.current())
            streams[gpu] = gpu._stream.ptr
        nccl.groupStart()
        held.callback(nccl.groupEnd)
        for pairs in sums:
            for gpu, communicator, (term, total) in zip(gpus, communicators, pairs, strict=True):
                kind = getattr(nccl, f"NCCL_{term.dtype.name.upper()}")
                size = term.nbytes // term.dtype.itemsize
                communicator.allReduce(
                    term.address, total.address, size, kind, nccl.NCCL_SUM, streams[gpu]
                )
