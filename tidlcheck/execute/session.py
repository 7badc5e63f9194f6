"""Runs a model in ONNX Runtime, without its optimisations. This runs in the helper process."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import onnxruntime

from tidlcheck.errors import ModelError
from tidlcheck.load.onnx.session import complaint


def run(path: Path, trials: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(
            path, options, providers=["CPUExecutionProvider"], enable_fallback=False
        )
        names = [output.name for output in session.get_outputs()]
        return [dict(zip(names, session.run(names, dict(feeds)), strict=True)) for feeds in trials]
    except Exception as error:  # its exceptions share no base class
        raise ModelError(complaint(error, path)) from error
