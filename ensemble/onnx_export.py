"""A bundle with its members as ONNX models. All else in it, and so every rule of the decision, stays."""

import tempfile
from dataclasses import replace
from pathlib import Path

from tf2onnx.convert import from_tflite

from cropward_robot.bundle import Bundle

_OPSET = 17


def as_onnx(bundle: Bundle) -> Bundle:
    return replace(bundle, models=tuple(map(_converted, bundle.models)), runtime="onnx")


def _converted(model: bytes) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "member.tflite")
        path.write_bytes(model)
        return from_tflite(str(path), opset=_OPSET)[0].SerializeToString()
