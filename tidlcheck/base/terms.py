"""The few types that every package speaks of."""

from collections.abc import Mapping
from typing import Literal

Format = Literal["onnx", "tflite"]
FORMATS: Mapping[Format, str] = {"onnx": "ONNX", "tflite": "TFLite"}
Shape = tuple[int, ...]  # 0 stands for a symbolic or missing size, as it does in TIDL
Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")  # the most serious first

DEFAULT_EPSILON = 1e-5  # of all of ONNX's normalisations
