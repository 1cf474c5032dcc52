"""Code generation for NVIDIA GPUs, from the same fused primitives as for the CPU."""
