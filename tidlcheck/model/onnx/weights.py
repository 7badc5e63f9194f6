"""Where a model's large tensors live, and how to read one when it is needed."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tidlcheck.base import bounds
from tidlcheck.errors import ModelError

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from onnx import TensorProto


@dataclass(frozen=True)
class Weight:
    """A stretch of a file. It crosses to the main process, which imports onnx only to read it."""

    path: Path
    offset: int
    length: int
    header: bytes | None  # the tensor without its data; None if the stretch is a whole tensor

    def tensor(self) -> "TensorProto":
        from google.protobuf.message import DecodeError
        from onnx import TensorProto

        with self.path.open("rb") as file:
            file.seek(self.offset)
            data = file.read(self.length)
        try:
            tensor = TensorProto.FromString(data if self.header is None else self.header)
        except DecodeError as error:
            raise ModelError("one of its weights is damaged") from error
        if self.header is not None:
            tensor.raw_data = data
        return tensor

    def __call__(self) -> "NDArray[Any] | None":
        from tidlcheck.model.onnx.protos import values_of

        return values_of(self.tensor()) if self.length <= bounds.MAX_CONSTANT_BYTES else None
