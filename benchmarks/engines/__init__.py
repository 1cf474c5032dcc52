"""One module for each framework, with an `Engine` whose methods return the step to be timed.

A step takes no arguments, and returns only when its result is ready.
"""
