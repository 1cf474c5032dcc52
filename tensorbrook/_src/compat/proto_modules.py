"""`tensorflow.core.framework.graph_pb2` and the like, for programs that run under the alias."""

from __future__ import annotations

import functools
from types import ModuleType

from tensorbrook._src.formats.protos import messages
from tensorbrook._src.missing import private_message


@functools.cache
def proto_module(name: str) -> ModuleType:
    """The module of messages, or the package of such modules, that has this full name."""
    path = name.removeprefix("tensorflow.")
    module = ModuleType(name)
    module.__file__ = __file__
    if path in messages.SCHEMAS:
        vars(module).update(messages.module_members(path))
    elif any(known.startswith(f"{path}.") for known in messages.SCHEMAS):
        module.__path__ = []
    else:
        raise ModuleNotFoundError(private_message(name), name=name)
    return module
