"""The package's version, and the TensorFlow release whose behaviour it follows."""

__version__ = "0.1.0"
TENSORFLOW_VERSION = "2.22.0"
