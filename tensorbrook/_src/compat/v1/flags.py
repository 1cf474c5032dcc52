"""tf.compat.v1.flags: absl's flags, which are parsed when one is first read."""

from __future__ import annotations

import sys
from typing import Any

from tensorbrook._src.core.extras import require


def _absl() -> Any:
    return require("absl.flags", extra="flags")


class _ParsedOnUse:
    def __getattr__(self, name: str) -> Any:
        values = _absl().FLAGS
        if name in values and not values.is_parsed():
            values(sys.argv, known_only=True)
        return getattr(values, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(_absl().FLAGS, name, value)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return _absl().FLAGS(*args, **kwargs)

    def __getitem__(self, name: str) -> Any:
        return _absl().FLAGS[name]

    def __iter__(self) -> Any:
        return iter(_absl().FLAGS)


FLAGS = _ParsedOnUse()


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    return getattr(_absl(), name)
