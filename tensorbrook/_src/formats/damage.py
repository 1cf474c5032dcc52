"""The error for a file that is not as it was written."""

from __future__ import annotations

from tensorbrook._src.core import errors


def damaged(name: str, reason: object) -> errors.DataLossError:
    return errors.DataLossError(None, None, f"{name} is damaged or cut short: {reason}")
