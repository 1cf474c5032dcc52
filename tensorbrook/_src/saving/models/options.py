"""The options of loading and saving."""

from __future__ import annotations

import dataclasses
import enum
from typing import Any


class VariablePolicy(enum.Enum):
    """What a SavedModel records about where its variables are."""

    NONE = None
    SAVE_VARIABLE_DEVICES = "save_variable_devices"
    EXPAND_DISTRIBUTED_VARIABLES = "expand_distributed_variables"


def _as_policy(policy: Any) -> VariablePolicy:
    return VariablePolicy(policy.lower() if isinstance(policy, str) else policy)


@dataclasses.dataclass
class LoadOptions:
    """How to load a SavedModel.

    A loaded model raises PermissionDeniedError where it would write or delete a file or call
    Python, unless `allow_file_writes` or `allow_python_calls` is set.
    """

    allow_partial_checkpoint: bool = False
    experimental_io_device: str | None = None
    experimental_skip_checkpoint: bool = False
    experimental_variable_policy: Any = None
    experimental_load_function_aliases: bool = False
    _: dataclasses.KW_ONLY
    allow_file_writes: bool = False
    allow_python_calls: bool = False

    def __post_init__(self) -> None:
        self.experimental_variable_policy = _as_policy(self.experimental_variable_policy)


@dataclasses.dataclass
class SaveOptions:
    """How to save a SavedModel."""

    namespace_whitelist: list[str] | None = None
    save_debug_info: bool = False
    function_aliases: Any = None
    experimental_debug_stripper: bool = False
    experimental_io_device: str | None = None
    experimental_variable_policy: Any = None
    experimental_custom_gradients: bool | None = True
    experimental_image_format: bool = False
    experimental_skip_saver: bool = False
    experimental_sharding_callback: Any = None
    extra_tags: list[str] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.namespace_whitelist, list | None):
            raise TypeError(
                f"`namespace_whitelist` must be a list, not {self.namespace_whitelist!r}."
            )
        for name in (
            "save_debug_info",
            "experimental_image_format",
            "experimental_sharding_callback",
        ):
            if getattr(self, name):
                raise NotImplementedError(f"`{name}` is not supported.")
        self.function_aliases = self.function_aliases or {}
        self.experimental_variable_policy = _as_policy(self.experimental_variable_policy)
