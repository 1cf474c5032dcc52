"""Inference in OpenVINO, tuned for latency and held to float32."""

import importlib
import sys

sys.modules["openvino_telemetry"] = None  # If it is installed, it would report the import.
openvino = importlib.import_module("openvino")

_SETTINGS = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32"}


class Engine:
    def __init__(self, name, traced):
        self.core = openvino.Core()

    def infer(self, path, inputs):
        request = self.core.compile_model(path, "CPU", _SETTINGS).create_infer_request()
        return lambda: request.infer(inputs, share_inputs=True)[0]
