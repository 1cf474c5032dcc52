"""Files and folders on the local disk, in memory and in object stores."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.formats.file_object import GFile as GFile
    from tensorbrook._src.formats.gfile import (
        copy as copy,
        exists as exists,
        get_registered_schemes as get_registered_schemes,
        glob as glob,
        isdir as isdir,
        join as join,
        listdir as listdir,
        makedirs as makedirs,
        mkdir as mkdir,
        remove as remove,
        rename as rename,
        rmtree as rmtree,
        stat as stat,
        walk as walk,
    )

__getattr__, __dir__ = lazy_exports(__name__)
