"""Tells a model's format from its content."""

import stat
from pathlib import Path

from tidlcheck.base.terms import Format
from tidlcheck.errors import ModelError

_FLATBUFFER_IDENTIFIER = slice(4, 8)
_ONNX_START = b"\x08"  # the tag of ir_version
_LOG_SIGNS = (b"TIDL", b"tidl_tools", b"VX_ZONE", b"Model Compilation", b"subgraphs created")
_FOREIGN = {
    b"version https://git-lfs": "it is a Git LFS pointer, not the model: run `git lfs pull`",
    b"PK\x03\x04": "it is a zip archive, such as a PyTorch or Keras checkpoint: export it to ONNX or TFLite",
    b"\x89HDF": "it is an HDF5 file, such as a Keras checkpoint: export it to ONNX or TFLite",
    b"\x1f\x8b": "it is compressed with gzip: unpack it first",
}


def format_of(path: Path) -> Format:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise ModelError("it is a folder, not a model" if path.is_dir() else "it is not a file")
        with path.open("rb") as file:
            head = file.read(4096)
    except (OSError, ValueError) as error:
        raise ModelError(getattr(error, "strerror", None) or str(error)) from error
    if not head:
        raise ModelError("the file is empty")
    if head[_FLATBUFFER_IDENTIFIER] == b"TFL3":
        return "tflite"
    if head[_FLATBUFFER_IDENTIFIER] == b"ORTM":
        raise ModelError(
            "it is in ONNX Runtime's .ort format: give the .onnx file that it was made from"
        )
    for magic, explanation in _FOREIGN.items():
        if head.startswith(magic):
            raise ModelError(explanation)
    is_text = b"\0" not in head and not head.startswith(_ONNX_START)
    if is_text and (path.suffix.lower() == ".log" or any(sign in head for sign in _LOG_SIGNS)):
        raise ModelError("it looks like a log, not a model: `tidlcheck log` explains those")
    return "onnx"  # it has no mark of its own; the reader refuses what does not parse
