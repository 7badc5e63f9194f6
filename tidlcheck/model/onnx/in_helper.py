"""What a plain check asks of the helper process. Only that imports onnx, which is slow to load."""

import contextlib
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from tidlcheck.base import isolated
from tidlcheck.errors import TidlcheckError
from tidlcheck.model.sniff import format_of

if TYPE_CHECKING:
    from tidlcheck.model.graph import Graph
    from tidlcheck.model.onnx.request import Request
    from tidlcheck.model.onnx.stripped import StrippedModel


def start_for(files: Iterable[Path]) -> None:
    """Has the helper load its libraries now, if any of the files will need them."""
    for file in files:
        with contextlib.suppress(TidlcheckError):  # the check will say so
            if format_of(file) == "onnx":
                isolated.start(_import_libraries)
                return


def _import_libraries() -> None:
    from tidlcheck.model.onnx.reading import ort_basic, reader  # noqa: F401


def read(source: "Path | StrippedModel", request: "Request", scratch: Path) -> "Graph":
    from tidlcheck.model.onnx.reading import reader

    return reader.read(source, request, scratch)


def operator_names() -> list[str]:
    from onnx import defs

    return [schema.name for schema in defs.get_all_schemas()]
