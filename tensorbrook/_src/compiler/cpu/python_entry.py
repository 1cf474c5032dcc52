"""Machine code for a built-in function of Python's that calls the executor.

It reads the arrays' addresses itself, which Python is slow to look up, and takes a tenth of the
time of a call through ctypes. It uses only the stable interfaces of Python and NumPy.
"""

from __future__ import annotations

from tensorbrook._src.compiler.cpu.ir import I8, I64, KERNEL_NAME, PTR, VOID, Code, Value
from tensorbrook._src.compiler.cpu.target import Target

# An array's first field, after those of every object, is the address of its data.
_DATA_OFFSET = object.__basicsize__


def emit_python_entry(target: Target) -> str:
    """`run(table, arrays, pool, first)`, bound to the address of the executor's function `run`.

    `arrays` is a list, and the rest are integers. Nothing is checked.
    """
    code = Code()

    def integer(number: Value) -> Value:
        return code.call_external(I64, "PyLong_AsLongLong", number)

    with code.function(KERNEL_NAME, [PTR, PTR, I64], PTR, exported=True) as (bound, arguments, _):
        table, arrays, pool, first = (arguments.word(position, PTR) for position in range(4))
        run, table, pool = (
            integer(each).convert("inttoptr", "ptr") for each in (bound, table, pool)
        )
        first, count = integer(first), code.call_external(I64, "PyList_Size", arrays)
        slots = code.emit(PTR, f"alloca ptr, {count}")
        for slot in code.range(0, count):
            array = code.call_external(PTR, "PyList_GetItem", arrays, slot)
            slots.offset(PTR, slot).store(array.offset(I8, _DATA_OFFSET).load(PTR))
        thread = code.call_external(PTR, "PyEval_SaveThread")
        status = code.call(I64, run, table, slots, pool, first)
        code.call_external(VOID, "PyEval_RestoreThread", thread)
        code.give(code.call_external(PTR, "PyLong_FromLongLong", status))
    return str(code)
