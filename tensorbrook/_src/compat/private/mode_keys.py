"""Stands in for `tensorflow.python.saved_model.model_utils.mode_keys`."""


class KerasModeKeys:
    TRAIN = "train"
    TEST = "test"
    PREDICT = "predict"
