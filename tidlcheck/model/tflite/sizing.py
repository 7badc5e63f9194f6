"""Fixes a TFLite model's sizes, and folds what it computes from sizes and constants alone."""

from collections.abc import Collection, Mapping, Sequence
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidlcheck.base import bounds
from tidlcheck.base.terms import Shape
from tidlcheck.base.words import did_you_mean, dims
from tidlcheck.errors import ModelError, UsageError
from tidlcheck.model.frames.inputs import Input
from tidlcheck.model.graph import Graph, Node
from tidlcheck.model.running import in_helper
from tidlcheck.model.tflite.editing import holding, rebuilt, shaped
from tidlcheck.model.tflite.litert import Interpreter, RuntimeRefused


def inputs_at(graph: Graph, given: Mapping[str, Sequence[int]]) -> list[Input]:
    """All the file's inputs, with the sizes that the user gives for some."""
    for name, shape in given.items():
        if name not in graph.inputs:
            hint = did_you_mean(name, graph.inputs) or f"; it has {', '.join(graph.inputs)}"
            raise UsageError(f"--input-shape: the model has no input {name!r}{hint}")
        if len(shape) != len(old := graph.tensors[name].shape or ()):
            raise UsageError(f"--input-shape: {name} is {dims(old)}, so give {len(old)} sizes")
    tensors = map(graph.tensors.__getitem__, graph.inputs)
    return [Input(t.name, tuple(given.get(t.name, t.shape or ())), t.dtype or "") for t in tensors]


def foldable(graph: Graph) -> list[Node]:
    """The nodes whose results are the same for every input of these sizes."""
    tensors = graph.tensors
    varying = [
        node
        for node in graph.nodes
        if node.op.startswith(("RANDOM", "MULTINOMIAL", "CUSTOM"))
        or any(tensors[n].dtype == "resource" or tensors[n].is_state for n in node.inputs if n)
        or any(tensors[n].dtype == "resource" for n in node.outputs if n)
    ]
    kept = graph.data_nodes | graph.downstream(
        n for n in varying if n.index not in graph.data_nodes
    )
    return [node for node in graph.nodes if node.outputs and node.index not in kept]


def sized(path: Path, graph: Graph, inputs: Sequence[Input]) -> Graph:
    """`graph` is the file as it was read. LiteRT works out the shapes and the constants."""
    if any(prod(each.shape) * 8 > bounds.MAX_FOLDING_BYTES for each in inputs):
        raise ModelError("its inputs are too large to work out its sizes")
    places = {name: index for index, name in enumerate(graph.tensors)}
    folded = set(foldable(graph))
    others = [node for node in graph.in_flow_order if node not in folded]
    read = {*graph.outputs, *(name for node in others for name in node.inputs)}
    wanted = {places[name] for node in folded for name in node.outputs if name in read}
    shapes, values = in_helper(_run_once, path.absolute(), inputs, wanted)
    tensors = dict(graph.tensors)
    for name, tensor in graph.tensors.items():
        if places[name] in values:
            tensors[name] = holding(tensor, values[places[name]])
        elif not tensor.stored and places[name] in shapes:
            tensors[name] = shaped(tensor, shapes[places[name]])
    return rebuilt(graph, others, tensors, {})


def _run_once(
    path: Path, inputs: Sequence[Input], wanted: Collection[int]
) -> tuple[Mapping[int, Shape], Mapping[int, NDArray[Any]]]:
    try:
        interpreter = Interpreter(path, [each.shape for each in inputs], keeps_all=True)
        interpreter.run([np.zeros(each.shape, each.dtype) for each in inputs])
    except RuntimeRefused as error:
        sizes = ", ".join(dims(each.shape) for each in inputs)
        raise ModelError(f"LiteRT cannot run it at {sizes}: {error}") from error
    return interpreter.shapes(), interpreter.values(wanted)
