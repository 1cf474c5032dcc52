"""Stands in for the parts of CuPy, cuBLAS and NCCL that are used, with the host's memory.

Work on a stream is queued, and runs only when something waits for it. Each kernel runs from the
same IR as its PTX, and the PTX is kept for NVIDIA's assembler.
"""

import contextlib
import ctypes
import re
import subprocess
import sys
import threading
import types
from pathlib import Path
from unittest import mock

import numpy as np

from tensorbrook._src.compiler.cpu import llvm
from tensorbrook._src.compiler.cuda import ptx
from tensorbrook._src.devices.cuda import device, discovery, driver
from tensorbrook._src.runtime import code_cache

TO_DEVICE, TO_HOST, WITHIN_DEVICE = 1, 2, 3
MEMORY_BYTES = 1 << 28
sources = {}  # By PTX.
_current = threading.local()


def at(address, count, dtype=np.uint8):
    size = count * np.dtype(dtype).itemsize
    return np.frombuffer((ctypes.c_char * size).from_address(address), dtype)


def current_gpu():
    return getattr(_current, "number", None)


class Device:
    def __init__(self, number):
        self.id = number

    def __enter__(self):
        self._before, _current.number = current_gpu(), self.id

    def __exit__(self, *error):
        _current.number = self._before

    def synchronize(self):
        for stream in Stream.all.values():
            stream.run()


class Stream:
    all = {}  # noqa: RUF012
    graph_launches = kernel_launches = 0

    def __init__(self, non_blocking):
        self.gpu, self.ptr, self._queue, self._captured = current_gpu(), id(self), [], None
        Stream.all[self.ptr] = self

    def add(self, work):
        assert current_gpu() == self.gpu
        (self._queue if self._captured is None else self._captured).append(work)

    def run(self):
        assert self._captured is None
        while self._queue:
            self._queue.pop(0)()

    synchronize = run

    def begin_capture(self):
        self._captured = []

    def end_capture(self):
        works, self._captured = self._captured, None

        def launch(stream):
            Stream.graph_launches += 1
            for work in works:
                stream.add(work)

        return types.SimpleNamespace(launch=launch)


class Memory:
    """It starts as NaNs, with a margin that must stay so. Once freed, it is soon reused."""

    def __init__(self, size, free):
        self._size, self._free = size, free
        self.array = free.pop() if free else np.full(size + 64, 0xFF, np.uint8)
        assert (self.array[size:] == 0xFF).all()
        self.ptr = self.array.ctypes.data

    def __del__(self):
        self._free.append(self.array)


class MemoryPool:
    def __init__(self):
        self._free = {}

    def malloc(self, size):
        assert current_gpu() is not None
        if size > MEMORY_BYTES:
            raise MemoryError(f"Out of memory allocating {size:,} bytes")
        return Memory(size, self._free.setdefault(size, []))


class Module:
    grid = None

    def load(self, text):
        source = re.sub(r"llvm\.nvvm\.[\w.]*(ctaid|tid|bfly)[\w.]*", r"emulated_\1", sources[text])
        self._count = re.search(r"@kernel\((.*?)\)", source)[1].count("ptr")
        loads = (
            f"%p{n} = getelementptr ptr, ptr %all, i64 {n}\n%v{n} = load ptr, ptr %p{n}\n"
            for n in range(self._count)
        )
        call = ", ".join(f"ptr %v{n}" for n in range(self._count))
        body = f"{''.join(loads)}call void @kernel({call})\nret void"
        source += f"\ndefine void @entry(ptr %all) {{\n{body} }}"
        self._exchanges = "bfly" in source
        self._code = llvm.LoadedCode(llvm.compile_object(source, llvm.host()), ["entry"])

    def get_function(self, name):
        assert name == "kernel"
        return self._launch

    def _launch(self, grid, block, arguments, stream):
        assert [type(each) for each in arguments] == [np.uint64] * self._count
        Stream.kernel_launches += 1
        given, entry = np.array(arguments), ctypes.c_void_p(self._code.address("entry"))
        stream.add(lambda: self.grid.run_grid(entry, given.ctypes, *grid, *block, self._exchanges))


def copy_async(destination, source, size, kind, stream):
    stream = Stream.all[stream]
    if kind == TO_DEVICE:
        staged = at(source, size).copy()
        stream.add(lambda: np.copyto(at(destination, size), staged))
    else:
        stream.add(lambda: np.copyto(at(destination, size), at(source, size)))


def set_async(address, value, size, stream):
    Stream.all[stream].add(lambda: at(address, size).fill(value))


def gemm_for(dtype):
    """cuBLAS's strided batched product, on matrices that are stored by columns."""

    def matrices(address, rows, columns, leading, stride, count):
        assert leading >= rows and stride >= 0
        span = (count - 1) * stride + (columns - 1) * leading + rows
        strides = np.array([stride, 1, leading]) * np.dtype(dtype).itemsize
        return np.lib.stride_tricks.as_strided(
            at(address, span, dtype), (count, rows, columns), strides
        )

    def gemm(
        handle, flip_a, flip_b, m, n, k, alpha, a, lda, sa, b, ldb, sb, beta, c, ldc, sc, count
    ):
        assert (at(alpha, 1, dtype)[0], at(beta, 1, dtype)[0]) == (1, 0)
        left = matrices(a, k, m, lda, sa, count).mT if flip_a else matrices(a, m, k, lda, sa, count)
        right = (
            matrices(b, n, k, ldb, sb, count).mT if flip_b else matrices(b, k, n, ldb, sb, count)
        )

        def multiply():
            with np.errstate(all="ignore"):
                matrices(c, m, n, ldc, sc, count)[...] = left @ right

        handle.stream.add(multiply)

    return gemm


class Array:
    """An array on a GPU. Its capsule is NumPy's, with another kind of device."""

    exported = {}  # noqa: RUF012

    def __init__(self, shape, dtype, memptr):
        self.shape, self.dtype, self.data, self.device = shape, dtype, memptr, Device(current_gpu())
        self.flags = types.SimpleNamespace(c_contiguous=True)

    def __dlpack_device__(self):
        return 2, self.device.id

    def __dlpack__(self):
        capsule = np.zeros(1).__dlpack__()
        prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        start = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        at(start + 8, 2, np.int32)[:] = self.__dlpack_device__()
        Array.exported[capsule] = self
        return capsule

    @classmethod
    def from_dlpack(cls, capsule):
        if capsule not in cls.exported:
            raise ValueError("A DLPack tensor object cannot be consumed multiple times")
        return cls.exported.pop(capsule)


class Nccl:
    available, NCCL_SUM = True, 0
    NCCL_FLOAT32, NCCL_FLOAT64, NCCL_INT32, NCCL_INT64 = np.float32, np.float64, np.int32, np.int64

    def __init__(self):
        self.NcclCommunicator, self.groups, self._calls = self, 0, None

    def initAll(self, numbers):
        def communicator(number):
            return types.SimpleNamespace(
                allReduce=lambda *call: self._calls.setdefault(number, []).append(call)
            )

        return list(map(communicator, numbers))

    def groupStart(self):
        self.groups, self._calls = self.groups + 1, {}

    def groupEnd(self):
        Device(0).synchronize()
        for calls in zip(*self._calls.values(), strict=True):
            assert [Stream.all[call[-1]].gpu for call in calls] == list(self._calls)
            total = sum(at(term, count, kind) for term, _, count, kind, _, _ in calls)
            for _, result, count, kind, _, _ in calls:
                at(result, count, kind)[:] = total
        self._calls = None


def _modules(gpus):
    space = types.SimpleNamespace
    properties = {"name": b"Emulated", "major": 8, "minor": 0}
    runtime = space(
        getDeviceCount=lambda: gpus,
        getDeviceProperties=lambda number: properties,
        memcpyAsync=copy_async,
        memsetAsync=set_async,
        memcpyHostToDevice=TO_DEVICE,
        memcpyDeviceToHost=TO_HOST,
        memcpyDeviceToDevice=WITHIN_DEVICE,
    )
    cuda = space(
        runtime=runtime, Device=Device, Stream=Stream, MemoryPool=MemoryPool, Module=Module
    )
    cublas = space(
        create=space,
        set_stream=lambda handle, stream: setattr(handle, "stream", Stream.all[stream]),
        set_workspace=lambda handle, address, size: at(address, size).fill(0),
        sgemm_strided_batched=gemm_for(np.float32),
        dgemm_strided_batched=gemm_for(np.float64),
    )
    return {
        "cupy": space(cuda=cuda, ndarray=Array, from_dlpack=Array.from_dlpack),
        "cupy.cuda.nccl": Nccl(),
        "nvmath.bindings.cublas": cublas,
    }


def _recording_ptx(source, target):
    sources[text := ptx.to_ptx(source, target)] = source
    return text


@contextlib.contextmanager
def emulated_gpus(folder, count):
    """Gives the devices that a search then finds."""
    if Module.grid is None:
        library = folder / "grid.so"
        command = [
            "cc",
            "-O1",
            "-shared",
            "-fPIC",
            Path(__file__).with_name("grid.c"),
            "-o",
            library,
        ]
        subprocess.run(command, check=True)
        Module.grid = ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
    modules = _modules(count)
    no_cache = mock.Mock(wraps=code_cache, read=lambda key: None, write=lambda key, content: None)
    with contextlib.ExitStack() as patches:
        patches.enter_context(
            mock.patch.multiple(device, to_ptx=_recording_ptx, code_cache=no_cache)
        )
        sys.modules.update(modules)
        for name in modules:
            patches.callback(sys.modules.pop, name)
        patches.callback(driver._communicators.cache_clear)
        with (
            mock.patch.dict("os.environ", TENSORBROOK_CUDA="1"),
            mock.patch.object(discovery, "_has_driver", return_value=True),
        ):
            gpus = discovery.search.__wrapped__().gpus
        yield gpus
