"""From a graph with static shapes to machine code."""
