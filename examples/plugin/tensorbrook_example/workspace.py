"""workspace://, whose paths lie in the folder that EXAMPLE_WORKSPACE names."""

import os

from fsspec.implementations.dirfs import DirFileSystem

from tensorbrook import extend


def workspace() -> DirFileSystem:
    return DirFileSystem(os.environ.get("EXAMPLE_WORKSPACE", os.getcwd()), target_protocol="file")


def register() -> None:
    extend.register_filesystem("workspace", workspace)
