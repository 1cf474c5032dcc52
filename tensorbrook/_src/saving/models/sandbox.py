"""What the ops of a loaded model may do outside it."""

from __future__ import annotations

import os
import weakref
from typing import Any

from tensorbrook._src.core import errors, registry
from tensorbrook._src.saving.graphs import versions
from tensorbrook._src.saving.graphs.library import Adjust
from tensorbrook._src.saving.models.options import LoadOptions

# By what an op reaches: the option that allows it, and what it would do.
_PERMISSIONS = {
    "files": ("allow_file_writes", "write or delete files"),
    "python": ("allow_python_calls", "call Python"),
}
# A file holds only a token for a Python function, which means something to the process that saved.
_python_functions: weakref.WeakValueDictionary[bytes, Any] = weakref.WeakValueDictionary()


def token_for(function: Any) -> bytes:
    token = f"pyfunc_{os.urandom(8).hex()}".encode()
    _python_functions[token] = function
    return token


def guard(options: LoadOptions, remedy: str | None = None) -> Adjust:
    """Makes the nodes that need a permission that `options` lacks fail when they are reached.

    remedy: what to tell a user who has no means to pass LoadOptions.
    """
    allowed = {reach for reach, (option, _) in _PERMISSIONS.items() if getattr(options, option)}

    def adjust(node_def: Any, attrs: dict[str, Any]) -> None:
        op = registry.find(versions.current_name(node_def.op))
        if op is None or op.reaches is None:
            return
        reach = op.reaches(attrs) if callable(op.reaches) else op.reaches
        if reach is not None and reach not in allowed:
            option, action = _PERMISSIONS[reach]
            usual = (
                f"If you trust it, load it with options=tf.saved_model.LoadOptions({option}=True)"
            )
            message = f"A loaded model may not {action}. {remedy or usual}"
            raise errors.PermissionDeniedError(None, None, message)
        if reach == "python":
            attrs["_function"] = _python_functions.get(attrs.get("token", b""))

    return adjust
