"""Checkpoints of objects, and the bookkeeping around them."""
