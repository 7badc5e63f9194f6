"""Builds small TFLite models with the schema's own classes, so without TensorFlow."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
import tflite

_DEPRECATED_CODES_END = 127


class Lite:
    def __init__(self) -> None:
        self._builder = flatbuffers.Builder()
        self._buffers = [self._table("Buffer")]
        self._tensors: list[int] = []
        self._operators: list[int] = []
        self._codes: list[int] = []
        self._inputs: list[int] = []
        self.shapes: list[tuple[int, ...]] = []
        self.random = np.random.default_rng(0)

    def tensor(
        self,
        shape: Sequence[int],
        dtype: str = "float32",
        name: str | None = None,
        buffer: int = 0,
        signature: Sequence[int] = (),
        quantisation: tuple[Any, Any] | None = None,
    ) -> int:
        name = f"tensor{len(self._tensors)}" if name is None else name
        fields = {
            "Name": self._builder.CreateString(name),
            "Shape": self._integers(shape),
            "Buffer": buffer,
        }
        if signature:
            fields["ShapeSignature"] = self._integers(signature)
        if quantisation:
            fields["Quantization"] = self._table(
                "QuantizationParameters",
                Scale=self._builder.CreateNumpyVector(
                    np.array(quantisation[0], np.float32, ndmin=1)
                ),
                ZeroPoint=self._builder.CreateNumpyVector(
                    np.array(quantisation[1], np.int64, ndmin=1)
                ),
            )
        self._tensors.append(
            self._table("Tensor", Type=getattr(tflite.TensorType, dtype.upper()), **fields)
        )
        self.shapes.append(tuple(shape))
        return len(self._tensors) - 1

    def input(self, *shape: int, **more: Any) -> int:
        self._inputs.append(self.tensor(shape, **more))
        return self._inputs[-1]

    def constant(self, values: Any, dtype: str = "float32", **more: Any) -> int:
        array = np.asarray(values, dtype)
        self._buffers.append(
            self._table("Buffer", Data=self._builder.CreateByteVector(array.tobytes()))
        )
        return self.tensor(array.shape, dtype, buffer=len(self._buffers) - 1, **more)

    def op(
        self,
        op: str,
        inputs: Sequence[int],
        shape: Sequence[int],
        options: str = "",
        *,
        name: str | None = None,
        version: int = 1,
        custom: str = "",
        code: int | None = None,
        results: int = 1,
        dtype: str = "float32",
        quantisation: tuple[float, int] | None = None,
        **values: Any,
    ) -> int:
        """`options` names the schema's table, such as Conv2DOptions, and `values` are its fields.

        It gives the last of its results.
        """
        code = getattr(tflite.BuiltinOperator, op) if code is None else code
        entry = {
            "BuiltinCode": code,
            "DeprecatedBuiltinCode": min(code, _DEPRECATED_CODES_END),
            "Version": version,
        }
        if custom:
            entry["CustomCode"] = self._builder.CreateString(custom)
        self._codes.append(self._table("OperatorCode", **entry))
        outputs = [
            self.tensor(shape, dtype, name, quantisation=quantisation) for _ in range(results)
        ]
        fields = {
            "OpcodeIndex": len(self._codes) - 1,
            "Inputs": self._integers(inputs),
            "Outputs": self._integers(outputs),
        }
        if options:
            fields["BuiltinOptionsType"] = getattr(tflite.BuiltinOptions, options)
            vectors = {k: self._integers(v) for k, v in values.items() if isinstance(v, list)}
            fields["BuiltinOptions"] = self._table(options, **{**values, **vectors})
        self._operators.append(self._table("Operator", **fields))
        return outputs[-1]

    def conv(
        self, x: int, filters: int, kernel: int = 3, stride: int = 1, name: str | None = None
    ) -> int:
        batch, height, width, channels = self.shapes[x]
        weight = self.constant(self.random.normal(0, 0.1, (filters, kernel, kernel, channels)))
        shape = (batch, -(-height // stride), -(-width // stride), filters)
        relu = tflite.ActivationFunctionType.RELU
        inputs = [x, weight, self.constant(np.zeros(filters))]
        return self.op(
            "CONV_2D",
            inputs,
            shape,
            "Conv2DOptions",
            name=name,
            StrideH=stride,
            StrideW=stride,
            FusedActivationFunction=relu,
        )

    def save(self, path: Path, outputs: Sequence[int] = ()) -> Path:
        graph = self._table(
            "SubGraph",
            Tensors=self._tables(self._tensors),
            Operators=self._tables(self._operators),
            Inputs=self._integers(self._inputs),
            Outputs=self._integers(outputs or [len(self._tensors) - 1]),
        )
        parts = {"Subgraphs": [graph], "OperatorCodes": self._codes, "Buffers": self._buffers}
        model = self._table(
            "Model", Version=3, **{name: self._tables(part) for name, part in parts.items()}
        )
        self._builder.Finish(model, file_identifier=b"TFL3")
        path.write_bytes(self._builder.Output())
        return path

    def _table(self, kind: str, **fields: Any) -> int:
        def call(step: str) -> Callable[..., int]:
            return getattr(tflite, kind + step)

        call("Start")(self._builder)
        for name, value in fields.items():
            call(f"Add{name}")(self._builder, value)
        return call("End")(self._builder)

    def _integers(self, values: Sequence[int]) -> int:
        return self._builder.CreateNumpyVector(np.asarray(values, np.int32))

    def _tables(self, offsets: Sequence[int]) -> int:
        self._builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self._builder.PrependUOffsetTRelative(offset)
        return self._builder.EndVector()
