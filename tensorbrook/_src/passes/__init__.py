"""The rewrite driver and its rewrites."""
