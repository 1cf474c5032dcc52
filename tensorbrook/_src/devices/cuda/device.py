"""A GPU as a pluggable device. It has no kernels of its own: it compiles all that it runs."""

from __future__ import annotations

import math
import weakref
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from tensorbrook._src.compiler.cuda.kernels import GpuKernel
from tensorbrook._src.compiler.cuda.ptx import to_ptx
from tensorbrook._src.compiler.lowering import table
from tensorbrook._src.core import dtypes
from tensorbrook._src.core.facts import Array
from tensorbrook._src.devices.accelerator import Accelerator, Step
from tensorbrook._src.devices.cuda import driver
from tensorbrook._src.devices.cuda.function import CudaFunction
from tensorbrook._src.devices.interface import KernelContext
from tensorbrook._src.graph.graph import Graph, Node
from tensorbrook._src.runtime import code_cache

_LONGEST_SHAPE = 8


class Buffer:
    __slots__ = ("__weakref__", "address", "dtype", "memory", "nbytes", "shape")

    def __init__(self, gpu: driver.Gpu, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self.shape, self.dtype = shape, dtype
        self.nbytes = math.prod(shape) * dtype.itemsize
        with gpu.current():
            self.memory = gpu.allocate(self.nbytes)
        self.address: int = self.memory.ptr


class _Loaded:
    """A kernel in a GPU's memory, until this is collected."""

    def __init__(self, function: Any) -> None:
        self.function = function


def _is_shape_arithmetic(node: Node) -> bool:
    """Such results are wanted on the host, which would have to wait for the GPU to get them."""
    return all(
        t.dtype is dtypes.int32 and math.prod(t.fact.shape) <= _LONGEST_SHAPE  # type: ignore[arg-type]
        for t in (*node.inputs, *node.outputs)
    )


class CudaDevice(Accelerator):
    def __init__(self, gpu: driver.Gpu) -> None:
        self.gpu = gpu
        self._kernels: weakref.WeakValueDictionary[GpuKernel, _Loaded]
        self._kernels = weakref.WeakValueDictionary()

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Buffer:
        return Buffer(self.gpu, shape, dtype)

    def copy_to_device(self, array: Array, buffer: Buffer, stream: Any) -> None:
        with self.gpu.current():
            self.gpu.upload(buffer.address, array)

    def copy_to_host(self, buffer: Buffer, array: Array, stream: Any) -> None:
        with self.gpu.current():
            self.gpu.download(array, buffer.address)

    def synchronize(self, stream: Any) -> None:
        with self.gpu.current():
            self.gpu.synchronize()

    def details(self) -> Mapping[str, Any]:
        return {"device_name": self.gpu.name, "compute_capability": self.gpu.capability}

    def can_compile(self, node: Node) -> bool:
        return table.obstacle(node) is None and not _is_shape_arithmetic(node)

    def compile_step(
        self,
        graph: Graph,
        context: KernelContext,
        variables: Collection[int],
        updates: Mapping[int, int],
    ) -> Step:
        return CudaFunction(self.gpu, self._load, graph, context, variables, updates)

    def _load(self, kernel: GpuKernel) -> _Loaded:
        if (loaded := self._kernels.get(kernel)) is None:
            assert self.gpu.target is not None
            source = kernel.source()
            key = code_cache.key_of(
                source=source, target=self.gpu.target, ptx=code_cache.package_version()
            )
            if (ptx := code_cache.read(key)) is None:
                code_cache.write(key, ptx := to_ptx(source, self.gpu.target))
            with self.gpu.current():
                loaded = self._kernels[kernel] = _Loaded(self.gpu.load(ptx))
        return loaded

    def duplicate(self, buffer: Buffer, context: KernelContext) -> Any:
        copy = context.allocate(buffer.shape, buffer.dtype)
        with self.gpu.current():
            self.gpu.copy(copy.address, buffer.address, buffer.nbytes)
        return copy

    def shared(self, buffer: Buffer) -> Any:
        with self.gpu.current():
            return self.gpu.as_array(buffer.memory, buffer.shape, buffer.dtype)

    @staticmethod
    def import_capsule(capsule: Any, contexts: Sequence[KernelContext]) -> tuple[int, Any]:
        array = driver.array_from(capsule)
        for position, context in enumerate(contexts):
            if (
                isinstance(context.device, CudaDevice)
                and context.device.gpu.number == array.device.id
            ):
                gpu, buffer = context.device.gpu, context.allocate(array.shape, array.dtype)
                with gpu.current():
                    gpu.copy(buffer.address, array.data.ptr, buffer.nbytes)
                    gpu.synchronize()  # The capsule's memory is freed next.
                return position, buffer
        raise ValueError(f"it is on GPU {array.device.id}, which is not visible")

    @staticmethod
    def all_reduce(
        contexts: Sequence[KernelContext], terms: Sequence[Sequence[Any]]
    ) -> list[list[Any]]:
        totals = [
            [
                context.allocate(term.shape, term.dtype)
                for context, term in zip(contexts, row, strict=True)
            ]
            for row in terms
        ]
        gpus = [context.device.gpu for context in contexts]  # type: ignore[attr-defined]
        driver.all_reduce(
            gpus, [list(zip(*pair, strict=True)) for pair in zip(terms, totals, strict=True)]
        )
        return totals
