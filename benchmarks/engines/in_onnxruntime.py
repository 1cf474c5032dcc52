"""Inference in ONNX Runtime, which applies all of its graph optimisations by default."""

import importlib
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
onnxruntime = importlib.import_module("onnxruntime")


class Engine:
    def __init__(self, name, traced):
        self.providers = ["CPUExecutionProvider"]

    def infer(self, path, inputs):
        session = onnxruntime.InferenceSession(path, providers=self.providers)
        return lambda: session.run(None, inputs)[0]
