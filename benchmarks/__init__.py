"""Times tensorbrook against TensorFlow and its peers. See `python -m benchmarks --help`."""
