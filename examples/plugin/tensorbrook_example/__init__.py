"""A plug-in for tensorbrook. Installing it is enough: no program has to import it."""

from tensorbrook_example import log1p_pass, logging_device, own_memory, snake_op, workspace

INTERFACE_VERSION = 1


def register() -> None:
    for part in (snake_op, logging_device, own_memory, log1p_pass, workspace):
        part.register()
