"""The package's version, and the TensorFlow release whose behaviour it follows."""

__version__ = "0.1.0"
VERSION = TENSORFLOW_VERSION = "2.22.0"

# Of that release: the version of the graphs that it writes, and the oldest that work with it.
GRAPH_DEF_VERSION = 2474
GRAPH_DEF_VERSION_MIN_CONSUMER = 0
GRAPH_DEF_VERSION_MIN_PRODUCER = 0

# What programs log to identify the build that they ran on.
GIT_VERSION = f"v{TENSORFLOW_VERSION}-tensorbrook-{__version__}"
COMPILER_VERSION = "LLVM, at run time"
