"""Every public function, class and method against TensorFlow's of the same name."""

import enum
import inspect
import unittest

import pytest

import tensorbrook
from tools.public_api import method_parameters, namespaces, parameters, public_names, resolve

# Ours alone.
ADDITIONS = {"tf.replace_tensorflow", "tf.distribute.cluster_resolver.DaskClusterResolver"}
# By path: why the signature is not TensorFlow's.
DELIBERATE = {
    "tf.compat.v1.Variable.__init__": "It shows a keyword that TensorFlow takes but hides.",
    "tf.config.experimental_connect_to_cluster": "It also takes a timeout.",
    "tf.data.Dataset.__init__": "One class serves both versions, with the newer constructor.",
    "tf.Graph.__init__": "It also takes the name of the function that it is the graph of.",
    "tf.raw_ops.ImageSummary": "The default of `bad_color` is an array, and not a TensorProto.",
    "tf.saved_model.LoadOptions.__init__": "It also takes the permissions of a loaded model.",
    "tf.types.experimental.FunctionType.from_callable": "It is that of inspect.Signature.",
}

PATHS = [
    path
    for namespace, module in namespaces().items()
    for name in public_names(module)
    if (path := f"{namespace}.{name}") not in ADDITIONS
]


def signature_pairs(path, ours, theirs):
    if not inspect.isclass(theirs):
        is_raw = path.startswith("tf.raw_ops.")
        yield path, parameters(ours, keywords_only=is_raw), parameters(theirs)
    elif inspect.isclass(ours):
        for name in ["__init__", *public_names(theirs)]:
            # A test case inherits from unittest here, and from another library in TensorFlow.
            if hasattr(ours, name) and getattr(ours, name) != getattr(
                unittest.TestCase, name, None
            ):
                pair = method_parameters(ours, name), method_parameters(theirs, name)
                yield f"{path}.{name}", *pair


def differences(path, ours, theirs):
    if inspect.isclass(theirs) and issubclass(theirs, enum.Enum):
        members = [{member.name: member.value for member in kind} for kind in (ours, theirs)]
        return [] if members[0] == members[1] else [f"{path} has {members[0]}, not {members[1]}"]
    if inspect.isclass(theirs) and not inspect.isclass(ours):
        return [f"{path} is a class in TensorFlow"]
    return [
        f"{name}({', '.join(mine)}), but TensorFlow has ({', '.join(wanted)})"
        for name, mine, wanted in signature_pairs(path, ours, theirs)
        if mine is not None
        and wanted not in (None, mine, ["*", "**"])
        and not {name, name.replace(".compat.v1", "")} & DELIBERATE.keys()
    ]


@pytest.mark.parametrize("path", PATHS)
def test_name_is_as_in_tensorflow(path, real_tf):
    ours, theirs = resolve(tensorbrook, path), resolve(real_tf, path)
    assert inspect.ismodule(ours) == inspect.ismodule(theirs)
    assert callable(ours) == callable(theirs)
    found = differences(path, ours, theirs) if callable(theirs) else []
    assert not found, "; ".join(found)


@pytest.mark.parametrize(
    "wrong",
    [
        lambda logits, axis=-1, name=None: None,
        lambda x, axis=None, name=None: None,
        lambda logits, name=None, axis=None: None,
        lambda logits, *, axis=None, name=None: None,
        lambda logits, axis=None: None,
    ],
)
def test_a_wrong_signature_is_noticed(wrong, real_tf):
    assert differences("tf.nn.softmax", wrong, real_tf.nn.softmax)
