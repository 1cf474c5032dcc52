"""The list that variants hold is immutable, yet cheap to write to."""

import random
import weakref

import numpy as np

import tensorbrook as tf
from tensorbrook._src.core.facts import HandleData
from tensorbrook._src.ops.list_values import TensorList

SCALARS = HandleData((), tf.float32)


def contents(items):
    return [float(items.read(index, ())) for index in range(items.length)]


def test_every_version_keeps_its_elements():
    rng = random.Random(0)
    versions = [(TensorList(SCALARS), [])]
    for number in range(1, 3000):
        items, model = versions[-1] if rng.random() < 0.8 else rng.choice(versions)
        length = max(0, len(model) + rng.choice([-2, -1, 0, 0, 1, 2]))
        model = (model + [0.0] * length)[:length]
        if length and rng.random() < 0.7:
            model[index := rng.randrange(length)] = float(number)
            items = items.updated({index: np.array(number, np.float32)}, length)
        else:
            items = items.resized(length)
        if rng.random() < 0.02:
            items, model = items + items.zeros_like() + items, [2 * x for x in model]
        versions.append((items, model))
    assert all(contents(items) == model for items, model in versions)


def test_a_run_of_writes_copies_in_linear_total():
    items, copied = TensorList(SCALARS), 0
    for index in [*range(1000), *range(1000), *range(1000), *[0] * 5000]:
        before = items._store
        items = items.updated({index: np.zeros(())}, max(items.length, index + 1))
        copied += len(items._store) * (items._store is not before)
    assert copied <= 8000


def test_overwritten_elements_are_freed():
    first = np.zeros(())
    items, reference = TensorList(SCALARS).updated({0: first}, 1), weakref.ref(first)
    del first
    for _ in range(5):
        items = items.updated({0: np.ones(())}, 1)
    assert reference() is None
