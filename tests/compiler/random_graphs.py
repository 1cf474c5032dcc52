"""Seeded random programs, of the ops that the compiler takes."""

import math
import random

import numpy as np

import tensorbrook as tf

SMALL = (1, 2, 3, 4, 5, 7, 8, 9, 16, 17, 24)
LARGE = (1, 3, 6, 31, 64, 65, 130, 257, 600)
MOST_ELEMENTS = 400_000


class RandomProgram:
    """The same seed makes the same choices, whichever tier then runs them."""

    def __init__(self, seed):
        self.seed = seed
        self.choices = choices = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.dtype = choices.choice(["float32", "float32", "float64"])
        self.extents = LARGE if seed % 3 == 0 else SMALL
        first = self.shape()
        shapes = [first, first, first[-1:], self.shape()]
        self.inputs = [self.normal(shape) for shape in shapes]
        self.variables = [tf.Variable(self.normal(shape)) for shape in shapes[1:]]

    def shape(self):
        while True:
            shape = tuple(self.choices.choices(self.extents, k=self.choices.randint(1, 4)))
            if math.prod(shape) <= MOST_ELEMENTS:
                return shape

    def normal(self, shape):
        return self.numbers.normal(size=shape).astype(self.dtype)

    def __call__(self, *inputs):
        self.choices, self.numbers = random.Random(self.seed), np.random.default_rng(self.seed)
        moves = [getattr(self, name) for name in dir(self) if name.startswith("move_")]
        moves += [self.move_unary, self.move_binary, self.move_reduce] * 2
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            self.values = [*inputs, *(v.read_value() for v in self.variables)]
            for _ in range(self.choices.randint(3, 22)):
                recent = self.choices.random() < 0.7
                x = self.choices.choice(self.values[-2:] if recent else self.values)
                result = self.choices.choice(moves)(x if x.ndim else x[None])
                if result is not None and result.shape.num_elements() <= 2 * MOST_ELEMENTS:
                    self.values.append(result)
            results = [self.values[-1], *self.choices.choices(self.values, k=2)]
            loss = tf.add_n([tf.reduce_mean(tf.tanh(result)) for result in results])
        if self.choices.random() < 0.5:
            sources = [*inputs, *self.variables]
            grads = tape.gradient(loss, sources, unconnected_gradients="zero")
            results += map(tf.convert_to_tensor, grads[: len(inputs)])
            for variable, grad in zip(self.variables, grads[len(inputs) :], strict=True):
                variable.assign_sub(0.5 * tf.convert_to_tensor(grad))
        return results

    def axis(self, x):
        return self.choices.randrange(x.ndim)

    def partner(self, x):
        """An earlier value that broadcasts to `x`."""
        fits = [
            y
            for y in self.values
            if y.ndim <= x.ndim
            and all(a in (1, b) for a, b in zip(y.shape[::-1], x.shape[::-1], strict=False))
        ]
        return self.choices.choice(fits or [x])

    def move_unary(self, x):
        return self.choices.choice(
            [
                tf.tanh,
                tf.sigmoid,
                tf.negative,
                tf.sin,
                lambda x: x * 0.5 + 1,
                lambda x: tf.exp(-tf.square(x)),
                lambda x: tf.math.log1p(x * x),
                lambda x: tf.math.rsqrt(x**2 + 1),
                lambda x: tf.cast(tf.cast(x, "float64") / 3, self.dtype),
                tf.nn.gelu,
            ]
        )(x)

    def move_binary(self, x):
        y = self.partner(x)
        return self.choices.choice(
            [lambda: x + y, lambda: y - 0.5 * x, lambda: x * tf.tanh(y), lambda: x / (2 + y * y)]
        )()

    def move_select(self, x):
        mask = self.numbers.random(x.shape[self.axis(x) :]) < 0.5
        return tf.where(mask, x, self.partner(x))

    def move_reduce(self, x):
        axes = self.choices.sample(range(x.ndim), self.choices.randint(1, x.ndim))
        axes = self.choices.choice([axes, [-1], [0]])
        reduce = self.choices.choice([tf.reduce_mean, tf.reduce_logsumexp])
        return reduce(x, axes, keepdims=self.choices.random() < 0.6)

    def move_normalize(self, x):
        axis = self.choices.choice([-1, -1, self.axis(x)])
        if self.choices.random() < 0.5:
            return tf.nn.softmax(x, axis)
        mean, variance = tf.nn.moments(x, [axis], keepdims=True)
        return (x - mean) * tf.math.rsqrt(variance + 0.5)

    def move_transpose(self, x):
        return tf.transpose(x, self.choices.sample(range(x.ndim), x.ndim))

    def move_reshape(self, x):
        shape = self.choices.sample(x.shape.as_list(), x.ndim)
        cut = self.choices.randint(0, x.ndim)
        return tf.reshape(x, self.choices.choice([shape, [math.prod(shape[:cut]), -1]]))

    def move_slice(self, x):
        def part(extent):
            start = self.choices.randrange(extent)
            steps = [slice(start, None, step) for step in (1, 2, -1)]
            return self.choices.choice([slice(None), slice(None), start, *steps])

        return x[tuple(map(part, x.shape))]

    def move_join(self, x):
        other = tf.broadcast_to(self.partner(x), x.shape)
        join = self.choices.choice([tf.concat, tf.stack]) if x.ndim < 4 else tf.concat
        return join([x, other * 2], self.axis(x))

    def move_pad(self, x):
        return tf.pad(x, self.numbers.integers(0, 3, (x.ndim, 2)), constant_values=0.25)

    def move_tile(self, x):
        return tf.tile(x, self.numbers.integers(1, 3, x.ndim))

    def move_matmul(self, x):
        x = x if x.ndim > 1 else x[None]
        depth, width = x.shape[-1], self.choices.choice(self.extents)
        if self.choices.random() < 0.3 and x.shape.num_elements() * max(x.shape[-2:]) < 4e7:
            flip = self.choices.random() < 0.5
            return tf.matmul(x, tf.tanh(x), transpose_a=flip, transpose_b=not flip) / max(x.shape)
        if x.shape.num_elements() // depth * width > MOST_ELEMENTS:
            return None
        return x @ (self.normal((depth, width)) / depth**0.5) + self.normal(width)

    def move_gather(self, x):
        axis = self.axis(x)
        return tf.gather(x, self.numbers.integers(0, x.shape[axis], 5), axis=axis)

    def move_scatter(self, x):
        ids = self.numbers.integers(-1, 4, x.shape[0])
        return tf.math.unsorted_segment_sum(x, ids, 4) / x.shape[0]

    def move_assign(self, x):
        variable = self.choices.choice(self.variables)
        update = tf.tanh(tf.broadcast_to(self.partner(variable.read_value()), variable.shape))
        self.choices.choice([variable.assign, variable.assign_add])(update)
        return variable.read_value()

    def move_interpreted(self, x):
        return tf.cumsum(x, self.axis(x)) / max(x.shape) if self.choices.random() < 0.4 else None
