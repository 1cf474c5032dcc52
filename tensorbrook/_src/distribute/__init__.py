"""Distribution strategies: what they all share, and the default one."""
