"""The processor that code is generated for."""

from __future__ import annotations

from typing import NamedTuple


class Target(NamedTuple):
    triple: str
    cpu: str
    features: str  # As LLVM writes them: "+avx2,-avx512f".

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def is_arm(self) -> bool:
        return self.triple.startswith(("aarch64", "arm64"))

    @property
    def vector_bytes(self) -> int:
        return 64 if self.has("avx512f") else 32 if self.has("avx") else 16

    @property
    def vector_registers(self) -> int:
        return 16 if self.is_x86 and not self.has("avx512f") else 32

    @property
    def panel_bytes(self) -> int:
        """The width of a product's tile, which with its operands fills the registers."""
        return self.vector_bytes * (4 if self.vector_registers == 32 else 2)

    @property
    def cache_bytes(self) -> int:
        """A core's second-level cache, as small as it commonly is with such vectors."""
        return (1024 if self.has("avx512f") else 512) * 1024

    @property
    def far_prefetch_level(self) -> int:
        """Where many lines from far away go first. Wide vectors need the first level's buffers."""
        return 2 if self.has("avx512f") else 1
