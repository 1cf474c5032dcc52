"""What is timed, at which sizes, and the bar that tensorbrook has to reach."""

from typing import Any, NamedTuple

SUBJECT = "tensorbrook"
EAGER_ENGINES = (SUBJECT, "tensorflow", "jax", "torch")
TRACING_ENGINES = (SUBJECT, "tensorflow", "tensorflow-xla", "jax", "torch-compile")
TRAINING_ENGINES = (*TRACING_ENGINES, "torch")
ONNX_ENGINES = ("onnxruntime", "openvino")
INFERENCE_ENGINES = (SUBJECT, "tensorflow", *ONNX_ENGINES)
ENGINES = (*TRAINING_ENGINES, *ONNX_ENGINES, "numpy")
# torch.compile needs a C++ compiler and minutes, so it runs only when asked for.
DEFAULT_ENGINES = tuple(engine for engine in ENGINES if engine != "torch-compile")


class Workload(NamedTuple):
    title: str  # Formatted with the sizes.
    task: str  # "add", "call", "startup", or the model to train or to run.
    engines: tuple[str, ...]
    sizes: dict[str, Any]
    odd_sizes: dict[str, Any]
    speedup: float  # The bar: the fastest other engine's time over tensorbrook's.
    traced: bool = True
    # The bar for peak memory: megabytes, or "peer" for that of the fastest other engine.
    memory: float | str | None = None
    exported: bool = False  # Whether it is inference, from a file that TensorFlow exported.


_SMALL_MLP = {"widths": [64, 64, 64, 10], "batch": 32}
_ODD_SMALL_MLP = {"widths": [61, 67, 53, 11], "batch": 29}
_TRANSFORMER_TITLE = (
    "training step, transformer: {layers} layers, width {width}, {heads} heads, "
    "vocabulary {vocabulary}, {batch} x {tokens} tokens"
)
_TRANSFORMER_SIZES = (
    {"layers": 4, "width": 256, "heads": 4, "vocabulary": 1000, "batch": 8, "tokens": 128},
    {"layers": 3, "width": 235, "heads": 5, "vocabulary": 997, "batch": 7, "tokens": 131},
)
_IMAGE_SIZES = {"image": 224, "batch": 1}, {"image": 171, "batch": 3}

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
        _TRANSFORMER_TITLE,
        "transformer",
        TRAINING_ENGINES,
        *_TRANSFORMER_SIZES,
        speedup=1.25,
        memory="peer",
    ),
    "transformer-eager": Workload(
        f"eager {_TRANSFORMER_TITLE}",
        "transformer",
        (SUBJECT, "tensorflow", "torch"),
        *_TRANSFORMER_SIZES,
        speedup=0.6,
        traced=False,
    ),
    "convnet": Workload(
        "training step, residual net with batch norm: widths {widths}, "
        "{batch} images of {image} x {image}",
        "convnet",
        (SUBJECT, "tensorflow", "torch", "torch-compile"),
        {"widths": [32, 64, 128], "image": 32, "classes": 10, "batch": 32},
        {"widths": [29, 61, 131], "image": 35, "classes": 11, "batch": 27},
        speedup=1.25,
        memory="peer",
    ),
    "lstm": Workload(
        "training step, LSTM as a `while_loop`: {steps} steps, {inputs} in, {width} wide, "
        "batch {batch}",
        "lstm",
        (SUBJECT, "tensorflow", "tensorflow-xla", "jax", "torch"),
        {"steps": 100, "inputs": 64, "width": 128, "classes": 10, "batch": 16},
        {"steps": 97, "inputs": 59, "width": 131, "classes": 11, "batch": 17},
        speedup=1.5,
        memory="peer",
    ),
    "resnet50": Workload(
        "ResNet-50, {batch} x {image} x {image} pixels",
        "resnet50",
        INFERENCE_ENGINES,
        *_IMAGE_SIZES,
        speedup=1.05,
        memory="peer",
        exported=True,
    ),
    "mobilenetv2": Workload(
        "MobileNetV2, {batch} x {image} x {image} pixels",
        "mobilenetv2",
        INFERENCE_ENGINES,
        *_IMAGE_SIZES,
        speedup=1.15,
        memory="peer",
        exported=True,
    ),
    "bert": Workload(
        "BERT: {layers} layers, width {width}, {heads} heads, {batch} x {tokens} tokens",
        "bert",
        (*INFERENCE_ENGINES, "torch"),
        {"layers": 12, "width": 768, "heads": 12, "vocabulary": 30522, "batch": 1, "tokens": 128},
        {"layers": 7, "width": 671, "heads": 11, "vocabulary": 9973, "batch": 2, "tokens": 101},
        speedup=1.2,
        memory="peer",
        exported=True,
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
BATCHED = [name for name, each in WORKLOADS.items() if each.traced and "batch" in each.sizes]

STARTUP_PROGRAMS = {
    SUBJECT: "import tensorbrook as tf; a = tf.constant([1.0, 2.0]); (a + a).numpy()",
    "tensorflow": "import tensorflow as tf; a = tf.constant([1.0, 2.0]); (a + a).numpy()",
    "jax": "import jax.numpy as jnp; a = jnp.array([1.0, 2.0]); (a + a).block_until_ready()",
    "torch": "import torch; a = torch.tensor([1.0, 2.0]); a + a",
    "numpy": "import numpy",
}
