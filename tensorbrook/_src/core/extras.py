"""Optional dependencies."""

from __future__ import annotations

import importlib
from typing import Any


def require(module: str, *, extra: str) -> Any:
    """Imports a module that an extra provides, or says how to install that extra."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name is None or not f"{module}.".startswith(f"{error.name}."):
            raise  # The package is there, and something that it needs is not.
        raise ModuleNotFoundError(
            f"This function needs {error.name}, which comes with tensorbrook's {extra!r} extra. "
            f'Install it with `pip install ".[{extra}]"` in a clone of tensorbrook.',
            name=error.name,
        ) from None
