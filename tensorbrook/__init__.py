"""TensorFlow's API on a runtime that generates its own machine code."""

from typing import TYPE_CHECKING

from tensorbrook._src.exports import lazy_exports

if TYPE_CHECKING:
    from tensorbrook import compat as compat, io as io, version as version
    from tensorbrook._src.compat.alias import replace_tensorflow as replace_tensorflow
    from tensorbrook._top.arrays import *
    from tensorbrook._top.core import *
    from tensorbrook._top.flow import *
    from tensorbrook._top.gradients import *
    from tensorbrook._top.graphs import *
    from tensorbrook._top.linear import *
    from tensorbrook._top.maths import *
    from tensorbrook._top.models import *
    from tensorbrook._top.structured import *

__getattr__, __dir__ = lazy_exports(__name__)
