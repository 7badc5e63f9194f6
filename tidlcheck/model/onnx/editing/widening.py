"""Turns a float16 model into a float32 one."""

import numpy as np
from onnx import ModelProto, TensorProto, numpy_helper

from tidlcheck.model.onnx import protos
from tidlcheck.model.onnx.editing.weight_store import WeightStore


def widened(source: ModelProto, store: WeightStore) -> ModelProto:
    """The model in float32. The weights keep their values; results are rounded less."""
    model = protos.copy_of(source)
    for tensor in protos.all_tensors(model):
        if tensor.data_type == TensorProto.FLOAT16:
            values = store.values(tensor).astype(np.float32)
            tensor.CopyFrom(store.add(numpy_helper.from_array(values, tensor.name)))
    for graph in protos.all_graphs(model.graph):
        for info in (*graph.input, *graph.output, *graph.value_info):
            if info.type.tensor_type.elem_type == TensorProto.FLOAT16:
                info.type.tensor_type.elem_type = TensorProto.FLOAT
        for attribute in (attribute for node in graph.node for attribute in node.attribute):
            if attribute.name in ("to", "dtype") and attribute.i == TensorProto.FLOAT16:
                attribute.i = TensorProto.FLOAT
    return model
