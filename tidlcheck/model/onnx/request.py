"""What the ONNX reader needs to know of the target."""

from collections.abc import Mapping
from dataclasses import dataclass

from tidlcheck.base.terms import Shape


@dataclass(frozen=True)
class Request:
    optimise: bool
    copy_shared_dq: bool
    opset_without_kernels: int
    has_newer_rewrites: bool
    input_shapes: Mapping[str, Shape]
