"""A model's tables of steps as C, for `runtime.c` to include, and its data as one file."""

from __future__ import annotations

import hashlib
from typing import IO

import numpy as np

from tensorbrook._src.compiler.cpu.executor import WORDS_PER_LINE, PoolWord
from tensorbrook._src.compiler.cpu.steps import Kernel, Step
from tensorbrook._src.compiler.loops import LoopKernel
from tensorbrook._src.compiler.plan import Plan
from tensorbrook._src.core.allocation import ALIGNMENT
from tensorbrook._src.runtime.linked import table_words
from tensorbrook._src.standalone.header import c_string, element_count
from tensorbrook._src.standalone.model import Input, Model, Output, Slot, Variant
from tensorbrook._src.standalone.processors import Processor

DATA_FILE = "model.data"
_FAILURE = "an index is out of range, a divisor is zero or an assertion failed"
_POOL_WORDS = ("THREADS", "STOP", "MUTEX", "CONDITION", "SHARES")


def _can_fail(step: Step) -> bool:
    instructions = step.kernel.instructions if isinstance(step.kernel, LoopKernel) else ()
    return bool(step.tables) or any(each.op == "check" for each in instructions)


def _c_word(word: int | str) -> str:
    if isinstance(word, str):
        return f"(int64_t){word}"
    return "INT64_MIN" if word == -(2**63) else str(int(word))


class Tables:
    """Every symbol starts with `prefix`, so that several models can be linked into one program."""

    def __init__(self, name: str, data: IO[bytes]) -> None:
        self.name, self.prefix, self._data = name, f"{name}_private_", data
        self.kernels: dict[Kernel, str] = {}
        self._offsets: dict[bytes, int] = {}
        self._definitions: list[str] = []

    def _define(self, kind: str, items: list[str]) -> str:
        symbol = f"array{len(self._definitions)}"
        self._definitions.append(f"static const {kind} {symbol}[] = {{{','.join(items or '0')}}};")
        return symbol

    def _kernel(self, kernel: Kernel) -> str:
        return self.kernels.setdefault(kernel, f"{self.prefix}kernel{len(self.kernels)}")

    def _table(self, plan: Plan) -> str:
        words = table_words(plan, self._kernel, self._table, "RUN")
        return self._define("int64_t", list(map(_c_word, words)))

    def _place(self, slot: Slot) -> str:
        if isinstance(slot, Input | Output):
            return f"{{{type(slot).__name__.upper()},{slot.position}}}"
        if slot is None:
            return "{UNUSED,0}"
        content = np.ascontiguousarray(slot).tobytes()
        digest = hashlib.sha256(content).digest()
        if digest not in self._offsets:
            self._offsets[digest] = self._data.tell()
            self._data.write(content + bytes(-len(content) % ALIGNMENT))
        return f"{{DATA,{self._offsets[digest]}}}"

    def _failures(self, plan: Plan) -> str:
        symbol = f"failure{len(self._definitions)}"
        cases = [
            f"case {number}: return {c_string(f'{_FAILURE}, in ' + ' + '.join(summary.origins))};"
            for number, (step, summary) in enumerate(
                zip(plan.steps, plan.summaries, strict=True), 1
            )
            if _can_fail(step)
        ]
        self._definitions.append(
            f"static const char *{symbol}(int64_t step) {{ switch (step) {{ {' '.join(cases)} "
            f"default: return {c_string(_FAILURE)}; }} }}"
        )
        return symbol

    def _variant(self, variant: Variant) -> str:
        plan = variant.plan
        fields = [variant.threads, self._table(plan), plan.arena, plan.scratch, len(variant.slots)]
        for slots in (variant.slots, variant.results):
            fields.append(self._define("place", list(map(self._place, slots))))
        return f"{{{','.join(map(str, fields))},{self._failures(plan)}}}"

    def source(self, model: Model, processor: Processor) -> str:
        variants = ",".join(map(self._variant, model.variants))
        sizes = (str(element_count(fact) * fact.dtype.size) for fact in model.outputs.values())
        macros = {
            "PUBLIC(name)": f"{self.name}_##name",
            "RUN": f"{self.prefix}run",
            "WORKER": f"{self.prefix}worker",
            "MODEL_DATA": f"{self.prefix}data",
            "INPUT_COUNT": len(model.inputs),
            "OUTPUT_COUNT": len(model.outputs),
            "WORDS_PER_LINE": WORDS_PER_LINE,
            **{f"POOL_{word}": int(PoolWord[word]) for word in _POOL_WORDS},
        }
        checks = (
            f'if (!__builtin_cpu_supports("{feature}")) return "the processor lacks {feature}";'
            for feature in processor.features
        )
        data = (
            f".pushsection .rodata\n.balign {ALIGNMENT}\n{self.prefix}data:\n"
            f'.incbin "{DATA_FILE}"\n.popsection'
        )
        lines = [
            f'#include "{self.name}.h"',
            *(f"#define {name} {value}" for name, value in macros.items()),
            f"__asm__({c_string(data)});",
            "#pragma GCC visibility push(hidden)",
            "extern const char MODEL_DATA[];",
            "int64_t RUN(const int64_t *, void **, int64_t *, int64_t);",
            "void *WORKER(void *);",
            *(f"void {symbol}(void);" for symbol in self.kernels.values()),
            "#pragma GCC visibility pop",
            "static const char *missing_feature(void) {",
            *["__builtin_cpu_init();"] * bool(processor.features),
            *checks,
            "return NULL; }",
            *self._definitions,
            f"static const size_t output_bytes[] = {{{','.join(sizes)}}};",
            f"static const variant variants[] = {{{variants}}};",
        ]
        return "\n".join(lines) + "\n"
