"""Each TFLite operator in ONNX's. A function gives the name of its result, or of each one."""

from collections.abc import Callable, Sequence
from math import prod

import numpy as np
from onnx import TensorProto

from tidlcheck.model.tflite.twin.builder import (
    CHANNELS_FIRST,
    Builder,
    NoTwin,
    twin_axis,
    twin_shape,
)

Translation = Callable[[Builder], str | list[str]]
TRANSLATIONS: dict[str, Translation] = {}

_UNARY = {
    "ABS": "Abs", "COS": "Cos", "DEQUANTIZE": "Identity", "ELU": "Elu", "EXP": "Exp", "FLOOR": "Floor",
    "HARD_SWISH": "HardSwish", "LOG": "Log", "LOGISTIC": "Sigmoid", "NEG": "Neg", "QUANTIZE": "Identity",
    "SIN": "Sin", "SQRT": "Sqrt", "TANH": "Tanh",
}  # fmt: skip
_BINARY = {
    "ADD": "Add", "DIV": "Div", "MAXIMUM": "Max", "MINIMUM": "Min", "MUL": "Mul", "POW": "Pow",
    "PRELU": "PRelu", "SUB": "Sub",
}  # fmt: skip
_REDUCTIONS = {
    "MEAN": "ReduceMean",
    "REDUCE_MAX": "ReduceMax",
    "REDUCE_MIN": "ReduceMin",
    "SUM": "ReduceSum",
}
_BOUNDS = {"RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1), "RELU_0_TO_1": (0, 1)}
_INPUT_CHANNELS_FIRST = (3, 0, 1, 2)
_BEFORE_THE_START = -(2**62)


def translates(*ops: str) -> Callable[[Translation], Translation]:
    def register(translation: Translation) -> Translation:
        TRANSLATIONS.update(dict.fromkeys(ops, translation))
        return translation

    return register


def activated(b: Builder, x: str, activation: str) -> str:
    if activation in _BOUNDS:
        return b.emit("Clip", x, *_BOUNDS[activation])
    if activation not in ("NONE", "RELU", "TANH"):
        raise NoTwin
    return x if activation == "NONE" else b.emit(activation.capitalize(), x)


@translates("RELU", *_BOUNDS)
def _activation(b: Builder) -> str:
    return activated(b, b.operand(), b.node.op)


@translates(*_UNARY)
def _unary(b: Builder) -> str:
    return b.emit_main(_UNARY[b.node.op], b.operand())


@translates("LEAKY_RELU")
def _leaky_relu(b: Builder) -> str:
    return b.emit_main("LeakyRelu", b.operand(), alpha=float(b.attribute("alpha")))


@translates("RSQRT")
def _rsqrt(b: Builder) -> str:
    return b.emit("Reciprocal", b.emit("Sqrt", b.operand()))


@translates("SQUARE", "SQUARED_DIFFERENCE")
def _square(b: Builder) -> str:
    x = _joined(b, "Sub") if b.has(1) else b.operand()
    return b.emit_main("Mul", x, x)


@translates("GELU")
def _gelu(b: Builder) -> str:
    return b.emit("Gelu", b.operand(), approximate="tanh" if b.attribute("approximate") else "none")


@translates("CAST")
def _cast(b: Builder) -> str:
    return b.emit_main("Cast", b.operand(), to=b.result_type)


@translates(*_BINARY)
def _binary(b: Builder) -> str:
    return _joined(b, _BINARY[b.node.op])


def _joined(b: Builder, op: str) -> str:
    rank = len(b.result_shape())
    return b.emit_main(op, b.operand(0, rank), b.operand(1, rank))


@translates("SOFTMAX", "LOG_SOFTMAX")
def _softmax(b: Builder) -> str:
    beta = b.attribute("beta", 1)
    x = b.operand() if beta == 1 else b.emit("Mul", b.operand(), beta)
    op = "Softmax" if b.node.op == "SOFTMAX" else "LogSoftmax"
    return b.emit_main(op, x, axis=twin_axis(-1, len(b.shape())))


@translates("L2_NORMALIZATION")
def _l2_normalization(b: Builder) -> str:
    return b.emit("LpNormalization", b.operand(), axis=twin_axis(-1, len(b.shape())))


def _sides(b: Builder, name: str, default: int = 1) -> list[int]:
    return [b.attribute(name.format(side), default) for side in "hw"]


def _pads(
    larger: Sequence[int], smaller: Sequence[int], extents: Sequence[int], b: Builder
) -> list[int]:
    """ONNX's pads, for a window that makes the smaller map of the larger."""
    sides = zip(larger[1:3], smaller[1:3], extents, _sides(b, "stride_{}"), strict=True)
    totals = [max((count - 1) * stride + extent - n, 0) for n, count, extent, stride in sides]
    return [*(total // 2 for total in totals), *(total - total // 2 for total in totals)]


def _bias(b: Builder, position: int) -> list[str]:
    return [b.constant(b.stored(position).ravel())] if b.has(position) else []


@translates("CONV_2D", "DEPTHWISE_CONV_2D")
def _convolution(b: Builder) -> str:
    kernel = b.stored(1).transpose(
        CHANNELS_FIRST if b.node.op == "CONV_2D" else _INPUT_CHANNELS_FIRST
    )
    dilations = _sides(b, "dilation_{}_factor")
    extents = [
        (side - 1) * step + 1 for side, step in zip(kernel.shape[2:], dilations, strict=True)
    ]
    return b.emit_main(
        "Conv",
        b.operand(),
        b.constant(kernel),
        *_bias(b, 2),
        group=b.shape()[3] // kernel.shape[1],
        strides=_sides(b, "stride_{}"),
        dilations=dilations,
        pads=_pads(b.shape(), b.result_shape(), extents, b),
    )


@translates("TRANSPOSE_CONV")
def _transposed_convolution(b: Builder) -> str:
    kernel = b.stored(1).transpose(_INPUT_CHANNELS_FIRST)
    strides = _sides(b, "stride_{}")
    sides = zip(b.shape(2)[1:3], b.result_shape()[1:3], kernel.shape[2:], strides, strict=True)
    return b.emit_main(
        "ConvTranspose",
        b.operand(2),
        b.constant(kernel),
        *_bias(b, 3),
        strides=strides,
        pads=_pads(b.result_shape(), b.shape(2), kernel.shape[2:], b),
        output_padding=[max(made - (n - 1) * stride - side, 0) for n, made, side, stride in sides],
    )


@translates("AVERAGE_POOL_2D", "MAX_POOL_2D")
def _pool(b: Builder) -> str:
    kernel = [b.attribute("filter_height"), b.attribute("filter_width")]
    return b.emit_main(
        "MaxPool" if b.node.op == "MAX_POOL_2D" else "AveragePool",
        b.operand(),
        kernel_shape=kernel,
        strides=_sides(b, "stride_{}"),
        pads=_pads(b.shape(), b.result_shape(), kernel, b),
    )


@translates("FULLY_CONNECTED")
def _fully_connected(b: Builder) -> str:
    matrix = b.stored(1)
    rows = b.reshaped(b.as_in_file(), (-1, matrix.shape[-1]))
    return b.as_result(b.emit_main("Gemm", rows, b.constant(matrix), *_bias(b, 2), transB=1))


@translates("BATCH_MATMUL")
def _matrix_product(b: Builder) -> str:
    factors = [b.as_in_file(0), b.as_in_file(1)]
    for position, name in enumerate(("adj_x", "adj_y")):
        if b.attribute(name):
            *leading, rows, columns = range(len(b.shape(position)))
            factors[position] = b.emit(
                "Transpose", factors[position], perm=(*leading, columns, rows)
            )
    return b.as_result(b.emit_main("MatMul", *factors))


@translates(*_REDUCTIONS)
def _reduction(b: Builder) -> str:
    axes = sorted({int(axis) % len(b.shape()) for axis in b.stored(1).ravel()})
    return b.as_result(
        b.emit_main(_REDUCTIONS[b.node.op], b.as_in_file(), b.constant(axes, np.int64))
    )


@translates("ARG_MAX", "ARG_MIN")
def _arg_max(b: Builder) -> str:
    op = "ArgMax" if b.node.op == "ARG_MAX" else "ArgMin"
    chosen = b.emit_main(op, b.as_in_file(), axis=int(b.stored(1).item()))
    return b.as_result(b.emit("Cast", chosen, to=b.result_type))


@translates("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def _resize(b: Builder) -> str:
    is_linear = b.node.op == "RESIZE_BILINEAR"
    coordinates = "half_pixel" if b.attribute("half_pixel_centers") else "asymmetric"
    coordinates = "align_corners" if b.attribute("align_corners") else coordinates
    return b.emit_main(
        "Resize",
        b.operand(),
        "",
        "",
        b.constant(twin_shape(b.result_shape()), np.int64),
        mode="linear" if is_linear else "nearest",
        coordinate_transformation_mode=coordinates,
        nearest_mode="floor" if coordinates == "asymmetric" else "round_prefer_ceil",
    )


@translates("DEPTH_TO_SPACE", "SPACE_TO_DEPTH")
def _blocks(b: Builder) -> str:
    op = "DepthToSpace" if b.node.op == "DEPTH_TO_SPACE" else "SpaceToDepth"
    return b.emit_main(op, b.operand(), blocksize=b.attribute("block_size"))


@translates("RESHAPE", "SQUEEZE", "EXPAND_DIMS")
def _reshape(b: Builder) -> str:
    return b.as_result(b.as_in_file())


@translates("TRANSPOSE")
def _transpose(b: Builder) -> str:
    return b.as_result(b.emit("Transpose", b.as_in_file(), perm=b.stored(1).tolist()))


@translates("CONCATENATION")
def _concatenation(b: Builder) -> str:
    axis = twin_axis(b.attribute("axis"), len(b.result_shape()))
    return b.emit_main("Concat", *map(b.operand, range(len(b.node.inputs))), axis=axis)


@translates("PACK")
def _pack(b: Builder) -> str:
    axis = b.attribute("axis") % len(b.result_shape())
    shape = (*b.shape()[:axis], 1, *b.shape()[axis:])
    parts = [b.reshaped(b.as_in_file(position), shape) for position in range(len(b.node.inputs))]
    return b.as_result(b.emit_main("Concat", *parts, axis=axis))


@translates("PAD", "PADV2", "MIRROR_PAD")
def _pad(b: Builder) -> str:
    if b.node.op == "MIRROR_PAD" and b.attribute("mode"):  # it repeats the edge, and ONNX does not
        raise NoTwin
    amounts = b.constant(b.stored(1).T.ravel(), np.int64)
    value = [b.operand(2)] if b.has(2) else []
    mode = "reflect" if b.node.op == "MIRROR_PAD" else "constant"
    return b.as_result(b.emit_main("Pad", b.as_in_file(), amounts, *value, mode=mode))


def _sliced(b: Builder, x: str, ranges: Sequence[range], position: int = 0) -> str:
    if prod(map(len, ranges)) != prod(b.result_shape(position)):
        raise NoTwin
    ends = [_BEFORE_THE_START if each.stop < 0 else each.stop for each in ranges]
    columns = ([r.start for r in ranges], ends, range(len(ranges)), [r.step for r in ranges])
    return b.as_result(
        b.emit("Slice", x, *(b.constant(each, np.int64) for each in columns)), position
    )


@translates("STRIDED_SLICE")
def _strided_slice(b: Builder) -> str:
    if any(map(b.attribute, ("ellipsis_mask", "new_axis_mask", "offset"))):
        raise NoTwin
    ranges = list(map(range, b.shape()))
    bounds = zip(ranges, *(b.stored(position).tolist() for position in (1, 2, 3)), strict=False)
    for axis, (whole, start, end, step) in enumerate(bounds):
        from_first, to_last, shrinks = (
            b.attribute(f"{name}_mask") >> axis & 1 for name in ("begin", "end", "shrink_axis")
        )
        taken = whole[
            None if from_first else start : None if to_last or shrinks else end : step or 1
        ]
        ranges[axis] = taken[:1] if shrinks else taken
    return _sliced(b, b.as_in_file(), ranges)


@translates("SLICE")
def _slice(b: Builder) -> str:
    bounds = zip(b.stored(1).tolist(), b.result_shape(), strict=True)
    return _sliced(b, b.as_in_file(), [range(start, start + size) for start, size in bounds])


@translates("SPLIT", "SPLIT_V", "UNPACK")
def _split(b: Builder) -> list[str]:
    op = b.node.op
    data = int(op == "SPLIT")
    axis = b.attribute("axis") if op == "UNPACK" else int(b.stored(0 if data else 2).item())
    x, ranges = b.as_in_file(data), list(map(range, b.shape(data)))
    results, start = [], 0
    for position in range(len(b.node.outputs)):
        size = 1 if op == "UNPACK" else b.result_shape(position)[axis]
        ranges[axis] = range(start, start + size)
        results.append(_sliced(b, x, ranges, position))
        start += size
    return results


@translates("GATHER")
def _gather(b: Builder) -> str:
    if b.attribute("batch_dims"):
        raise NoTwin
    indices = b.emit("Cast", b.as_in_file(1), to=TensorProto.INT64)
    return b.as_result(b.emit("Gather", b.as_in_file(), indices, axis=b.attribute("axis")))


@translates("TILE")
def _tile(b: Builder) -> str:
    return b.as_result(b.emit("Tile", b.as_in_file(), b.constant(b.stored(1), np.int64)))
