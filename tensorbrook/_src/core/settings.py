"""The few things that users can set, from the environment or through `tf.config`."""

from __future__ import annotations

import contextlib
import os
import sys

_JIT_MODES = ("auto", "always", "off")
_ON, _OFF = ("1", "on", "true", "yes"), ("0", "off", "false", "no")

# Threads for native code; 0 means one for each core that the process may use.
thread_count = 0
# Whether results must not depend on how long a function has been running.
deterministic = False


def jit_mode() -> str:
    """When functions are compiled: "auto", "always" or "off"."""
    mode = os.environ.get("TENSORBROOK_JIT", "").strip().lower() or "auto"
    if mode not in _JIT_MODES:
        raise ValueError(f"TENSORBROOK_JIT is {mode!r}; it must be one of {', '.join(_JIT_MODES)}.")
    if sys.platform == "win32":  # Native code runs on POSIX threads.
        return "off"
    # The tiers round differently, so determinism rules out changing tier midway.
    return "always" if deterministic and mode == "auto" else mode


def switch(name: str, default: bool) -> bool:
    """An environment variable that is on or off."""
    value = os.environ.get(name, "").strip().lower()
    if value and value not in (*_ON, *_OFF):
        raise ValueError(f"{name} is {value!r}; it must be one of {', '.join((*_ON, *_OFF))}.")
    return value in _ON if value else default


def seconds(name: str, default: float) -> float:
    """An environment variable that is a positive length of time."""
    text = os.environ.get(name, "").strip()
    with contextlib.suppress(ValueError):
        if (value := float(text or default)) > 0:
            return value
    raise ValueError(f"{name} is {text!r}; it must be a number of seconds.")


def uses_cuda() -> bool:
    return switch("TENSORBROOK_CUDA", default=False)


def maps_files() -> bool:
    """Whether large tensors may stay in their checkpoints until they are used."""
    return switch("TENSORBROOK_MMAP", default=True)
