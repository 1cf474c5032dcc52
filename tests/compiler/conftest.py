"""Fixtures for generated code: narrower processors, and guard zones round its buffers."""

import ctypes
import itertools
import mmap
import platform

import numpy as np
import pytest

from tensorbrook._src.compiler import memory, plan
from tensorbrook._src.compiler.cpu.target import Target
from tensorbrook._src.compiler.schedule import owner
from tensorbrook._src.runtime import native_code
from tensorbrook._src.runtime.linked import Linked

NARROWER = {"sse2": "", "sse4": "+sse4.2", "avx": "+avx", "avx2": "+avx,+avx2,+fma"}
POISON = 0xFF  # As a float of any size, a NaN.
GAP = 256


@pytest.fixture(params=NARROWER)
def masked_cpu(request, monkeypatch):
    host, features = native_code.host(), NARROWER[request.param]
    if not host.is_x86 or not all(host.has(name[1:]) for name in filter(None, features.split(","))):
        pytest.skip(f"{platform.machine()} cannot run {request.param} code")
    monkeypatch.setattr(native_code, "host", lambda: Target(host.triple, "x86-64", features))


def fenced(array):
    """Poison, and then a copy of the array's bytes that ends where an unreadable page starts."""
    size = (array.nbytes // mmap.PAGESIZE + 2) * mmap.PAGESIZE
    whole = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    assert (
        ctypes.CDLL(None).mprotect(ctypes.c_void_p(whole.ctypes.data + size), mmap.PAGESIZE, 0) == 0
    )
    before, copy = np.split(whole[:size], [size - array.nbytes])
    before[:], copy[:] = POISON, array.reshape(-1).view(np.uint8)
    return before, copy


@pytest.fixture
def guard_zones(monkeypatch):
    """Every value gets memory of its own, which starts as poison and has poison on both sides."""
    unused, numbers, run = {}, itertools.count(1), Linked.run

    def spaced_arena(groups, outside):
        offsets, gaps, end = dict.fromkeys(memory.plan_arena(groups, outside)[0]), [], 0
        for primitive in map(owner, offsets):
            offsets[primitive] = (end + GAP) // 64 * 64
            gaps.append(slice(end, offsets[primitive]))
            end = offsets[primitive] + primitive.size * primitive.dtype.size
        size = next(n for k in numbers if (n := (end + GAP) // 64 * 64 + 64 * k) not in unused)
        unused[size] = [*gaps, slice(end, size)]
        return offsets, size

    def guarded_run(self, slots, lease=None):
        arrays = [np.full(self.arena_bytes, POISON, np.uint8), *slots[1:]]
        copies = {n: fenced(a) for n, a in enumerate(arrays) if isinstance(a, np.ndarray)}
        passed = run(self, [copies[n][1] if n in copies else a for n, a in enumerate(arrays)])
        for n, (before, copy) in copies.items():
            assert (before == POISON).all()
            if n and copy.tobytes() != slots[n].tobytes():
                slots[n].reshape(-1).view(np.uint8)[:] = copy
        assert all((copies[0][1][gap] == POISON).all() for gap in unused.get(self.plan.arena, ()))
        return passed

    monkeypatch.setattr(plan, "plan_arena", spaced_arena)
    monkeypatch.setattr(Linked, "run", guarded_run)
