"""The protocol messages, as attributes of a module for public modules to import."""

from __future__ import annotations

from typing import Any

from tensorbrook._src.formats.protos.messages import pb


def __getattr__(name: str) -> Any:
    return getattr(pb, name)
