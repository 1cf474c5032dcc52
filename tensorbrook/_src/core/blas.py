"""Keeps the threads of NumPy's BLAS from competing with ours."""

from __future__ import annotations

import contextlib
import ctypes
import os
import sys

_SETTING = "OPENBLAS_THREAD_TIMEOUT"
# 2 ** 19 cycles is about as long as our own workers spin. The default is a tenth of a second,
# during which a native step takes almost twice as long.
_SPIN_EXPONENT = "19"


def shorten_spinning() -> None:
    """Makes OpenBLAS's idle threads sleep sooner, unless the user has chosen how soon.

    They read the setting when they start. So they are stopped, as they are before any fork, and the
    next product starts them again. That is safe only while no other thread can be using them.
    """
    if _SETTING in os.environ or len(sys._current_frames()) > 1:
        return
    with contextlib.suppress(OSError, AttributeError, KeyError):  # Another BLAS, or none.
        library = ctypes.PyDLL(sys.modules["numpy._core._multiarray_umath"].__file__)
        read_settings, stop_threads = library.openblas_read_env, library.blas_thread_shutdown_
        os.environ[_SETTING] = _SPIN_EXPONENT
        read_settings()
        del os.environ[_SETTING]
        stop_threads()
