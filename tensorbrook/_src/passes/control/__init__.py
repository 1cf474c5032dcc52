"""Loops, branches and lists, in the form that the compiler takes: dense, with static shapes."""
