"""The interpreter, tiers, code cache, thread pool and executors."""
