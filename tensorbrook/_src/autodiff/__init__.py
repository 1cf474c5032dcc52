"""The tape, forward mode and gradients of graphs."""
