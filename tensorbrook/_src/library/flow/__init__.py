"""Branches, loops and the functions that map over a tensor."""
