"""NVIDIA GPUs, as a pluggable device."""
