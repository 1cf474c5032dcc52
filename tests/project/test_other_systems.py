"""What only Linux has is guarded. This takes it away from Python; no other system is run."""

import subprocess
import sys

import pytest

NOT_ON_MACOS = """
    os.sched_getaffinity os.sched_setaffinity os.posix_fadvise os.fdatasync os.O_TMPFILE
    os.posix_fallocate os.memfd_create fcntl.F_SETLEASE fcntl.F_SETSIG mmap.MAP_POPULATE
"""
NOT_ON_WINDOWS = """
    os.fork os.register_at_fork os.geteuid os.getuid os.sysconf os.sched_yield os.pread os.preadv
    os.pwrite mmap.MAP_PRIVATE mmap.MAP_SHARED mmap.PROT_READ
    mmap.MADV_DONTNEED signal.SIGURG signal.SIGKILL signal.pthread_sigmask fcntl resource
"""
ABSENT = {"darwin": NOT_ON_MACOS, "win32": NOT_ON_MACOS + NOT_ON_WINDOWS}
PROGRAM = """
import asyncio, importlib, pkgutil, sys, sysconfig, tempfile, uuid
import fsspec, llvmlite.binding, numpy.random, tqdm  # These need to see the real system.

sysconfig.get_config_vars()
sys.platform = sys.argv[1]
for name in sys.argv[2:]:
    module, _, attribute = name.partition(".")
    if attribute:
        vars(importlib.import_module(module)).pop(attribute, None)
    else:
        sys.modules[module] = None

import tensorbrook as tf

for module in pkgutil.walk_packages(tf._src.__path__, "tensorbrook._src."):
    if ".keras" not in module.name:
        try:
            importlib.import_module(module.name)
        except ModuleNotFoundError as error:
            assert error.name not in sys.argv, module.name

model = tf.Module()
model.w = tf.Variable(tf.ones([1500, 1500]))  # Large enough to stay in its file, on Linux.
model.f = tf.function(lambda x: x @ model.w, jit_compile=True)
x = next(iter(tf.data.Dataset.from_tensors(tf.ones([1, 1500])).prefetch(1)))
assert model.f(x)[0, 0] == 1500
tf.saved_model.save(model, "export")
assert tf.saved_model.load("export").f(x)[0, 0] == 1500
print("native:" in str(model.f.explain(x)))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="on another system, every test tries this")
@pytest.mark.parametrize(("platform", "is_compiled"), [("darwin", True), ("win32", False)])
def test_every_module_loads_and_a_model_runs(platform, is_compiled, tmp_path):
    command = [sys.executable, "-c", PROGRAM, platform, *ABSENT[platform].split()]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert process.stdout == f"{is_compiled}\n", process.stderr
