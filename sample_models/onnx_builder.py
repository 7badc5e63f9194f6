"""Builds small ONNX models with seeded weights."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Net:
    def __init__(self, opset: int = 17, ir_version: int = 8, seed: int = 0) -> None:
        self.graph = onnx.GraphProto(name="sample")
        self.opset, self.ir_version = opset, ir_version
        self.random = np.random.default_rng(seed)
        self._numbers = count()

    def input(self, *shape: int | str | None, name: str = "", dtype: str = "float32") -> str:
        name = name or ("x" if not self.graph.input else f"x{len(self.graph.input)}")
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.graph.input.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def constant(self, values: Any, dtype: str = "float32") -> str:
        name = f"constant{next(self._numbers)}"
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def integers(self, *values: int) -> str:
        return self.constant(values, "int64")

    def weight(self, *shape: int) -> str:
        return self.constant(
            self.random.standard_normal(shape, np.float32) / np.sqrt(np.prod(shape[1:]))
        )

    def many(
        self, op: str, outputs: int, *inputs: str, name: str | None = None, **attributes: Any
    ) -> list[str]:
        name = f"{op.lower()}{len(self.graph.node)}" if name is None else name
        stem = name or f"tensor{next(self._numbers)}"
        results = [f"{stem}_out{index or ''}" for index in range(outputs)]
        self.graph.node.append(helper.make_node(op, inputs, results, name=name, **attributes))
        return results

    def op(self, op: str, *inputs: str, **attributes: Any) -> str:
        return self.many(op, 1, *inputs, **attributes)[0]

    def conv(
        self, x: str, channels: int, filters: int, kernel: int = 3, stride: int = 1, **more: Any
    ) -> str:
        attributes = {
            "kernel_shape": [kernel] * 2,
            "strides": [stride] * 2,
            "pads": [kernel // 2] * 4,
        }
        return self.op(
            "Conv",
            x,
            self.weight(filters, channels, kernel, kernel),
            self.weight(filters),
            **{**attributes, **more},
        )

    def model(self, *outputs: str, store_shapes: bool = True) -> onnx.ModelProto:
        """Without `outputs`, the last node's are the model's."""
        model = helper.make_model(
            self.graph,
            opset_imports=[helper.make_opsetid("", self.opset)],
            ir_version=self.ir_version,
        )
        for domain in sorted({node.domain for node in self.graph.node} - {""}):
            model.opset_import.add(domain=domain, version=1)
        inferred = {i.name: i for i in onnx.shape_inference.infer_shapes(model).graph.value_info}
        for name in outputs or self.graph.node[-1].output:
            unknown = helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)
            model.graph.output.append(inferred.pop(name, unknown))
        model.graph.value_info.extend(inferred.values() if store_shapes else ())
        return model

    def save(self, path: Path, outputs: Sequence[str] = (), *, store_shapes: bool = True) -> Path:
        onnx.save(self.model(*outputs, store_shapes=store_shapes), path)
        return path
