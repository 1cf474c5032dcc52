"""What `importlib.metadata` says of `tensorflow` under the alias. Libraries detect it by that."""

from __future__ import annotations

import importlib.metadata
import pathlib
from typing import Any

from tensorbrook._src.version import TENSORFLOW_VERSION


class AliasDistribution(importlib.metadata.Distribution):
    def read_text(self, filename: str) -> str | None:
        if filename != "METADATA":
            return None
        return (
            f"Metadata-Version: 2.1\nName: tensorflow\nVersion: {TENSORFLOW_VERSION}\n"
            "Summary: An alias of tensorbrook.\n"
        )

    def locate_file(self, path: Any) -> pathlib.Path:
        return pathlib.Path(__file__).with_name("search_path").joinpath(path)
