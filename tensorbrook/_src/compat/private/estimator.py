"""`tensorflow.estimator`, which TensorFlow dropped in 2.16.

Packages of that time import it even if they only load what an Estimator exported. Its constants
are here; for its classes they get stand-ins.
"""


class ModeKeys:
    TRAIN = "train"
    EVAL = "eval"
    PREDICT = "infer"
