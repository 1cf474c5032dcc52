"""Models compiled into C libraries that need no Python and no runtime."""
