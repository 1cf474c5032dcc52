"""Where eager ops and functions run: logical CPUs, custom and pluggable devices, executors."""
