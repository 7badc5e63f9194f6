"""Gives some Clips of a model other bounds."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from onnx import ModelProto, helper, numpy_helper

from tidlcheck.base.files import scratch_folder
from tidlcheck.base.outputs import Output
from tidlcheck.errors import ModelError
from tidlcheck.model.graph import Graph
from tidlcheck.model.onnx import protos
from tidlcheck.model.onnx.editing.saving import save_model
from tidlcheck.model.onnx.editing.tidying import prune
from tidlcheck.model.onnx.editing.weight_store import WeightStore, read_whole

Clips = Mapping[str, tuple[float, float]]  # the least and the greatest value, by the Clip's output
_FIRST_OPSET_WITH_BOUNDS_AS_INPUTS = 11


def with_bounds(source: ModelProto, clips: Clips) -> ModelProto:
    model = protos.copy_of(source)
    nodes = {node.output[0]: node for node in model.graph.node if node.op_type == "Clip"}
    for name, ends in clips.items():
        if name not in nodes:
            raise ModelError(f"ONNX Runtime renames the Clip {name}; run `tidlcheck fix` first")
        node = nodes[name]
        del node.input[1:], node.attribute[:]
        for side, end in zip(("min", "max"), ends, strict=True):
            if protos.opset_of(model) < _FIRST_OPSET_WITH_BOUNDS_AS_INPUTS:
                node.attribute.append(helper.make_attribute(side, float(end)))
                continue
            node.input.append(f"{name}/{side}_of_{ends[1]:g}")
            bound = numpy_helper.from_array(np.array(end, np.float32), node.input[-1])
            model.graph.initializer.append(bound)
    prune(model.graph, ())
    return model


def write_with_bounds(path: Path, graph: Graph, clips: Clips, output: Output) -> None:
    with scratch_folder() as scratch:
        store = WeightStore(scratch)
        model = with_bounds(read_whole(path, graph, store), clips)
        with output.staged() as place:
            save_model(store, model, output, place, external=bool(graph.data_files))
