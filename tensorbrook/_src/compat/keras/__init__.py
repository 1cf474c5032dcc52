"""What exists only because Keras asks for it."""

from tensorbrook._src.compat.keras import dtensor as dtensor
