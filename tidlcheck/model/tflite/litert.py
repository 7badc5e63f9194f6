"""Runs a TFLite model in LiteRT. That is only done in the helper process, and never for a check."""

import importlib.util
import warnings
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from tidlcheck.base.terms import Shape
from tidlcheck.base.words import first_line
from tidlcheck.errors import UsageError


class RuntimeRefused(Exception):
    """LiteRT cannot load or run the model."""


def require_litert(command: str) -> None:
    if importlib.util.find_spec("ai_edge_litert") is None:
        raise UsageError(
            f"{command} needs the package ai-edge-litert for a TFLite model; "
            "it exists for Linux, Windows and Macs with Apple's processors"
        )


class Interpreter:
    """Inputs and outputs go by position, since a file's names need not be unique."""

    def __init__(self, path: Path, shapes: Sequence[Shape], *, keeps_all: bool = False) -> None:
        from ai_edge_litert import interpreter

        kernels = interpreter.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # that keeping all tensors takes memory
                self._runtime = interpreter.Interpreter(
                    model_content=path.read_bytes(),
                    experimental_op_resolver_type=kernels,
                    experimental_preserve_all_tensors=keeps_all,
                )
            for each, shape in zip(self._runtime.get_input_details(), shapes, strict=True):
                if tuple(each["shape"]) != shape:
                    self._runtime.resize_tensor_input(each["index"], shape)
            self._runtime.allocate_tensors()
        except (RuntimeError, ValueError) as error:
            raise RuntimeRefused(first_line(error)) from error

    def run(self, values: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        runtime = self._runtime
        try:
            for each, given in zip(runtime.get_input_details(), values, strict=True):
                runtime.set_tensor(each["index"], given.reshape(each["shape"]))
            runtime.invoke()
            return [runtime.get_tensor(each["index"]) for each in runtime.get_output_details()]
        except (RuntimeError, ValueError) as error:
            raise RuntimeRefused(first_line(error)) from error

    def shapes(self) -> Mapping[int, Shape]:
        """Of each tensor, by its index in the file."""
        details = self._runtime.get_tensor_details()
        return {each["index"]: tuple(each["shape"].tolist()) for each in details}

    def values(self, indices: Collection[int]) -> Mapping[int, NDArray[Any]]:
        return {index: self._runtime.get_tensor(index) for index in indices}
