"""What is timed, at which sizes, and the bar that tensorbrook has to reach."""

from typing import Any, NamedTuple

SUBJECT = "tensorbrook"
EAGER_ENGINES = (SUBJECT, "tensorflow", "jax", "torch")
TRACING_ENGINES = (SUBJECT, "tensorflow", "tensorflow-xla", "jax", "torch-compile")
TRAINING_ENGINES = (*TRACING_ENGINES, "torch")
ENGINES = (*TRAINING_ENGINES, "numpy")
# torch.compile needs a C++ compiler and minutes, so it runs only when asked for.
DEFAULT_ENGINES = tuple(engine for engine in ENGINES if engine != "torch-compile")


class Workload(NamedTuple):
    title: str  # Formatted with the sizes.
    task: str  # "add", "call", "mlp", "transformer" or "startup".
    engines: tuple[str, ...]
    sizes: dict[str, Any]
    odd_sizes: dict[str, Any]
    speedup: float  # The bar: the fastest other engine's time over tensorbrook's.
    traced: bool = True
    # The bar for peak memory: megabytes, or "peer" for that of the fastest other engine.
    memory: float | str | None = None


_SMALL_MLP = {"widths": [64, 64, 64, 10], "batch": 32}
_ODD_SMALL_MLP = {"widths": [61, 67, 53, 11], "batch": 29}

WORKLOADS = {
    "add": Workload(
        "eager `a + a`, {length} floats",
        "add",
        EAGER_ENGINES,
        {"length": 16},
        {"length": 19},
        speedup=1.0,
        traced=False,
    ),
    "call": Workload(
        "calling a tiny `tf.function`, {length} floats",
        "call",
        TRACING_ENGINES,
        {"length": 16},
        {"length": 19},
        speedup=1.0,
    ),
    "mlp-eager": Workload(
        "eager training step, MLP {widths}, batch {batch}",
        "mlp",
        EAGER_ENGINES,
        _SMALL_MLP,
        _ODD_SMALL_MLP,
        speedup=1.0,
        traced=False,
    ),
    "mlp-small": Workload(
        "training step, MLP {widths}, batch {batch}",
        "mlp",
        TRAINING_ENGINES,
        _SMALL_MLP,
        _ODD_SMALL_MLP,
        speedup=3.0,
    ),
    "mlp-large": Workload(
        "training step, MLP {widths}, batch {batch}",
        "mlp",
        TRAINING_ENGINES,
        {"widths": [784, 512, 256, 10], "batch": 128},
        {"widths": [777, 501, 263, 13], "batch": 121},
        speedup=1.5,
    ),
    "transformer": Workload(
        "training step, transformer: {layers} layers, width {width}, {heads} heads, "
        "vocabulary {vocabulary}, {batch} x {tokens} tokens",
        "transformer",
        TRAINING_ENGINES,
        {"layers": 4, "width": 256, "heads": 4, "vocabulary": 1000, "batch": 8, "tokens": 128},
        {"layers": 3, "width": 235, "heads": 5, "vocabulary": 997, "batch": 7, "tokens": 131},
        speedup=1.1,
        memory="peer",
    ),
    "startup": Workload(
        "a process that imports and runs one op",
        "startup",
        (*EAGER_ENGINES, "numpy"),
        {},
        {},
        speedup=0.5,
        memory=60,
    ),
}

STARTUP_PROGRAMS = {
    SUBJECT: "import tensorbrook as tf; a = tf.constant([1.0, 2.0]); (a + a).numpy()",
    "tensorflow": "import tensorflow as tf; a = tf.constant([1.0, 2.0]); (a + a).numpy()",
    "jax": "import jax.numpy as jnp; a = jnp.array([1.0, 2.0]); (a + a).block_until_ready()",
    "torch": "import torch; a = torch.tensor([1.0, 2.0]); a + a",
    "numpy": "import numpy",
}
