"""The header of a compiled model."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.facts import Fact
from tensorbrook._src.standalone.model import Model

_TEMPLATE = """\
/* A model compiled by tensorbrook for {processor}. Link with -l{name} -lm -pthread. */
#ifndef {name}_H_INCLUDED
#define {name}_H_INCLUDED

#include <stdint.h>

/* Tensors are dense and row-major, in the order of their sorted keys. A bool is a byte, 0 or 1.
 * SHAPE is a list of RANK extents, and SIZE is the number of elements. */
{tensors}
#ifdef __cplusplus
extern "C" {{
#endif

/* One thread at a time may use a context. Contexts share nothing that changes. */
typedef struct {name}_context {name}_context;

/* `threads` of 0 means all cores. On failure it gives NULL, and {name}_error(NULL) says why. */
{name}_context *{name}_create(int threads);

/* Gives 0 on success. No output may overlap an input or another output. */
int {name}_run({name}_context *, const void *const *inputs, void *const *outputs);

/* Why the last run failed, or an empty string. */
const char *{name}_error({name}_context *);

void {name}_destroy({name}_context *);

#ifdef __cplusplus
}}
#endif

#endif
"""


def c_string(text: str) -> str:
    """Any text as a literal. Octal escapes have a fixed length, and leave no trigraphs."""
    plain = frozenset(b" _-.,:;/()+")
    pieces = (chr(b) if b in plain or bytes([b]).isalnum() else f"\\{b:03o}" for b in text.encode())
    return f'"{"".join(pieces)}"'


def _c_type(dtype: DType) -> str:
    return {"float32": "float", "float64": "double", "bool": "uint8_t"}.get(
        dtype.name, f"{dtype.name}_t"
    )


def element_count(fact: Fact) -> int:
    return math.prod(fact.shape)  # type: ignore[arg-type]


def _definitions(prefix: str, tensors: Mapping[str, Fact]) -> Iterator[str]:
    yield f"#define {prefix}_COUNT {len(tensors)}\n"
    for position, (key, fact) in enumerate(tensors.items()):
        fields = {
            "NAME": c_string(key),
            "DTYPE": c_string(fact.dtype.name),
            "TYPE": _c_type(fact.dtype),
            "RANK": fact.rank,
            "SHAPE": ", ".join(map(str, fact.shape or ())),
            "SIZE": element_count(fact),
        }
        lines = (f"#define {prefix}_{position}_{field} {value}" for field, value in fields.items())
        yield "".join(line.rstrip() + "\n" for line in lines)


def header(model: Model, name: str, processor: str) -> str:
    tensors = [
        *_definitions(f"{name}_INPUT", model.inputs),
        *_definitions(f"{name}_OUTPUT", model.outputs),
    ]
    return _TEMPLATE.format(name=name, processor=processor, tensors="\n".join(tensors))
