"""The processors that a library can be compiled for.

They are whole levels and not particular models, so that a library can check for all that it needs.
"""

from __future__ import annotations

from typing import NamedTuple

from tensorbrook._src.compiler.cpu.target import Target

_V2 = ("sse3", "ssse3", "sse4.1", "sse4.2", "popcnt")
_V3 = (*_V2, "avx", "avx2", "bmi", "bmi2", "fma")
_V4 = (*_V3, "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl")


class Processor(NamedTuple):
    machine: str
    cpu: str  # As LLVM calls it.
    # As both LLVM and `__builtin_cpu_supports` call them.
    features: tuple[str, ...] = ()

    @property
    def target(self) -> Target:
        features = ",".join(f"+{name}" for name in self.features)
        return Target(f"{self.machine}-unknown-linux-gnu", self.cpu, features)

    def is_like(self, host: Target) -> bool:
        return host.triple.startswith(self.machine)


PROCESSORS = {
    "x86-64": Processor("x86_64", "x86-64"),
    "x86-64-v2": Processor("x86_64", "x86-64-v2", _V2),
    "x86-64-v3": Processor("x86_64", "x86-64-v3", _V3),
    "x86-64-v4": Processor("x86_64", "x86-64-v4", _V4),
    "aarch64": Processor("aarch64", "generic"),
}


def choose(name: str, host: Target) -> Processor:
    """The name "native" stands for the highest level that this machine has."""
    if name in PROCESSORS:
        return PROCESSORS[name]
    own = [p for p in PROCESSORS.values() if p.is_like(host) and all(map(host.has, p.features))]
    if name != "native" or not own:
        known = ["native"] * bool(own) + list(PROCESSORS)
        raise ValueError(f"the processor can be {', '.join(known)}, but not {name}")
    return own[-1]
