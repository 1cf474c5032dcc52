"""A pass that turns log(1 + x) into log1p(x), which does not lose a small x."""

import tensorbrook as tf
from tensorbrook import extend


def is_one(tensor: tf.Tensor) -> bool:
    return tensor.shape == [] and tf.get_static_value(tensor) == 1


def to_log1p(node: tf.Operation) -> tf.Tensor | None:
    if node.type != "Log" or node.inputs[0].op.type != "AddV2":
        return None
    left, right = node.inputs[0].op.inputs
    if is_one(left) or is_one(right):
        return tf.math.log1p(right if is_one(left) else left)
    return None


def use_log1p(graph: tf.Graph, preserve: frozenset[str]) -> tf.Graph:
    return extend.rewrite_graph(graph, to_log1p)


def register() -> None:
    extend.register_pass("use_log1p", use_log1p)
