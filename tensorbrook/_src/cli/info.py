"""`tensorbrook info`."""

from __future__ import annotations

import argparse
import platform

from tensorbrook._src.core import plugins, settings
from tensorbrook._src.devices.cuda import discovery
from tensorbrook._src.runtime import code_cache, native_code, thread_pool
from tensorbrook._src.version import TENSORFLOW_VERSION, __version__

# The features that decide which vectors the kernels use.
_FEATURES = ("sse4.2", "avx", "avx2", "fma", "avx512f", "neon")


def _cache() -> str:
    folder = code_cache.folder()
    sizes = [entry.stat().st_size for entry in folder.glob("*")]
    return f"{folder} ({len(sizes)} entries, {sum(sizes) / 1e6:.1f} MB)"


def _gpus() -> list[str]:
    gpus, problems = discovery.search()
    details = (gpu.details().values() for gpu in gpus)
    lines = [f"{name}, compute capability {major}.{minor}" for name, (major, minor) in details]
    return lines + [f"{'skipped' if gpus else 'none'}: {problem}" for problem in problems]


def _plugins() -> list[str]:
    return [
        f"{each.name}: {f'refused: {each.error}' if each.error else ', '.join(each.provides)}"
        for each in plugins.list_plugins()
    ]


def main(options: argparse.Namespace) -> None:
    host = native_code.host()
    features = ", ".join(filter(host.has, _FEATURES))
    sections = {
        "tensorbrook": [f"{__version__}, following TensorFlow {TENSORFLOW_VERSION}"],
        "Python": [f"{platform.python_version()} on {platform.system()}"],
        "CPU": [
            f"{platform.machine()} {host.cpu}, {8 * host.vector_bytes}-bit vectors ({features})"
        ],
        "threads": [str(thread_pool.thread_count())],
        "compiling": [settings.jit_mode()],
        "cache": [_cache()],
        "plug-ins": _plugins(),
        "GPU": _gpus(),
    }
    for title, lines in sections.items():
        for position, line in enumerate(lines or ["none"]):
            print(f"{'' if position else title:13}{line}")
