"""Machine code that runs a table of steps, alone or with a pool of threads.

Each thread has its own share of a step's tasks, so that it meets the same rows in step after step,
and takes from the others' shares once its own is done. A share is one counter: whoever lowers it
from a positive number owns that task. Workers spin until a little after a run, then sleep.
"""

from __future__ import annotations

import contextlib
import enum
import time
from collections.abc import Iterator

from tensorbrook._src.compiler.cpu.control_steps import emit_control
from tensorbrook._src.compiler.cpu.ir import I1, I8, I32, I64, PTR, VOID, Code, Value, Variable
from tensorbrook._src.compiler.cpu.target import Target

_SPINS_BEFORE_SLEEP = 30_000
_SPINS_BEFORE_YIELD = 512
# A loop pauses after its steps have covered this many elements, some milliseconds' worth.
_WORK_BETWEEN_PAUSES = 1 << 25
_WORK_OF_ANY_STEP = 32
# A row of the log: the step's number, and the `timespec` of its start and of its end.
LOG_WORDS = 5
# With a log, a loop pauses at the end of the turn in which it passes this many kernels.
LOGGED_BETWEEN_PAUSES = 2048
WORDS_PER_LINE = 16  # Counters this far apart never share a cache line.


class TableWord(enum.IntEnum):
    """A table starts with these words, and its steps follow."""

    STEPS = 0
    SCRATCH_OFFSET = 1  # Where in slot 0 the threads' scratch memory starts.
    SCRATCH_BYTES = 2  # For each thread.
    LOG = 3  # For the profiler: the address of the log's next row, or 0.
    SIZE = 4


class StepWord(enum.IntEnum):
    """A step starts with these words, and its kernel's arguments follow."""

    LENGTH = 0
    KERNEL = 1  # 0 for a control step.
    TASKS = 2
    ROWS = 3
    COLUMNS = 4
    ROW_BLOCK = 5
    COLUMN_BLOCK = 6
    SIZE = 7


class PoolWord(enum.IntEnum):
    THREADS = 0
    STEP = 1
    SLOTS = 2
    SCRATCH = 3
    SCRATCH_BYTES = 4
    FAILED = 5
    SERIAL = 6  # Counts steps.
    DONE = 1 * WORDS_PER_LINE
    BUSY = 2 * WORDS_PER_LINE
    STARTED = BUSY + 1
    SLEEPERS = 3 * WORDS_PER_LINE
    STOP = SLEEPERS + 1  # A stand-alone library ends its workers; Python's last for ever.
    MUTEX = 4 * WORDS_PER_LINE
    CONDITION = 5 * WORDS_PER_LINE
    SHARES = 6 * WORDS_PER_LINE  # One line for each thread.


def _atomic(operation: str, address: Value, amount: int | Value) -> Value:
    return address.code.emit(
        I64, f"atomicrmw {operation} {address}, {address.code.index(amount)} seq_cst"
    )


def _observe(address: Value) -> Value:
    return address.code.emit(I64, f"load atomic i64, {address} seq_cst, align 8")


def _field(pool: Value, word: PoolWord) -> Value:
    return pool.offset(I64, word)


def _share(pool: Value, thread: Value) -> Value:
    return pool.offset(I64, thread * WORDS_PER_LINE + PoolWord.SHARES)


class _Emitter:
    def __init__(self, target: Target) -> None:
        self.code, self.target = Code(), target

    def _pause(self) -> None:
        if self.target.is_x86:
            self.code.call_external(VOID, "llvm.x86.sse2.pause")
        elif self.target.is_arm:
            self.code.call_external(VOID, "llvm.aarch64.hint", self.code.constant(I32, 1))

    @contextlib.contextmanager
    def _flushing_denormals(self) -> Iterator[None]:
        """As TensorFlow does; they are many times slower than other numbers."""
        code = self.code
        if self.target.is_x86:
            before, during = code.stack_slot(I32), code.stack_slot(I32)
            code.call_external(VOID, "llvm.x86.sse.stmxcsr", before)
            during.store(before.load(I32) | 0x8040)
            code.call_external(VOID, "llvm.x86.sse.ldmxcsr", during)
            yield
            code.call_external(VOID, "llvm.x86.sse.ldmxcsr", before)
        elif self.target.is_arm:
            before = code.call_external(I64, "llvm.aarch64.get.fpcr")
            code.call_external(VOID, "llvm.aarch64.set.fpcr", before | 1 << 24)
            yield
            code.call_external(VOID, "llvm.aarch64.set.fpcr", before)
        else:
            yield

    @contextlib.contextmanager
    def _locked(self, pool: Value) -> Iterator[None]:
        self.code.call_external(I32, "pthread_mutex_lock", _field(pool, PoolWord.MUTEX))
        yield
        self.code.call_external(I32, "pthread_mutex_unlock", _field(pool, PoolWord.MUTEX))

    def run_task(self) -> None:
        code = self.code
        with code.function("run_task", [PTR, PTR, PTR, I64], I32) as (step, slots, scratch, task):
            rows, columns = step.word(StepWord.ROWS), step.word(StepWord.COLUMNS)
            tall, wide = step.word(StepWord.ROW_BLOCK), step.word(StepWord.COLUMN_BLOCK)
            down = (rows + tall - 1) // tall
            row, column = task % down * tall, task // down * wide
            bounds = row, (row + tall).at_most(rows), column, (column + wide).at_most(columns)
            kernel, words = step.word(StepWord.KERNEL, PTR), step.offset(I64, StepWord.SIZE)
            code.give(code.call(I32, kernel, words, slots, scratch, *bounds))

    def take_tasks(self) -> None:
        code = self.code
        with code.function("take_tasks", [PTR, I64]) as (pool, thread):
            threads, last_serial = pool.word(PoolWord.THREADS), Variable(code.index(0))
            for distance in code.range(0, threads):
                owner, done = (thread + distance) % threads, Variable(code.index(0))
                with code.forever() as leave_if:
                    leave_if(_observe(_share(pool, owner)) <= 0)
                    left = _atomic("sub", _share(pool, owner), 1)
                    leave_if(left <= 0)
                    # Only now is the step known to stay: it cannot end before this task does.
                    step, slots = (pool.word(w, PTR) for w in (PoolWord.STEP, PoolWord.SLOTS))
                    task = step.word(StepWord.TASKS) * (owner + 1) // threads - left
                    own = pool.word(PoolWord.SCRATCH_BYTES) * thread
                    scratch = pool.word(PoolWord.SCRATCH, PTR).offset(I8, own)
                    with code.when(last_serial.get().differs(pool.word(PoolWord.SERIAL))):
                        last_serial.set(pool.word(PoolWord.SERIAL))
                        scratch.store(code.index(0))
                    status = code.call(I32, "run_task", step, slots, scratch, task)
                    with code.when(status.differs(0)):
                        _atomic("or", _field(pool, PoolWord.FAILED), 1)
                    done.set(done.get() + 1)
                with code.when(done.get() > 0):
                    _atomic("add", _field(pool, PoolWord.DONE), done.get())

    def worker(self) -> None:
        code = self.code
        with code.function("worker", [PTR], PTR) as (pool,):
            thread = _atomic("add", _field(pool, PoolWord.STARTED), 1) + 1
            idle = Variable(code.index(0))
            with self._flushing_denormals(), code.forever() as leave_if:
                leave_if(_observe(_field(pool, PoolWord.STOP)) > 0)
                with code.when(_observe(_share(pool, thread)) > 0):
                    code.call(VOID, "take_tasks", pool, thread)
                    idle.set(code.index(0))
                self._pause()
                idle.set(idle.get() + 1)
                with code.when((idle.get() % _SPINS_BEFORE_YIELD).equals(0)):
                    code.call_external(I32, "sched_yield")  # BLAS's threads may want this core.
                    # Never sleep during a run: waking a virtual core can take longer than a step.
                    is_running = _observe(_field(pool, PoolWord.BUSY)).differs(0)
                    idle.set(is_running.select(0, idle.get()))
                with code.when(idle.get() > _SPINS_BEFORE_SLEEP), self._locked(pool):
                    _atomic("add", _field(pool, PoolWord.SLEEPERS), 1)
                    is_stopped = _observe(_field(pool, PoolWord.STOP)) > 0
                    with code.when((_observe(_share(pool, thread)) <= 0) & ~is_stopped):
                        waits = _field(pool, PoolWord.CONDITION), _field(pool, PoolWord.MUTEX)
                        code.call_external(I32, "pthread_cond_wait", *waits)
                    _atomic("sub", _field(pool, PoolWord.SLEEPERS), 1)
                    idle.set(code.index(0))
            code.give(code.constant(PTR, None))

    def start_pool(self) -> None:
        """Takes zeroed memory. If a thread cannot be started, the others do its share."""
        code = self.code
        with code.function("start_pool", [PTR, I64], exported=True) as (pool, threads):
            null = code.constant(PTR, None)
            _field(pool, PoolWord.THREADS).store(threads)
            code.call_external(I32, "pthread_mutex_init", _field(pool, PoolWord.MUTEX), null)
            code.call_external(I32, "pthread_cond_init", _field(pool, PoolWord.CONDITION), null)
            handle = code.stack_slot(I64)
            for _ in code.range(1, threads):
                code.call_external(
                    I32, "pthread_create", handle, null, Value(code, PTR, "@worker"), pool
                )

    def run_together(self) -> None:
        code = self.code
        with code.function("run_together", [PTR, PTR, PTR], I32) as (pool, step, slots):
            tasks, threads = step.word(StepWord.TASKS), pool.word(PoolWord.THREADS)
            _field(pool, PoolWord.STEP).store(step)
            _field(pool, PoolWord.SLOTS).store(slots)
            _field(pool, PoolWord.SERIAL).store(pool.word(PoolWord.SERIAL) + 1)
            _field(pool, PoolWord.DONE).store(code.index(0))
            for thread in code.range(0, threads):
                count = tasks * (thread + 1) // threads - tasks * thread // threads
                _atomic("xchg", _share(pool, thread), count)
            with code.when(_observe(_field(pool, PoolWord.SLEEPERS)) > 0), self._locked(pool):
                code.call_external(I32, "pthread_cond_broadcast", _field(pool, PoolWord.CONDITION))
            code.call(VOID, "take_tasks", pool, code.index(0))
            spins = Variable(code.index(0))
            with code.forever() as leave_if:
                leave_if(_observe(_field(pool, PoolWord.DONE)).equals(tasks))
                self._pause()
                spins.set(spins.get() + 1)
                with code.when(spins.get() > _SPINS_BEFORE_YIELD):  # A worker may want this core.
                    code.call_external(I32, "sched_yield")
            code.give(pool.word(PoolWord.FAILED).convert("trunc", "i32"))

    def run(self) -> None:
        """`run(table, slots, pool, first)`: 0, or the number, from 1, of a step that failed.

        So that its caller can attend to signals, a long loop returns minus the `first` with which
        the same call goes on. Otherwise `first` is 0.
        """
        code = self.code
        with code.function("run", [PTR, PTR, PTR, I64], I64, exported=True) as arguments:
            table, slots, pool, first = arguments
            scratch = slots.load(PTR).offset(I8, table.word(TableWord.SCRATCH_OFFSET))
            # A caller that finds the pool in use by another works alone.
            has_pool = Variable(code.constant(I1, 0))
            with code.when(pool.differs(None)):
                has_pool.set(_atomic("xchg", _field(pool, PoolWord.BUSY), 1).equals(0))
            with code.when(has_pool.get()):
                _field(pool, PoolWord.SCRATCH).store(scratch)
                _field(pool, PoolWord.SCRATCH_BYTES).store(table.word(TableWord.SCRATCH_BYTES))
                _field(pool, PoolWord.FAILED).store(code.index(0))
            position = Variable(table.offset(I64, TableWord.SIZE))
            for _ in code.range(0, first):
                position.set(position.get().offset(I64, position.get().word(StepWord.LENGTH)))
            number, frame = Variable(first), Variable(slots)
            status, work = Variable(code.index(0)), Variable(code.index(0))
            with self._flushing_denormals(), code.forever() as leave_if:
                leave_if(status.get().differs(0) | number.get().equals(table.word(TableWord.STEPS)))
                step = position.get()
                position.set(step.offset(I64, step.word(StepWord.LENGTH)))
                number.set(number.get() + 1)
                elements = step.word(StepWord.ROWS) * step.word(StepWord.COLUMNS)
                work.set(work.get() + elements + _WORK_OF_ANY_STEP)
                has_kernel, words = (
                    step.word(StepWord.KERNEL).differs(0),
                    step.offset(I64, StepWord.SIZE),
                )
                with code.when(has_kernel), self._logged(table, number.get() - 1, work):
                    failed = self._run_step(step, frame.get(), scratch, pool, has_pool.get())
                    status.set(failed.select(number.get(), 0))
                with code.when(~has_kernel), code.when(emit_control(words, slots, frame)):
                    position.set(step.offset(I64, words.word(2)))
                    number.set(number.get() - 1 + words.word(1))
                    pauses = (words.word(1) < 0) & (work.get() > _WORK_BETWEEN_PAUSES)
                    status.set(pauses.select(-number.get(), 0))
            with code.when(has_pool.get()):
                _atomic("xchg", _field(pool, PoolWord.BUSY), 0)
            code.give(status.get())

    @contextlib.contextmanager
    def _logged(self, table: Value, number: Value, work: Variable) -> Iterator[None]:
        code, row = self.code, table.word(TableWord.LOG, PTR)
        clock = code.constant(I32, time.CLOCK_MONOTONIC)
        with code.when(row.differs(None)):
            row.store(number)
            code.call_external(I32, "clock_gettime", clock, row.offset(I64, 1))
        yield
        with code.when(row.differs(None)):
            code.call_external(I32, "clock_gettime", clock, row.offset(I64, 3))
            table.offset(I64, TableWord.LOG).store(row.offset(I64, LOG_WORDS))
            work.set(work.get() + _WORK_BETWEEN_PAUSES // LOGGED_BETWEEN_PAUSES)

    def _run_step(
        self, step: Value, slots: Value, scratch: Value, pool: Value, has_pool: Value
    ) -> Value:
        """Whether a check failed."""
        code, tasks = self.code, step.word(StepWord.TASKS)
        together, failed = has_pool & (tasks > 1), Variable(code.constant(I32, 0))
        with code.when(together):
            failed.set(code.call(I32, "run_together", pool, step, slots))
        scratch.store(code.index(0))
        for task in code.range(0, together.select(0, tasks)):
            failed.set(failed.get() | code.call(I32, "run_task", step, slots, scratch, task))
        return failed.get().differs(0)


def emit_executor(target: Target) -> str:
    emitter = _Emitter(target)
    emitter.run_task()
    emitter.take_tasks()
    emitter.worker()
    emitter.start_pool()
    emitter.run_together()
    emitter.run()
    return str(emitter.code)
