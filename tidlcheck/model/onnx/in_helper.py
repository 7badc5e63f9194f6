"""What a plain check asks of the helper process. Only that imports onnx, which is slow to load."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tidlcheck.model.graph import Graph
    from tidlcheck.model.onnx.request import Request
    from tidlcheck.model.onnx.stripped import StrippedModel


def import_libraries() -> None:
    from tidlcheck.model.onnx.reading import ort_basic, reader  # noqa: F401


def read(source: "Path | StrippedModel", request: "Request", scratch: Path) -> "Graph":
    from tidlcheck.model.onnx.reading import reader

    return reader.read(source, request, scratch)


def operator_names() -> list[str]:
    from onnx import defs

    return [schema.name for schema in defs.get_all_schemas()]
