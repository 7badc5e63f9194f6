"""How TI's runtime for each format is addressed."""

from collections.abc import Mapping
from typing import NamedTuple

from tidlcheck.base.terms import Format


class Runtime(NamedTuple):
    session_name: str  # in the param.yaml of TI's on-board apps
    type_name: str  # how that file spells an element type
    float_name: str
    has_ort_levels: bool  # --ort-opt applies
    denies_by_code: bool  # its deny lists take builtin codes, and not the operators' names
    detector_options: Mapping[str, str]  # needed besides the meta-architecture file and its type


RUNTIMES: Mapping[Format, Runtime] = {
    "onnx": Runtime("onnxrt", "tensor({})", "float", True, False, {}),
    "tflite": Runtime("tflitert", "{}", "float32", False, True, {"model_type": "OD"}),
}
