"""Makes `import tensorflow` give tensorbrook."""

import sys

import tensorbrook

sys.modules[__name__] = tensorbrook
tensorbrook.replace_tensorflow()
