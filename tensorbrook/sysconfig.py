"""How the runtime was built."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook._src.compat.build_info import get_build_info as get_build_info

__getattr__, __dir__ = lazy_exports(__name__)
