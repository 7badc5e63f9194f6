"""The weights and biases of a stage, as TIDL's layer has them after its merges."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np
from onnx import NodeProto

from tidlcheck.accuracy.rounding import largest
from tidlcheck.accuracy.stages import Array, SimulatedModel, Stage
from tidlcheck.load.onnx import protos


@dataclass(frozen=True, eq=False)
class Weights:
    """`kernel` and `bias` hold the affine steps around the node; `write` takes those out again."""

    kernel: Array
    bias: Array
    channel_axis: int | None  # of the outputs, in the kernel
    kernel_place: tuple[NodeProto, int] | None = None
    bias_place: tuple[NodeProto, int] | None = None
    kernel_factor: Array | float = 1.0
    bias_line: tuple[Array | float, Array | float] = (1.0, 0.0)

    @cached_property
    def by_channel(self) -> Array:
        """The largest size in each filter, shaped for the kernel."""
        others = tuple(a for a in range(self.kernel.ndim) if a != self.channel_axis)
        return np.asarray(np.abs(self.kernel).max(others, keepdims=True))

    @property
    def bias_ratio(self) -> float:
        return largest(self.bias) / largest(self.kernel)

    def write(self, draft: SimulatedModel, kernel: Array, bias: Array) -> None:
        scale, shift = self.bias_line
        for place, values, factor in (
            (self.kernel_place, kernel, self.kernel_factor),
            (self.bias_place, bias - shift, scale),
        ):
            if place:
                node, position = place
                node.input.extend([""] * (position + 1 - len(node.input)))
                node.input[position] = draft.constant(values / np.where(factor == 0, 1, factor))


def weights_of(draft: SimulatedModel, stage: Stage) -> Weights | None:
    """None if the stage has none, as when it multiplies two variables."""
    node = stage.main
    if stage.kind == "affine":
        if stage.bias_node is None:  # a Relu or Clip alone
            return Weights(np.ones(1), np.zeros(1), 0)
        kernel, bias = (draft.values(each.input[1]) for each in (node, stage.bias_node))
        return (
            None
            if kernel is None or bias is None
            else Weights(kernel, bias, 0, (node, 1), (stage.bias_node, 1))
        )
    if stage.op in ("ReduceMean", "ReduceSum"):
        before, after = (
            draft.context.graph.tensors[n[0]].shape or () for n in (stage.inputs, stage.outputs)
        )
        share = prod(after) / max(prod(before), 1) if stage.op == "ReduceMean" else 1
        return Weights(np.full(1, share), np.zeros(1), 0)
    if stage.kind not in ("convolution", "deconvolution", "dense"):
        return None
    position = int(stage.kind != "dense" or draft.values(node.input[0]) is None)
    kernel = draft.values(node.input[position])
    if kernel is None:
        return None
    bias = draft.values(node.input[2]) if len(node.input) > 2 else None
    if stage.kind != "dense":
        return _of_convolution(stage, kernel, bias)
    bias_place = None if bias is None else (node, 2)
    for place, name in enumerate(stage.bias_node.input if stage.bias_node else ()):
        if stage.bias_node and (values := draft.values(name)) is not None:
            bias, bias_place = values, (stage.bias_node, place)
    by_rows = bool(protos.attribute_of(node, "transB")) or not position
    axis = kernel.ndim - 1 - by_rows
    return Weights(
        kernel, np.zeros(1) if bias is None else bias, axis, (node, position), bias_place
    )


def _of_convolution(stage: Stage, kernel: Array, bias: Array | None) -> Weights:
    node, ones = stage.main, [1] * (kernel.ndim - 2)
    groups, is_plain = protos.attribute_of(node, "group", 1), stage.kind == "convolution"
    filters = len(kernel) if is_plain else kernel.shape[1] * groups
    scale, shift = np.broadcast_to(stage.after, (2, filters))
    if is_plain:
        by_input = np.broadcast_to(stage.before[0], groups * kernel.shape[1]).reshape(groups, -1)
        factor = (scale[:, None] * by_input.repeat(filters // groups, 0)).reshape(
            filters, -1, *ones
        )
    else:
        factor = (
            scale.reshape(groups, -1)
            .repeat(len(kernel) // groups, 0)
            .reshape(len(kernel), -1, *ones)
        )
    factor = factor.astype(np.float32)
    merged = (np.zeros(filters) if bias is None else bias) * scale + shift
    return Weights(
        kernel * factor, merged, int(not is_plain), (node, 1), (node, 2), factor, (scale, shift)
    )
