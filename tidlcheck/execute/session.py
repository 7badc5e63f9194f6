"""Runs a model in ONNX Runtime, without its optimisations. This runs in the helper process."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tidlcheck.errors import ModelError
from tidlcheck.load.onnx.runtime import RuntimeRefused, Session


def run(path: Path, trials: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    try:
        session = Session(path)
        return [session.run(dict(feeds)) for feeds in trials]
    except RuntimeRefused as error:
        raise ModelError(str(error)) from error
