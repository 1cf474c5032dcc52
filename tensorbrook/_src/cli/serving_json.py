"""Requests and responses in the JSON of TensorFlow Serving's predict API."""

from __future__ import annotations

import base64
import contextlib
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tensorbrook._src.core.facts import Array

UNNAMED = ""


class Request(NamedTuple):
    values: dict[str, Any]
    has_instances: bool
    signature: str | None


def _binary(item: dict[str, Any]) -> Any:
    return base64.b64decode(item["b64"], validate=True) if list(item) == ["b64"] else item


def _columns(instances: Any, name: str) -> dict[str, Any]:
    if not isinstance(instances, list) or not instances:
        raise ValueError(f'"instances" in {name} must be a list with at least one instance')
    if not isinstance(instances[0], dict):
        return {UNNAMED: instances}
    for index, instance in enumerate(instances):
        if not isinstance(instance, dict) or instance.keys() != instances[0].keys():
            expected = ", ".join(instances[0])
            raise ValueError(
                f"instance {index} in {name} must have the keys of the first: {expected}"
            )
    return {key: [instance[key] for instance in instances] for key in instances[0]}


def read_request(data: bytes, name: str) -> Request:
    try:
        body = json.loads(data, object_hook=_binary)
    except (ValueError, TypeError, RecursionError) as error:
        raise ValueError(f"{name} is not a valid JSON request: {error}") from None
    if not isinstance(body, dict) or ("instances" in body) == ("inputs" in body):
        raise ValueError(f'{name} must be either {{"instances": [...]}} or {{"inputs": ...}}')
    signature = body.get("signature_name")
    if "instances" in body:
        return Request(_columns(body["instances"], name), True, signature)
    inputs = body["inputs"]
    return Request(inputs if isinstance(inputs, dict) else {UNNAMED: inputs}, False, signature)


def _lists(name: str, array: Array) -> Any:
    def string(item: bytes) -> Any:
        if not name.endswith("_bytes"):
            with contextlib.suppress(UnicodeDecodeError):
                return item.decode()
        return {"b64": base64.b64encode(item).decode()}

    if array.dtype == object:
        return np.vectorize(string, otypes=[object])(array).tolist()
    if array.dtype.kind == "c":
        raise ValueError(f"output {name!r} is complex, which JSON cannot hold; write a .npz file")
    # Through text, a float32 keeps the few digits that identify it.
    return (array.astype(str).astype(float) if array.dtype == np.float32 else array).tolist()


def write_response(outputs: Mapping[str, Array], instance_count: int | None) -> str:
    """One prediction per instance if the request had those, and if the outputs have such rows."""
    values = {name: _lists(name, array) for name, array in outputs.items()}
    only = next(iter(values.values())) if len(values) == 1 else None
    if any(array.shape[:1] != (instance_count,) for array in outputs.values()):
        return json.dumps({"outputs": values if only is None else only})
    rows = [dict(zip(values, row, strict=True)) for row in zip(*values.values(), strict=True)]
    return json.dumps({"predictions": rows if only is None else only})
