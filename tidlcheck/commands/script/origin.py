"""What the folder must know of the user's model, beside the file that is compiled."""

from collections.abc import Mapping, Sequence
from math import prod
from pathlib import Path
from typing import NamedTuple

from tidlcheck.base.terms import Shape
from tidlcheck.estimate.quantisation.tasks import boxes_task
from tidlcheck.findings.analysis import Analysis
from tidlcheck.model.frames.inputs import Input, InputScale, inputs_of
from tidlcheck.model.graph import Graph, Tensor
from tidlcheck.model.metadata import metadata_of
from tidlcheck.portable.boxes import Decoding

# By the number of outputs of TIDL's detection layer, and in its order.
_LAYER_SHAPES: Mapping[int, Sequence[Shape]] = {
    1: [(-1, 6)],
    2: [(-1, 5), (-1,)],
    3: [(-1, 4), (-1,), (-1,)],
}


class Origin(NamedTuple):
    inputs: Sequence[Input]
    outputs: Sequence[Input]  # a size that depends on the data is 0
    decoding: Decoding | None  # if it is a detector
    class_names: Sequence[str]


def origin_of(path: Path, graph: Graph, tail: Analysis | None = None) -> Origin:
    last = tail.graph if tail else graph
    outputs = [_end(last.tensors[name]) for name in last.outputs]
    task = boxes_task(graph, (Path(tail.path), last) if tail else None)
    decoding = task and task.decoding
    count = decoding.class_count if decoding else _class_count(last)
    names = metadata_of(path).names or [f"class {number}" for number in range(count)]
    return Origin(inputs_of(graph), outputs, decoding, names)


def _end(tensor: Tensor) -> Input:
    dtype = tensor.dtype or "float32"
    steps = (
        InputScale(tensor.scale or 1, tensor.zero_point, dtype)
        if tensor.has_scaled_integers
        else None
    )
    return Input(tensor.file_name or tensor.name, tensor.shape or (), dtype, steps)


def _class_count(graph: Graph) -> int:
    """Of a model whose one output is a vector of scores, or the classes that an ArgMax chose."""
    if len(graph.outputs) != 1:
        return 0
    name = graph.outputs[0]
    shape = graph.tensors[name].shape or ()
    if graph.tensors[name].holds_reals:
        return max(shape) if shape and max(shape) == prod(shape) > 1 else 0
    while (node := graph.producers.get(name)) and node.inputs:
        name = node.inputs[0]
        if graph.tensors[name].holds_reals:
            return prod(graph.tensors[name].shape or (0,)) // max(prod(shape), 1)
    return 0


def layer_places(analysis: Analysis) -> tuple[int, ...]:
    """With a prototxt, where the outputs of TIDL's detection layer are among the model's."""
    graph, file = analysis.graph, analysis.partition.context.detector.file
    if file is None or not analysis.partition.context.detector.heads:
        return ()
    listed = next(iter(file.outputs), ())
    is_named = sorted(listed) == sorted(graph.outputs)
    return tuple(map(graph.outputs.index, listed if is_named else graph.outputs))


def output_shapes(analysis: Analysis) -> list[Shape]:
    """Of the compiled model on the C7x. A size that is not known is -1."""
    graph, places = analysis.graph, layer_places(analysis)
    if shapes := _LAYER_SHAPES.get(len(places)):
        return [shapes[places.index(place)] for place in range(len(places))]
    known = (() if places else graph.tensors[name].shape or () for name in graph.outputs)
    return [tuple(size or -1 for size in shape) for shape in known]
