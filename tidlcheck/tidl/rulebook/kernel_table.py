"""The kernels and strides that a target takes, found by judging a trial node for each."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from tidlcheck.base.terms import Format, Shape
from tidlcheck.model.graph import Graph, Node, Tensor
from tidlcheck.targets.target import Target
from tidlcheck.tidl.nodes.context import Context
from tidlcheck.tidl.nodes.views import NodeView
from tidlcheck.tidl.rulebook.judge import judge

Kernel = tuple[int, int]
STRIDES = (1, 2, 3, 4)
LARGEST_SIDE = 11
KERNELS: Sequence[Kernel] = (
    *((side, side) for side in range(1, LARGEST_SIDE + 1)),
    *(kernel for side in (3, 5, 7, 9) for kernel in ((1, side), (side, 1))),
)
PATCHES = range(3, 33)
_CHANNELS = 16
_OUTPUT_SIDE = 32


class Trial(NamedTuple):
    op: str
    format: Format
    depthwise: bool = False
    dilation: int = 1


class Allowed(NamedTuple):
    kind: str  # of convolution; empty for a pool
    strides: Sequence[int]
    kernels: Sequence[Kernel]
    uncertain: bool


_TRIALS = {
    "Conv": {
        "ordinary or grouped": Trial("Conv", "onnx"),
        "depthwise": Trial("Conv", "onnx", depthwise=True),
        "dilated": Trial("Conv", "onnx", dilation=2),
    },
    "CONV_2D": {
        "ordinary": Trial("CONV_2D", "tflite"),
        "dilated": Trial("CONV_2D", "tflite", dilation=2),
    },
    "DEPTHWISE_CONV_2D": {"": Trial("DEPTHWISE_CONV_2D", "tflite", depthwise=True)},
    **{op: {"": Trial(op, "onnx")} for op in ("MaxPool", "AveragePool")},
    **{op: {"": Trial(op, "tflite")} for op in ("MAX_POOL_2D", "AVERAGE_POOL_2D")},
}


def kernel_table(op: str, target: Target) -> list[Allowed]:
    """The kernels that each stride allows; empty for an operator without a kernel."""
    table: list[Allowed] = []
    for kind, trial in _TRIALS.get(op, {}).items():
        strides: dict[tuple[tuple[Kernel, ...], bool], list[int]] = {}
        for stride in STRIDES:
            tried = (k for k in KERNELS if trial.dilation == 1 or k != (1, 1))
            verdicts = {kernel: judge(_view(trial, kernel, stride, target)) for kernel in tried}
            for uncertain in (False, True):
                taken = (k for k, v in verdicts.items() if v.accepted and v.uncertain == uncertain)
                strides.setdefault((tuple(taken), uncertain), []).append(stride)
        table += [Allowed(kind, each, *found) for found, each in strides.items() if found[0]]
    return table


def patch_sides(op: str, target: Target) -> list[int]:
    """The allowed sides of unpadded convolutions whose kernel equals their stride."""
    trial = next(iter(_TRIALS.get(op, {}).values()), None)
    if trial is None or "POOL" in op.upper():
        return []
    views = ((side, _view(trial, (side, side), side, target)) for side in PATCHES)
    return [side for side, view in views if judge(view).accepted]


def _view(trial: Trial, kernel: Kernel, stride: int, target: Target) -> NodeView:
    is_patch = kernel == (stride, stride)
    pads = [0 if is_patch else trial.dilation * (side - 1) // 2 for side in kernel]
    side = _OUTPUT_SIDE * stride
    depth = 1 if trial.depthwise else _CHANNELS
    attributes: dict[str, Any]
    if trial.format == "onnx":
        x = (1, _CHANNELS, side, side)
        weight = (_CHANNELS, depth, *kernel)
        y = (1, _CHANNELS, _OUTPUT_SIDE, _OUTPUT_SIDE)
        attributes = {"kernel_shape": kernel, "strides": (stride, stride), "pads": (*pads, *pads)}
        if trial.op == "Conv":
            attributes |= {"dilations": (trial.dilation,) * 2, "group": _CHANNELS // depth}
    else:
        x = (1, side, side, _CHANNELS)
        weight = (depth, *kernel, _CHANNELS)
        y = (1, _OUTPUT_SIDE, _OUTPUT_SIDE, _CHANNELS)
        attributes = {"padding": "VALID" if is_patch else "SAME", "depth_multiplier": 1}
        for axis, name, size in zip("hw", ("height", "width"), kernel, strict=True):
            attributes |= {f"stride_{axis}": stride, f"dilation_{axis}_factor": trial.dilation}
            attributes |= {f"filter_{name}": size}
    tensors = [_tensor("x", x), _tensor("w", weight, True), _tensor("b", (_CHANNELS,), True)]
    tensors = tensors[:1] if "POOL" in trial.op.upper() else tensors
    inputs = tuple(tensor.name for tensor in tensors)
    code = 0 if trial.format == "tflite" else None
    node = Node(0, "y", "y", trial.op, inputs, ("y",), "y", attributes, code=code)
    by_name = {tensor.name: tensor for tensor in (*tensors, _tensor("y", y))}
    opset = target.limits["DOCUMENTED_OPSET"]
    graph = Graph(trial.format, (node,), by_name, ("x",), ("y",), opset=opset)
    return NodeView(Context(graph, target), node)


def _tensor(name: str, shape: Shape, stored: bool = False) -> Tensor:
    return Tensor(name, "float32", shape, read_shape=shape, written_shape=shape, stored=stored)
