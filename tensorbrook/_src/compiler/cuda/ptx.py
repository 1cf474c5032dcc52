"""From a kernel's IR to PTX, which NVIDIA's driver compiles for the GPU that it finds."""

from __future__ import annotations

import functools
import re
from pathlib import Path

from tensorbrook._src.compiler.cpu.target import Target
from tensorbrook._src.core import extras

# PTX for one of these also runs on every later GPU.
ARCHITECTURES = (70, 75, 80, 86, 89, 90)
_C_FUNCTION = re.compile(r"^declare \w+ @(\w+)\(", re.M)  # The names of LLVM's own have dots.


def target_for(capability: tuple[int, int]) -> Target | None:
    """None if the GPU is too old."""
    known = [each for each in ARCHITECTURES if each <= capability[0] * 10 + capability[1]]
    return Target("nvptx64-nvidia-cuda", f"sm_{known[-1]}", "") if known else None


@functools.cache
def _maths_library() -> bytes:
    (folder,) = extras.require("nvidia.cuda_nvcc", extra="cuda").__path__
    return Path(folder, "nvvm", "libdevice", "libdevice.10.bc").read_bytes()


def to_ptx(source: str, target: Target) -> bytes:
    """What the CPU takes from the C library comes from NVIDIA's. Both flush denormals."""
    from tensorbrook._src.compiler.cpu import llvm

    for name in (calls := _C_FUNCTION.findall(source)):
        source = source.replace(f"@{name}(", f"@__nv_{name}(")
    source = source.replace("define void", "define ptx_kernel void")
    source = source.replace("nounwind {", 'nounwind "denormal-fp-math-f32"="preserve-sign" {')
    return llvm.compile_assembly(source, target, _maths_library() if calls else None).encode()
