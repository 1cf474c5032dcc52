"""Samples: calls that are declared once and then checked in every way that they can run.

Each file in `tests/samples/` has a list of them:

    SAMPLES = [
        sample("raw_ops.AddV2", x=normal(2, 3), y=normal(3)),  # A path under tf, and arguments.
        sample(lambda tf, x, i: x[i, ::-1], normal(3, 4), integers(low=0, high=3)),
        sample(lambda tf, v, x: v.assign_add(x), variable(normal(3)), normal(3)),
        sample("math.exp", uniform(5, low=-1, high=1)).options(rtol=1e-4),
        rejects("gather", normal(3), np.array([7])),
    ]

NumPy arrays and scalars, also inside lists, tuples and dicts, become tensors, and arguments of the
function when traced. Python values stay as they are. `variable(array)` becomes a new `tf.Variable`
for each run (its handle, for a "raw_ops." path), and its final value counts as a result. Results
may be nested, sparse or ragged. `pytest tests/test_conformance.py -k FILE_STEM` runs one file.

A sample is checked

- eagerly against TensorFlow: structure, dtypes, shapes, values, and the gradients of floating-point
  arguments under a fixed random cotangent;
- op by op: each result against the op's declared dtype and its shape rule; its kernel on read-only,
  strided inputs; and its `expand` and `update` against its kernel;
- by finite differences in float64, to second order, except at kinks and infinities;
- traced, with its gradients, for static shapes, unknown dimensions and unknown rank. Tracing may
  fail only where TensorFlow's does, or with a ValueError for unknown rank. Inferred shapes must
  fit the real ones, and be as precise as TensorFlow's in the static extents and in the rank;
- compiled, with its gradients.

A `rejects` sample must raise TensorFlow's exception class, and must raise in every tier.

`.options(...)` takes

- `rtol`, `atol`: in place of the tolerances of each dtype;
- `gradient=False`: no gradient is taken;
- `finite_differences=False`, or `1` for first order only: where the gradient is by design not the
  derivative, or the function is too ill-conditioned;
- `expected=value, why="..."`: where TensorFlow is wrong or cannot run the sample. It is then not
  run at all. For `rejects`, the value is the exception class or its name;
- `traced=False`: for what only makes sense eagerly. It also leaves out the compiled tier;
- `unknown_shapes=False`: traces with static shapes only;
- `precise_shapes=False`: inferred shapes may say less than TensorFlow's;
- `compiled=False`: leaves out the compiled tier;
- `autograph=True`: traces with AutoGraph.
"""

from tests.conformance.declaring import (
    Sample,
    integers,
    normal,
    rejects,
    sample,
    uniform,
    variable,
)

__all__ = ["Sample", "integers", "normal", "rejects", "sample", "uniform", "variable"]
