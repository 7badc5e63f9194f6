"""A model that the caller holds in memory, as a file for as long as it is worked on."""

import contextlib
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tidlcheck.base.files import scratch_folder
from tidlcheck.base.words import first_line
from tidlcheck.errors import ModelError, TidlcheckError, UsageError
from tidlcheck.model.sniff import format_of

if TYPE_CHECKING:
    from onnx import ModelProto

IN_MEMORY = "<memory>"


@contextlib.contextmanager
def as_file(model: object) -> Iterator[tuple[Path, str]]:
    """The file, and what reports call it."""
    if isinstance(model, str | os.PathLike):
        path = Path(os.fsdecode(model))
        yield path, str(path)
        return
    data = _serialized(model)
    with contextlib.ExitStack() as stack:
        try:
            path = stack.enter_context(scratch_folder()) / "model.onnx"
            path.write_bytes(data)
        except OSError as error:
            raise ModelError(f"{IN_MEMORY}: it could not be worked on: {error}") from error
        del data
        try:
            yield path, IN_MEMORY
        except TidlcheckError as error:
            raise type(error)(str(error).replace(str(path), IN_MEMORY)) from error


def from_file(path: Path) -> "ModelProto | bytes":
    """The model as the callers of each format hold it."""
    if format_of(path) == "tflite":
        return path.read_bytes()
    import onnx

    return onnx.load(path)


def _serialized(model: Any) -> bytes | bytearray | memoryview:
    if isinstance(model, bytes | bytearray | memoryview):
        return model
    if isinstance(model, io.BytesIO):
        return model.getvalue()
    from google.protobuf.message import EncodeError
    from onnx import ModelProto

    proto = getattr(model, "model_proto", model)  # PyTorch's ONNXProgram has it
    if not isinstance(proto, ModelProto):
        raise UsageError(
            "a model is a file's path, bytes, an onnx.ModelProto or what torch.onnx.export "
            f"returns, not a {type(model).__name__}{_hint(model)}"
        )
    try:
        return bytes(proto.SerializeToString())
    except (EncodeError, ValueError) as error:
        advice = "save it with external data, and give its path"
        raise ModelError(f"{IN_MEMORY}: {first_line(error)}; {advice}") from error


def _hint(model: object) -> str:
    if model is None:
        return "; with dynamo=False the export returns nothing, so export into an io.BytesIO"
    return "; export it first" if hasattr(model, "state_dict") else ""
