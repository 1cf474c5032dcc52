"""Times training steps on the first NVIDIA GPU, against PyTorch and JAX.

Every engine works in full float32, and reads each step's loss, so that all wait for the GPU alike.
"""

import sys

from benchmarks import arguments, processes, report, worker
from benchmarks.workloads import SUBJECT, WORKLOADS

_BARS = {"mlp-small": 1.2, "mlp-large": 1.2, "transformer": 1.0}
_ENGINES = (SUBJECT, "jax", "torch")
_ENVIRONMENT = {
    "TENSORBROOK_CUDA": "1",
    "JAX_PLATFORMS": "cuda",
    "JAX_DEFAULT_MATMUL_PRECISION": "highest",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # The engines share the GPU.
}


def _prepare(engine, warm_up, workload, sizes):
    module = worker.engine_module(engine)
    if engine == "torch":
        module.torch.set_default_device("cuda")
    elif engine == SUBJECT and not module.tf.config.list_physical_devices("GPU"):
        sys.exit("No GPU was found; `TENSORBROOK_CUDA=1 tensorbrook info` says why.")
    queue_step = worker.build_step(WORKLOADS[workload], engine, sizes)
    return worker.warmed_up(lambda: float(queue_step()), warm_up)


def main(argv=None):
    parser = arguments.new_parser("gpu", __doc__, rounds=9)
    arguments.add_timing(parser, warm_up=1)
    options = arguments.parse_with_workloads(parser, argv, list(_BARS), list(_BARS))
    outcomes = []
    with processes.workers(_ENGINES, __name__, **_ENVIRONMENT) as workers:
        for name, sizes in options.sizes.items():
            for each in workers:
                each.prepare(workload=name, sizes=sizes, warm_up=options.warm_up)
            measurers = {key: each.measure for key, each in zip(_ENGINES, workers, strict=True)}
            rounds = processes.take_turns(measurers, options.rounds, options.duration)
            workload = WORKLOADS[name]._replace(speedup=_BARS[name], memory=None)
            outcomes.append(report.Outcome(workload, sizes, rounds))
    print(report.summary(outcomes))
    if disagreements := [line for outcome in outcomes for line in outcome.disagreements()]:
        sys.exit("\n".join(disagreements))


if __name__ == "__main__":
    worker.serve(sys.argv[1], _prepare)
