"""Walks the public namespaces of tensorbrook and of TensorFlow."""

import functools
import inspect

import tensorbrook

# The namespaces of which at least 90% must be implemented.
LIBRARY = [
    "tf",
    *(
        f"tf.{name}"
        for name in [
            "math",
            "nn",
            "linalg",
            "image",
            "signal",
            "random",
            "strings",
            "sparse",
            "ragged",
            "sets",
            "lookup",
            "bitwise",
            "debugging",
            "dtypes",
            "nest",
        ]
    ),
]


def resolve(root, path):
    """What a path such as "tf.nn.relu" is, with `root` as tf."""
    return functools.reduce(getattr, path.split(".")[1:], root)


def public_names(module):
    return sorted(name for name in dir(module) if not name.startswith("_"))


def namespaces(module=tensorbrook, path="tf"):
    """By path, each of tensorbrook's public modules. An alias of a module is left out."""
    found = {path: module}
    for name in public_names(module) if path != "tf.raw_ops" else ():
        value = getattr(module, name)
        if inspect.ismodule(value) and value.__name__ == f"{module.__name__}.{name}":
            found |= namespaces(value, f"{path}.{name}")
    return found


def counted_names(real_tf, path):
    """TensorFlow's functions and classes that count towards the coverage of a namespace."""
    module = resolve(real_tf, path)
    return [
        name
        for name in public_names(module)
        if callable(getattr(module, name))
        and "experimental" not in name.lower()
        and not name.startswith("LinearOperator")
    ]


def missing_names(real_tf, path):
    implemented = set(dir(resolve(tensorbrook, path)))
    return [name for name in counted_names(real_tf, path) if name not in implemented]
