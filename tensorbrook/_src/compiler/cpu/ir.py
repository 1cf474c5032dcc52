"""A small writer of LLVM IR, as text.

Values overload Python's operators, and control flow is written with `for` and `with`. Mutable
variables live in stack slots, which LLVM turns into registers.
"""

from __future__ import annotations

import contextlib
import itertools
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

_BITS = {"float": 32, "double": 64, "ptr": 64}


class Type(NamedTuple):
    element: str
    lanes: int = 1

    @property
    def bits(self) -> int:
        return _BITS.get(self.element) or int(self.element[1:])

    @property
    def is_float(self) -> bool:
        return self.element in ("float", "double")

    @property
    def suffix(self) -> str:
        """How overloaded intrinsics spell it."""
        name = f"f{self.bits}" if self.is_float else self.element
        return name if self.lanes == 1 else f"v{self.lanes}{name}"

    def of(self, element: str) -> Type:
        return Type(element, self.lanes)

    def times(self, lanes: int) -> Type:
        return Type(self.element, lanes)

    def __str__(self) -> str:
        return self.element if self.lanes == 1 else f"<{self.lanes} x {self.element}>"


I1, I8, I32, I64, PTR, VOID = map(Type, ("i1", "i8", "i32", "i64", "ptr", "void"))


def _arithmetic(integer: str, floating: str = "", reflected: bool = False) -> Callable[..., Value]:
    def method(self: Value, other: Any) -> Value:
        other = self.like(other)
        a, b = (other, self) if reflected else (self, other)
        return a.apply(floating if self.type.is_float else integer, b)

    return method


def _comparison(integer: str, floating: str) -> Callable[..., Value]:
    return lambda self, other: self.compare(floating if self.type.is_float else integer, other)


class Value:
    """An SSA value or a constant. Integer operators are signed."""

    __slots__ = ("code", "name", "type")

    def __init__(self, code: Code, kind: Type, name: str) -> None:
        self.code = code
        self.type = kind
        self.name = name

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def like(self, other: Any) -> Value:
        return other if isinstance(other, Value) else self.code.constant(self.type, other)

    def apply(self, instruction: str, other: Any) -> Value:
        return self.code.emit(self.type, f"{instruction} {self}, {self.like(other).name}")

    def compare(self, predicate: str, other: Any) -> Value:
        instruction = "fcmp" if self.type.is_float else "icmp"
        text = f"{instruction} {predicate} {self}, {self.like(other).name}"
        return self.code.emit(self.type.of("i1"), text)

    __add__ = __radd__ = _arithmetic("add", "fadd")
    __mul__ = __rmul__ = _arithmetic("mul", "fmul")
    __sub__, __rsub__ = _arithmetic("sub", "fsub"), _arithmetic("sub", "fsub", reflected=True)
    __truediv__, __rtruediv__ = _arithmetic("", "fdiv"), _arithmetic("", "fdiv", reflected=True)
    # Only for what is never negative: sizes and indices.
    __floordiv__, __mod__ = _arithmetic("udiv"), _arithmetic("urem")
    __and__, __or__, __xor__ = _arithmetic("and"), _arithmetic("or"), _arithmetic("xor")
    __lshift__, __rshift__ = _arithmetic("shl"), _arithmetic("ashr")
    __lt__, __le__ = _comparison("slt", "olt"), _comparison("sle", "ole")
    __gt__, __ge__ = _comparison("sgt", "ogt"), _comparison("sge", "oge")
    equals, differs = _comparison("eq", "oeq"), _comparison("ne", "une")

    def __neg__(self) -> Value:
        if self.type.is_float:
            return self.code.emit(self.type, f"fneg {self}")
        return self.like(0).apply("sub", self)

    def __invert__(self) -> Value:
        return self.apply("xor", -1)

    def __bool__(self) -> bool:
        raise TypeError("An IR value is known only at run time; use `Code.when` or `select`.")

    def select(self, yes: Any, no: Any) -> Value:
        model = yes if isinstance(yes, Value) else no
        return self.code.emit(model.type, f"select {self}, {model.like(yes)}, {model.like(no)}")

    def at_most(self, limit: Any) -> Value:
        """Keeps a NaN, as `at_least` does."""
        return self.compare("ogt" if self.type.is_float else "sgt", limit).select(limit, self)

    def at_least(self, limit: Any) -> Value:
        return self.compare("olt" if self.type.is_float else "slt", limit).select(limit, self)

    def convert(self, instruction: str, element: str) -> Value:
        target = self.type.of(element)
        return (
            self
            if target == self.type
            else self.code.emit(target, f"{instruction} {self} to {target}")
        )

    def intrinsic(self, name: str, *others: Any) -> Value:
        arguments = [self, *map(self.like, others)]
        return self.code.call_external(self.type, f"llvm.{name}.{self.type.suffix}", *arguments)

    def multiply_add(self, factor: Any, term: Any) -> Value:
        """Fused where the processor can."""
        return self.intrinsic("fmuladd", factor, term)

    def splat(self, lanes: int) -> Value:
        if lanes == self.type.lanes:
            return self
        return self.code.undefined(self.type.times(lanes)).with_lane(0, self).shuffle([0] * lanes)

    def lane(self, index: int) -> Value:
        if self.type.lanes == 1:
            return self
        return self.code.emit(self.type.times(1), f"extractelement {self}, i32 {index}")

    def with_lane(self, index: int, value: Value) -> Value:
        if self.type.lanes == 1:
            return value
        return self.code.emit(self.type, f"insertelement {self}, {value}, i32 {index}")

    def shuffle(self, picks: Sequence[int], other: Value | None = None) -> Value:
        if len(picks) == 1:
            return self.lane(picks[0])
        second = self.code.undefined(self.type) if other is None else other
        mask = f"<{len(picks)} x i32> <{', '.join(f'i32 {pick}' for pick in picks)}>"
        return self.code.emit(
            self.type.times(len(picks)), f"shufflevector {self}, {second}, {mask}"
        )

    def any(self) -> Value:
        if self.type.lanes == 1:
            return self
        return self.code.call_external(I1, f"llvm.vector.reduce.or.{self.type.suffix}", self)

    # The rest is for pointers.

    def offset(self, kind: Type, index: Any) -> Value:
        index = index if isinstance(index, Value) else f"i64 {index}"
        return self.code.emit(PTR, f"getelementptr {kind.element}, {self}, {index}")

    def load(self, kind: Type, mask: Value | None = None) -> Value:
        if mask is None:
            return self.code.emit(kind, f"load {kind}, {self}, align {max(kind.bits // 8, 1)}")
        zero = self.code.constant(kind, 0)
        return self.code.call_external(kind, f"llvm.masked.load.{kind.suffix}.p0", self, mask, zero)

    def store(self, value: Value, mask: Value | None = None) -> None:
        if mask is None:
            self.code.line(f"store {value}, {self}, align {max(value.type.bits // 8, 1)}")
        else:
            name = f"llvm.masked.store.{value.type.suffix}.p0"
            self.code.call_external(VOID, name, value, self, mask)

    def word(self, index: Any, kind: Type = I64) -> Value:
        return self.offset(I64, index).load(kind)

    def opaque(self) -> Value:
        """The same pointer, in a register of its own, with its origin hidden from LLVM."""
        return self.code.emit(PTR, f'call ptr asm "", "=r,0"({self})')

    def prefetch(self, level: int = 1) -> None:
        """Into the cache of that level."""
        flags = (self.code.constant(I32, flag) for flag in (0, 4 - level, 1))
        self.code.call_external(VOID, "llvm.prefetch.p0", self, *flags)


class Variable:
    def __init__(self, initial: Value) -> None:
        self._type = initial.type
        self.address = initial.code.stack_slot(initial.type)
        self.set(initial)

    def get(self) -> Value:
        return self.address.load(self._type)

    def set(self, value: Value) -> None:
        self.address.store(value)


class Code:
    """The text of one module, and the place in it where instructions are being added."""

    def __init__(self) -> None:
        self._finished: list[str] = []
        self._declarations: dict[str, str] = {}
        self._slots: list[str] = []
        self._lines: list[str] = []
        self._numbers = itertools.count()

    def __str__(self) -> str:
        return "\n".join([*self._finished, *self._declarations.values()])

    @contextlib.contextmanager
    def function(
        self, name: str, parameters: Sequence[Type], result: Type = VOID, exported: bool = False
    ) -> Iterator[list[Value]]:
        arguments = [Value(self, kind, f"%a{index}") for index, kind in enumerate(parameters)]
        self._slots, self._lines = [], []
        yield arguments
        if result is VOID:
            self.line("ret void")
        linkage = "" if exported else "internal "
        header = f"define {linkage}{result} @{name}({', '.join(map(str, arguments))}) nounwind {{"
        self._finished += header, *self._slots, *self._lines, "}"

    def line(self, text: str) -> None:
        self._lines.append(text)

    def emit(self, kind: Type, text: str) -> Value:
        name = f"%v{next(self._numbers)}"
        self._lines.append(f"{name} = {text}")
        return Value(self, kind, name)

    def stack_slot(self, kind: Type) -> Value:
        name = f"%s{next(self._numbers)}"
        self._slots.append(f"{name} = alloca {kind}")
        return Value(self, PTR, name)

    def stack_array(self, kind: Type, length: int) -> Value:
        name = f"%s{next(self._numbers)}"
        self._slots.append(f"{name} = alloca [{length} x {kind}]")
        return Value(self, PTR, name)

    def constant(self, kind: Type, number: Any) -> Value:
        if kind.is_float:
            if kind.bits == 32:
                (number,) = struct.unpack("f", struct.pack("f", number))
            text = "0x" + struct.pack(">d", number).hex()
        elif kind == PTR:
            text = "null"
        else:
            half = 1 << (kind.bits - 1)
            text = str((int(number) + half) % (2 * half) - half)
        return Value(self, kind, text if kind.lanes == 1 else f"splat ({kind.element} {text})")

    def index(self, number: Any) -> Value:
        return number if isinstance(number, Value) else self.constant(I64, number)

    def undefined(self, kind: Type) -> Value:
        return Value(self, kind, "poison")

    def lane_numbers(self, kind: Type) -> Value:
        numbers = ", ".join(f"{kind.element} {lane}" for lane in range(kind.lanes))
        return Value(self, kind, f"<{numbers}>" if kind.lanes > 1 else "0")

    def first_lanes(self, count: Value, lanes: int) -> Value:
        """A mask of the first `count` lanes."""
        return self.lane_numbers(I32.times(lanes)) < count.convert("trunc", "i32").splat(lanes)

    def call(self, result: Type, callee: str | Value, *arguments: Value) -> Value:
        name = f"@{callee}" if isinstance(callee, str) else callee.name
        text = f"call {result} {name}({', '.join(map(str, arguments))})"
        if result is not VOID:
            return self.emit(result, text)
        self.line(text)
        return self.undefined(VOID)

    def call_external(self, result: Type, name: str, *arguments: Value) -> Value:
        if name not in self._declarations:
            kinds = ", ".join(str(argument.type) for argument in arguments)
            self._declarations[name] = f"declare {result} @{name}({kinds})"
        return self.call(result, name, *arguments)

    def _labels(self, count: int) -> list[str]:
        return [f"b{next(self._numbers)}" for _ in range(count)]

    @contextlib.contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        inside, after = self._labels(2)
        self.line(f"br {condition}, label %{inside}, label %{after}\n{inside}:")
        yield
        self.line(f"br label %{after}\n{after}:")

    @contextlib.contextmanager
    def forever(self) -> Iterator[Callable[[Value], None]]:
        """A loop. The function that it gives leaves the loop where its condition holds."""
        start, after = self._labels(2)

        def leave_if(condition: Value) -> None:
            (stay,) = self._labels(1)
            self.line(f"br {condition}, label %{after}, label %{stay}\n{stay}:")

        self.line(f"br label %{start}\n{start}:")
        yield leave_if
        self.line(f"br label %{start}\n{after}:")

    def range(self, start: Any, stop: Any, step: Any = 1) -> Iterator[Value]:
        """A counted loop: the body of the `for` is written once."""
        start, stop = self.index(start), self.index(stop)
        counter = Variable(start)
        with self.when(start < stop), self.forever() as leave_if:
            current = counter.get()
            yield current
            following = current.apply("add nsw", step)
            counter.set(following)
            leave_if(following >= stop)

    def give(self, value: Value) -> None:
        """Ends a function that has a result."""
        self.line(f"ret {value}")


# Every kernel is `status kernel(words, slots, scratch, first_row, end_row, first_column,
# end_column)`. It finds its arrays through `slots`, and returns nonzero if a check failed. The
# first word of `scratch` is zero for a thread's first task of a step.
KERNEL_PARAMETERS = (PTR, PTR, PTR, I64, I64, I64, I64)
KERNEL_NAME = "kernel"


def array_address(words: Value, slots: Value, word: int) -> Value:
    """The address that a slot and a byte offset, in two argument words, stand for."""
    return slots.word(words.word(word), PTR).offset(I8, words.word(word + 1))
