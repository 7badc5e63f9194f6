"""Probes for what no other case isolates."""

import numpy as np

from helpers import chain
from lite_dice import LiteDice
from row_cases import X, ints, one, ones
from sample_models.onnx_builder import Net
from tidlcheck.targets.options import CONVERSIONS, SCALE_TYPE

KEEP = "Its IR version is the point"


def of_ir_version(version):
    model = chain("Relu", "Sigmoid", opset=11).model()
    model.ir_version = version
    model.doc_string = KEEP
    return model


def controls():
    """What every release compiles and computes rightly."""
    net = Net(opset=11)
    net.op("Relu", net.conv(net.input(1, 8, 16, 16), 8, 8))
    lite = LiteDice()
    lite.convolve(lite.input(1, 16, 16, 8), 3, activation="RELU")
    return [(model, {CONVERSIONS: 3}) for model in (net, lite)]


def recurrent(op, *more, opset=14, shape=(5, 1, 1, 3), **attributes):
    gates = {"RNN": 1, "GRU": 3, "LSTM": 4}[op]
    weights = [ones(1, 3 * gates, 2), ones(1, 3 * gates, 3), ones(1, 6 * gates)]
    inputs = [[5, 1, 2], *weights, *more]
    return one(op, inputs, list(shape), opset=opset, hidden_size=3, **attributes)


def between(op, *more, **attributes):
    """The operator on what a Relu gives, with a Relu after it."""
    net = Net(attributes.pop("opset", 13))
    constants = (net.constant(each, each.dtype.name) for each in more)
    net.op("Relu", net.op(op, net.op("Relu", net.input(*X)), *constants, **attributes))
    return net


def operators():
    flags, heads = (X, "bool"), [1, 2, 8, 4]
    yield from (between(op) for op in ("Asinh", "Celu"))
    yield between("Swish", opset=24)
    yield from (one(op, [flags, flags], dtype="bool") for op in ("And", "Or", "Xor"))
    yield one("Not", [flags], dtype="bool")
    for op in ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"):
        yield one(op, [X, X], dtype="bool")
    yield from (one(op, [X], dtype="bool") for op in ("IsInf", "IsNaN"))
    yield between("Mod", ones(1), fmod=1)
    yield one("RMSNormalization", [X, ones(8)], opset=23, axis=-1)
    yield one("RMSNormalization", [ones(*X), ones(8)], opset=23, axis=-1)
    yield one("GroupNormalization", [X, ones(4), ones(4)], opset=21, num_groups=2)
    yield one("GroupNormalization", [X, [4], [4]], opset=21, num_groups=2)
    yield from map(recurrent, ("RNN", "GRU", "LSTM"))
    yield recurrent("GRU", ints(3, dtype="int32"))
    yield recurrent("GRU", clip=1.0)
    yield recurrent("LSTM", ints(5, dtype="int32"), ones(1, 1, 3), ones(1, 1, 3), ones(1, 9))
    for inputs, attributes in (
        ([heads] * 3, {}),
        ([heads] * 3, {"is_causal": 1}),
        ([heads, ones(*heads), ones(*heads)], {}),
        ([heads, [1, 1, 8, 4], [1, 1, 8, 4]], {}),
        ([heads] * 3 + [[8, 8]], {}),
    ):
        yield one("Attention", inputs, heads, opset=23, **attributes)
    yield one("Tile", [X, ([4], "int64")], [1, 4, 8, 16])
    yield between("Tile", ints(2, 2, 2, 2))
    yield one("Cast", [X], dtype="float8_e4m3fn", opset=19, to=17, saturate=0)
    yield one("Concat", [[1, 1, 4, 4]] * 25, [1, 25, 4, 4], axis=1)
    yield one("Equal", [(X, "float64"), ones(1, dtype="float64")], dtype="bool")
    yield one("Where", [flags, (X, "float64"), ones(1, dtype="float64")], dtype="float64")
    yield one("Reshape", [ones(4, 4, dtype="float64"), ints(2, 8)], [2, 8], "float64")
    yield one("SimplifiedLayerNormalization", [X, ones(8)], axis=-1)
    scales = np.array([1, 1, 2, 2], "float32")
    yield one("Resize", [X, "", scales], [1, 4, 16, 16], opset=13, mode="cubic", exclude_outside=1)


def cases():
    yield from ((of_ir_version(version), {}) for version in (8, 9, 10))
    yield from ((chain("Relu", "Sigmoid", opset=opset), {}) for opset in (14, 19, 20))
    yield from ((model, {}) for model in operators())
    yield one("Relu", [[1, 4, 8]], [1, 4, 8], opset=11), {"object_detection:meta_arch_type": 3}
    elu, patches = LiteDice(), LiteDice()
    elu.same("ELU", elu.input(1, 8, 8, 4))
    patches.convolve(patches.input(1, 8, 8, 4), 4, 4, "VALID")
    yield from ((lite, {SCALE_TYPE: 3}) for lite in (elu, patches))
