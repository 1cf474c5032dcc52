"""Branches and loops in graphs: building them from Python values, and their gradients."""
