"""Times tensorbrook against TensorFlow, JAX and PyTorch. See `python -m benchmarks --help`."""
