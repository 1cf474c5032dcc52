"""The private name by which many programs turn on NumPy's behaviour."""

from tensorbrook._src.library.numpy.behavior import experimental_enable_numpy_behavior

enable_numpy_behavior = experimental_enable_numpy_behavior
