"""What a model's own metadata says of its use. Ultralytics writes its task, size and class names."""

import ast
import contextlib
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from tidlcheck.base import bounds
from tidlcheck.model.frames.preprocessing import WHITE, Preprocessing
from tidlcheck.model.sniff import format_of

_RESIZES = {
    **dict.fromkeys(("detect", "segment", "pose", "obb"), "letterbox"),
    "classify": "crop",
}
_PACKED_NAMES = ("metadata.json", "temp_meta.txt")  # in a TFLite file, which is a zip archive too
_LONGEST_ENTRY = bounds.MIB


class Metadata(NamedTuple):
    task: str = ""
    size: tuple[int, ...] = ()  # height and width
    names: tuple[str, ...] = ()

    @property
    def preprocessing(self) -> Preprocessing:
        if self.task not in _RESIZES:
            return Preprocessing()
        return Preprocessing(scale=(1 / WHITE,), resize=_RESIZES[self.task])


def metadata_of(path: Path) -> Metadata:
    """An entry that has not the expected form is passed over, since anyone may write these keys."""
    entries = _of_onnx(path) if format_of(path) == "onnx" else _of_tflite(path)
    size, names = (_literal(entries.get(key)) for key in ("imgsz", "names"))
    is_size = (
        isinstance(size, list) and len(size) == 2 and all(type(n) is int and n > 0 for n in size)
    )
    if isinstance(names, Mapping):
        names = [names.get(n, names.get(str(n), n)) for n in range(len(names))]
    return Metadata(
        str(entries.get("task", "")) if is_size else "",
        tuple(size) if is_size else (),
        tuple(map(str, names)) if isinstance(names, list) else (),
    )


def _of_onnx(path: Path) -> Mapping[str, Any]:
    from tidlcheck.model.onnx import stripped

    return {entry.key: entry.value for entry in stripped.parse(path).metadata_props}


def _of_tflite(path: Path) -> Mapping[str, Any]:
    texts = {}
    # zipfile raises RuntimeError for a password, and for a method that it lacks.
    with contextlib.suppress(zipfile.BadZipFile, RuntimeError), zipfile.ZipFile(path) as archive:
        small = (each for each in archive.infolist() if each.file_size <= _LONGEST_ENTRY)
        wanted = (e for e in small if e.filename in _PACKED_NAMES or "label" in e.filename.lower())
        texts = {
            e.filename: archive.read(e).decode("utf-8-sig", "replace") for e in list(wanted)[:4]
        }
    for name in filter(texts.__contains__, _PACKED_NAMES):
        if isinstance(entries := _literal(texts[name]), Mapping):
            return entries
    labels = [text for name, text in texts.items() if name not in _PACKED_NAMES]
    return {"names": labels[0].splitlines()} if len(labels) == 1 else {}


def _literal(value: object) -> Any:
    """What a text stands for, in JSON or as Python prints it."""
    if not isinstance(value, str):
        return value
    for parse in (json.loads, ast.literal_eval) if len(value) <= _LONGEST_ENTRY else ():
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(value)
    return None
