"""TensorFlow's C API: the library's headers and native code, and the Python behind it."""
