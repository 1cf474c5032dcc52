"""Random nests of branches, loops and jumps give, traced, what Python gives eagerly."""

import random

import pytest

import tensorbrook as tf
from tests.flow.parity import assert_same, derivatives, plain

VARIABLES = "abc"


def condition(rng):
    first, second = rng.sample(VARIABLES, 2)
    forms = [f"{first} > {second}", f"{first} > 0.2 and not {second} > 0.5", "n > 1", "flag"]
    return rng.choice([*forms, f"flag or {first} < {second} < 0.7"])


def statement(rng, depth, in_loop, serial):
    target, first, second = (rng.choice(VARIABLES) for _ in range(3))
    kind = rng.choice(["assign", "choose", *["if", "if", "for", "while"] * (depth > 0)])
    if kind == "assign":
        return [f"{target} = tf.sin({first} * {second} + {rng.random():.2f})"]
    if kind == "choose":
        return [f"{target} = {first} * 0.9 if {condition(rng)} else tf.cos({second})"]
    if kind == "if":
        jumps = [f"return {first} + {second}", *["break", "continue"] * in_loop]
        lines = []
        for head in [f"if {condition(rng)}:", "else:"][: rng.randint(1, 2)]:
            ending = [f"    {rng.choice(jumps)}"] * (rng.random() < 0.4)
            lines += [head, *block(rng, depth - 1, in_loop, serial), *ending]
        return lines
    counter = f"i{next(serial)}"
    head = [f"for {counter} in tf.range(n):"]
    if kind == "while":
        head = [f"{counter} = 0", f"while {counter} < n:", f"    {counter} += 1"]
    lines = head + block(rng, depth - 1, True, serial)
    return lines + (["else:", *block(rng, 0, in_loop, serial)] if rng.random() < 0.2 else [])


def block(rng, depth, in_loop, serial):
    statements = (statement(rng, depth, in_loop, serial) for _ in range(rng.randint(1, 3)))
    return [f"    {line}" for lines in statements for line in lines]


def program_text(seed):
    body = block(random.Random(seed), 3, False, iter(range(1000)))
    return "\n".join(["def program(a, b, c, n, flag):", *body, "    return a + b * c\n"])


@pytest.mark.parametrize("seed", range(40))
def test_values_and_gradients(seed, tmp_path, monkeypatch):
    monkeypatch.setenv("TENSORBROOK_JIT", "off")
    path = tmp_path / "program.py"
    path.write_text(program_text(seed))
    scope = {"tf": tf}
    exec(compile(path.read_text(), str(path), "exec"), scope)
    program, rng = scope["program"], random.Random(seed)
    traced = tf.function(program)
    for n in (0, 1, 3):
        values = [tf.constant(rng.random(), tf.float64) for _ in VARIABLES]
        arguments = [*values, tf.constant(n), seed % 2 == 0]
        got, expected = (
            plain(derivatives(tf, lambda f=f, arguments=arguments: f(*arguments), values, order=1))
            for f in (traced, program)
        )
        assert_same(got, expected)
