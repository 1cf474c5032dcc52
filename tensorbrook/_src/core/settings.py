"""The few things that users can set, from the environment or through `tf.config`."""

from __future__ import annotations

import os

_JIT_MODES = ("auto", "always", "off")

# Threads for native code; 0 means one for each core that the process may use.
thread_count = 0
# Whether results must not depend on how long a function has been running.
deterministic = False


def jit_mode() -> str:
    """When functions are compiled: "auto", "always" or "off"."""
    mode = os.environ.get("TENSORBROOK_JIT", "").strip().lower() or "auto"
    if mode not in _JIT_MODES:
        raise ValueError(f"TENSORBROOK_JIT is {mode!r}; it must be one of {', '.join(_JIT_MODES)}.")
    # The tiers round differently, so determinism rules out changing tier midway.
    return "always" if deterministic and mode == "auto" else mode


def maps_files() -> bool:
    """Whether large tensors may stay in their checkpoints until they are used."""
    return os.environ.get("TENSORBROOK_MMAP", "").strip().lower() != "off"
