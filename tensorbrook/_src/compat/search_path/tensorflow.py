"""What `import tensorflow` finds in a child of a process that replaced TensorFlow."""

import sys

import tensorbrook

sys.modules[__name__] = tensorbrook
tensorbrook.replace_tensorflow()
