"""Shape inference as TI's scripts run it, and fixing the sizes of inputs."""

import re
from collections.abc import Iterable, Mapping
from math import prod

from onnx import ModelProto, ValueInfoProto, shape_inference
from onnx.checker import ValidationError

from tidlcheck.base.terms import Shape
from tidlcheck.base.words import dims, first_line, listed
from tidlcheck.errors import UsageError
from tidlcheck.model.onnx import protos


class InferenceFailed(Exception):
    """onnx's shape inference gave up on the whole model."""


def infer(model: ModelProto, *, propagate: bool = False, strict: bool = False) -> ModelProto:
    try:
        return shape_inference.infer_shapes(model, strict_mode=strict, data_prop=propagate)
    except (
        shape_inference.InferenceError,
        ValidationError,
        ValueError,
        RuntimeError,
        IndexError,
    ) as error:
        raise InferenceFailed(str(error)) from error


def adds_shapes(before: ModelProto, after: ModelProto) -> bool:
    """Whether inference found a shape, for a tensor between two nodes, that the file lacks."""
    graph = before.graph
    added = _with_shape(after.graph.value_info) - _with_shape(protos.infos_of(graph).values())
    if added:
        added &= {name for node in graph.node for name in node.input[:]}
    made = (name for node in graph.node if node.op_type != "Constant" for name in node.output[:])
    return bool(added) and not added.isdisjoint(made)


def _with_shape(infos: Iterable[ValueInfoProto]) -> set[str]:
    return {info.name for info in infos if info.type.tensor_type.HasField("shape")}


def set_input_shapes(model: ModelProto, shapes: Mapping[str, Shape]) -> None:
    """Give inputs the sizes asked for. The name "" stands for a model's only input."""
    inputs = {info.name: info for info in protos.fed_inputs(model.graph)}
    outdated = False
    was_sound = bool(shapes) and not _misfit(model)
    for name, shape in shapes.items():
        info = next(iter(inputs.values())) if not name and len(inputs) == 1 else inputs.get(name)
        if info is None:
            raise UsageError(f"--input-shape must name an input: this model has {listed(inputs)}")
        old = protos.shape_of(info)
        if old is not None and len(old) != len(shape):
            raise UsageError(
                f"--input-shape gives {len(shape)} dimensions, but {info.name} has {len(old)}"
            )
        outdated |= any(was not in (0, now) for was, now in zip(old or (), shape, strict=False))
        sizes = info.type.tensor_type.shape.dim
        del sizes[:]
        for size in shape:
            sizes.add(dim_value=size)
    if outdated:  # inference fills in symbolic sizes, but never overrules a number
        del model.graph.value_info[:]
        for output in model.graph.output:
            for dim in output.type.tensor_type.shape.dim:
                dim.Clear()
    if was_sound and (misfit := _misfit(model)):
        raise UsageError(f"the model cannot run at the size of --input-shape: {misfit}")


def _misfit(model: ModelProto) -> str | None:
    """The first place where the sizes of tensors do not fit together."""
    try:
        graph = infer(model, propagate=True, strict=True).graph
    except InferenceFailed as error:
        found = re.search(r"\(op_type:(\w+)(?:, node name: (.*?))?\): \[\w+\] (.*)", str(error))
        return f"{found[2] or 'a node'} ({found[1]}): {found[3]}" if found else first_line(error)
    shapes = {name: protos.shape_of(info) for name, info in protos.infos_of(graph).items()}
    for node in (node for node in graph.node if node.op_type == "Reshape"):
        before, after = (shapes.get(names[0]) or (0,) for names in (node.input, node.output))
        if min(*before, *after) > 0 and prod(before) != prod(after):
            return f"{node.name or node.output[0]} reshapes {dims(before)} to {dims(after)}"
    return None
