"""AutoGraph against TensorFlow's, and against Python where it goes further."""

import collections
import contextlib
import functools
import itertools
import traceback

import numpy as np
import pytest

import tensorbrook as tb
from tests.flow.parity import agrees, assert_same, failure, plain

calls = 0


def over(tf, function, *values):
    traced = tf.function(function)
    return [traced(tf.constant(value)) for value in values]


def like_python(function, *values):
    """Converted and traced, a function gives what it gives eagerly."""
    traced = tb.function(function)
    for value in map(tb.constant, values):
        expected = tb.nest.map_structure(tb.convert_to_tensor, function(value))
        assert_same(plain(traced(value)), plain(expected))


def test_if_elif_and_early_returns(jit):
    def classify(x):
        if x < 0:
            return -1
        if x == 0:
            y = 10
        elif x < 5:
            y = 20
            if x == 3:
                return 3
        else:
            y = 30
        return y + x

    like_python(classify, -2, 0, 1, 3, 9)


@agrees
def test_break_and_continue(tf):
    def total(n):
        s, i = 0, 0
        while i < n:
            i += 1
            if i % 2 == 0:
                continue
            for j in tf.range(i):
                if j > 2:
                    break
                s += j
            if s > 9:
                break
        return s, i

    return over(tf, total, 0, 4, 20)


@agrees
def test_logical_operators_short_circuit(tf):
    count = tf.Variable(0)

    def noted(x):
        count.assign_add(1)
        return x > 3

    def logic(x):
        return x > 0 and noted(x), x > 0 or noted(x), not x > 0, 0 < x < 5, x if x > 0 else -x

    return over(tf, logic, -1, 2, 7), count


@agrees
def test_attributes_items_and_nonlocals_are_state(tf):
    class Box:
        pass

    def program(n):
        box, table, outer = Box(), {"a": 1.0, "b": [0, 0]}, 0
        box.total = 0

        def step():
            nonlocal outer
            for i in tf.range(n):
                box.total += i
                outer += 2
                if i > 1:
                    table["a"] *= 2.0
                    table["b"][1] = i

        step()
        return box.total, table, outer

    return over(tf, program, 0, 4)


@agrees
def test_for_over_tensors(tf):
    def sums(x):
        rows, down, stepped = tf.zeros([2]), 0, 0
        for row in x:
            rows += row
        for i in tf.range(len(x), 0, -1):
            down = down * 10 + i
        for i in range(1, tf.shape(x)[0] * 3, 2):
            stepped += i
        for _ in range(tf.size(x), 0):
            stepped = -1
        return rows, down, stepped

    function = tf.function(sums, input_signature=[tf.TensorSpec([None, 2])])
    return function(tf.ones([3, 2])), function(tf.ones([1, 2]))


@agrees
def test_for_over_ragged_rows(tf):
    @tf.function
    def longest(rows):
        best = 0
        for row in rows:
            best = tf.maximum(best, tf.size(row))
        return best

    return longest(tf.ragged.constant([[1, 2], [], [3, 4, 5]]))


@agrees
def test_builtins(tf):
    def program(x):
        return int(x), float(int(x)), abs(x), len(tf.fill([3], x))

    return over(tf, program, -2.5, 3.5), over(tf, lambda x: sorted(x), [3, 1, 2])


@agrees
def test_calls_are_followed(tf):
    def sign(x):
        if x > 0:
            return 1
        return -1

    def logged(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            return function(*args, **kwargs)

        return wrapper

    class Base:
        def value(self, x):
            return sign(x) * 2 if x != 0 else 0

    class Derived(Base):
        scale = 3

        def value(self, x):
            return super().value(x) * self.scale

        @logged
        def __call__(self, x):
            if x > 5:
                x = self.value(x)
            return x

        @staticmethod
        def static(x):
            return sign(x)

        @classmethod
        def bound(cls, x):
            return cls.static(x)

    negative, positive = (lambda x: 1 if x < 0 else 0), (lambda y: 1 if y > 0 else 0)
    instance = Derived()
    functions = [instance, instance.value, Derived.bound, functools.partial(sign), negative]
    return [
        over(tf, lambda x: [function(x) for function in (*functions, positive)], -1, 7),
        *(over(tf, function, -1, 7) for function in functions),
    ]


@agrees
def test_variable_first_assigned_in_a_loop(tf):
    def last(n):
        best = None
        for i in tf.range(n):
            square = i * i
            best = square + 1
        return square, best

    return over(tf, last, 4)


@agrees
def test_loop_options(tf):
    def doubled(x):
        while tf.size(x) < 100:
            tf.autograph.experimental.set_loop_options(
                shape_invariants=[(x, tf.TensorShape([None]))], maximum_iterations=3
            )
            x = tf.concat([x, x], 0)
        return x

    return over(tf, doubled, [1])


@agrees
def test_python_values_stay_python(tf):
    seen = []

    def program(x):
        for i in range(5):
            if i == 1:
                continue
            if i == 3:
                break
            seen.append(i and "later")
        while len(seen) < 4:
            seen.append(not seen)
        print("traced")
        return x

    return over(tf, program, 1, 2), seen


@agrees
def test_errors(tf):
    def undefined(x):
        if x > 0:
            y = 1
        return y

    def no_result(x):  # noqa: RET503
        if x > 0:
            return x

    def two_dtypes(x):
        return 1.5 if x > 0 else x

    def changes_dtype(x):
        while x < 3:
            x = tf.cast(x, tf.float32) + 1
        return x

    def changes_shape(x):
        for _ in tf.range(2):
            x = tf.stack([x, x])
        return x

    def leaks(x):
        items = []
        for i in tf.range(x):
            items.append(i)
        return items[0] + 1

    def vector_condition(x):
        if tf.stack([x, x]) > 0:
            pass

    def integer_condition(x):
        if x:
            pass

    def breaks_python_loop(x):
        for i in range(3):
            if x > i:
                break

    def raises(x):
        if x > 0:
            raise KeyError("no")

    def iterates_scalar(x):
        for _ in x:
            pass

    @tf.autograph.experimental.do_not_convert
    def exempt(x):
        return 1 if x > 0 else 0

    programs = [undefined, no_result, two_dtypes, changes_dtype, changes_shape, leaks, exempt]
    programs += [vector_condition, integer_condition, breaks_python_loop, raises, iterates_scalar]
    return {p.__name__: failure(tf.function(p), tf.constant(1)) for p in programs}


@agrees
def test_to_graph(tf):
    def absolute(x):
        if x < 0:
            x = -x
        return x

    converted = tf.autograph.to_graph(absolute)
    traced = tf.function(converted, autograph=False)
    return traced(tf.constant(-2)), converted(-3), "def " in tf.autograph.to_code(absolute)


def test_return_from_nested_loops(jit):
    def factors(n):
        for a in tb.range(2, n):
            b = a
            while True:
                if a * b == n:
                    return a, b
                if a * b > n:
                    break
                b += 1
        return 1, n

    like_python(factors, 2, 15, 13, 49)


def test_loop_else_and_walrus():
    def search(n):
        i = n * 0
        while (square := i * i) < n:
            if square == 9:
                break
            i += 1
        else:
            i = -i
        return i, square

    like_python(search, 0, 5, 50)


def test_state_that_starts_as_none_is_none_in_the_first_step():
    def product(x):
        result = None
        for item in x:
            result = item if result is None else result * item
        return result

    like_python(product, [3, 4, 5], [7])


def test_enumerate_and_zip_of_unknown_length():
    @tb.function(input_signature=[tb.TensorSpec([None], tb.int32)])
    def weighted(x):
        total = 0
        for i, (a, b) in enumerate(zip(x, x[1:] + 0, strict=False), 1):
            total += i * a * b
        return total

    assert int(weighted([1, 2, 3])) == 1 * 2 + 2 * 6
    assert int(weighted([])) == 0


def test_enumerate_of_known_length_gives_python_indices():
    like_python(lambda x: [[2, 3][i] * item for i, item in enumerate(x)], [4, 5])


def test_range_near_the_largest_integer():
    def count(start):
        steps = 0
        for _ in tb.range(start, 2**31 - 1, 5):
            steps += 1
        return steps

    like_python(count, 2**31 - 8)


def test_private_names_and_super_in_a_branch():
    class Base:
        def value(self, x):
            return x + 1

    class Derived(Base):
        __scale = 3

        def value(self, x):
            self.__last = x
            if x > 0:
                self.__last = super().value(x) if x > 1 else x * self.__scale
            return self.__last

    like_python(Derived().value, 0, 1, 2)


def test_globals_and_closures():
    def program(n):
        global calls
        calls = 0
        scale = 1
        scaled = lambda: scale * 10  # noqa: E731

        def bump():
            nonlocal scale
            scale += 1

        if n > 0:
            calls += 5
            bump()
        return calls, scaled()

    like_python(program, 0, 1)


def test_jumps_in_try_with_and_match():
    def program(n):
        total = 0
        for i in tb.range(n):
            with contextlib.nullcontext():
                try:
                    if i == 1:
                        continue
                except KeyError:
                    total = -1
                else:
                    total += 10
                finally:
                    total += 1
            match "mode":
                case "mode":
                    if i == 3:
                        break
        return total

    like_python(program, 1, 3, 9)


def test_exception_from_a_branch_leaves_the_outer_graph_current():
    @tb.function
    def program(x):
        with contextlib.suppress(KeyError):
            for _ in tb.range(x):
                if x > 0:
                    raise KeyError
        return x + 1

    assert int(program(tb.constant(1))) == 2
    assert tb.executing_eagerly()


def test_structures_and_composites_are_carried():
    point = collections.namedtuple("Point", "x y")

    def program(n):
        state = {"point": point(0.0, tb.ones([2])), "rows": tb.ragged.constant([[1], [2, 3]])}
        for _ in tb.range(n):
            state = {
                "point": point(state["point"].x + 1, state["point"].y),
                "rows": state["rows"] * 2,
            }
        return state["point"], state["rows"].flat_values

    like_python(program, 0, 2)


def test_assert_on_a_tensor(jit):
    @tb.function
    def checked(x):
        assert x > 0, "x must be positive"
        return x

    assert int(checked(tb.constant(1))) == 1
    with pytest.raises(tb.errors.InvalidArgumentError, match="x must be positive"):
        checked(tb.constant(0))


def test_any_all_and_extremes():
    like_python(lambda x: (any(x > 2), all(x > 2), all([x[0] > 0, True]), max(x), min(x)), [1, 3])
    like_python(lambda x: (max(x, 1.0), min([x, 1.0, -4.0])), -5.0, 2.0)


def test_print_runs_with_the_graph_on_request(capsys):
    feature = tb.autograph.experimental.Feature.BUILTIN_FUNCTIONS
    shout = tb.function(lambda x: print("x is", x, end="!"), experimental_autograph_options=feature)
    shout(tb.constant(1))
    shout(tb.constant(2))
    assert capsys.readouterr().out == "x is 1!x is 2!"


def test_traceback_and_run_time_error_show_the_users_line():
    @tb.function
    def program(x, fail):
        for _ in tb.range(2):
            if x[0] > 0:
                if fail:
                    raise KeyError("here")
                x += tb.gather(x, x[0])
        return x

    with pytest.raises(KeyError) as caught:
        program(tb.constant([7]), True)
    frame = traceback.extract_tb(caught.tb)[-1]
    assert (frame.name, frame.line) == ("program", 'raise KeyError("here")')
    with pytest.raises(tb.errors.InvalidArgumentError, match=f'py", line {frame.lineno + 1}'):
        program(tb.constant([7]), False)


def test_function_without_source_says_so_when_it_tests_a_tensor():
    scope = {}
    exec("def f(x, flag):\n    return x if flag else -x", scope)
    function = tb.function(scope["f"])
    assert int(function(tb.constant(1), False)) == -1
    with pytest.raises(tb.errors.OperatorNotAllowedInGraphError, match="source code is not avail"):
        function(tb.constant(1), tb.constant(True))


def test_functions_under_our_decorators_are_converted():
    class Clip(tb.Module):
        @tb.Module.with_name_scope
        def __call__(self, x):
            return x if x > 0 else 0.0

    @tb.custom_gradient
    def clip(x):
        return (x if x > 0 else 0.0), lambda grad: grad

    like_python(lambda x: (Clip()(x), clip(x)), -1.0, 2.0)


def test_libraries_and_generators_run_as_they_are():
    def numbers():
        yield from itertools.islice(itertools.count(), 3)

    like_python(lambda x: x * sum(numbers()) * int(np.sum(np.arange(3))), 2)


def test_many_early_returns_do_not_exceed_the_nesting_limit(tmp_path):
    lines = [f"    if x == {i}:\n        return {i * i}\n" for i in range(40)]
    path = tmp_path / "table.py"
    path.write_text("def table(x):\n" + "".join(lines) + "    return -1\n")
    scope = {}
    exec(compile(path.read_text(), str(path), "exec"), scope)
    like_python(scope["table"], 0, 39, 40)


def test_code_is_converted_once_and_only_if_it_calls_or_branches(caplog):
    def plain_function(x):
        return tb.abs(x)

    with caplog.at_level("INFO", "tensorbrook.autograph"):
        for value in (1, 1.0):
            tb.function(plain_function)(tb.constant(value))
            tb.function(lambda x: x + 1)(tb.constant(value))
    assert len(caplog.records) == 1
