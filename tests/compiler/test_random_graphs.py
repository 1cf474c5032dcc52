import os

import pytest

import tensorbrook as tf
from tests.compiler.random_graphs import RandomProgram
from tests.compiler.tiers import assert_close, in_tier

SEEDS = range(*map(int, os.environ.get("RANDOM_GRAPH_SEEDS", "0:60").split(":")))


def outcome(seed, mode):
    """All results of two calls, and the variables after them."""
    program = RandomProgram(seed)
    with in_tier(mode):
        function = tf.function(program, autograph=False)
        results = [function(*program.inputs) for _ in range(2)]
    return [value.numpy() for value in tf.nest.flatten([results, program.variables])]


@pytest.mark.parametrize("seed", SEEDS)
def test_compiled_agrees_with_interpreted(seed):
    tolerance = 1e-10 if RandomProgram(seed).dtype == "float64" else 2e-4
    assert_close(outcome(seed, "always"), outcome(seed, "off"), tolerance)
