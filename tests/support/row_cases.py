"""Cases for the rows that the recorded suites leave out."""

import numpy as np
from onnx import TensorProto, helper

from helpers import chain
from sample_models.onnx_builder import Net
from sample_models.tflite_builder import Lite

X = [1, 4, 8, 8]
NEW, NEWEST = "11_02_12_00", "11_02_16_00"
DOCUMENTS = "release.documents-exclude"


def ones(*shape, dtype="float32"):
    return np.ones(shape, dtype)


def ints(*values, dtype="int64"):
    return np.array(values, dtype)


def one(op, inputs, shape=X, dtype="float32", opset=17, outputs=("y",), **attributes):
    """A model of one node. An input is a shape, a shape and a type, an array, or "" for none."""
    net = Net(opset)

    def named(spec):
        if isinstance(spec, np.ndarray):
            return net.constant(spec, spec.dtype.name)
        if isinstance(spec, tuple):
            return net.input(*spec[0], dtype=spec[1])
        return spec if isinstance(spec, str) else net.input(*spec)

    net.graph.node.append(
        helper.make_node(op, list(map(named, inputs)), outputs, name="node", **attributes)
    )
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    net.graph.output.append(helper.make_tensor_value_info("y", kind, shape))
    return helper.make_model(
        net.graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=7
    )


def lite(
    op,
    shape=(1, 8, 8, 4),
    constants=(),
    result=None,
    options="",
    dtype="float32",
    first=False,
    **values,
):
    model = Lite()
    x, stored = (
        model.input(*shape, dtype=dtype),
        [model.constant(c, c.dtype.name) for c in constants],
    )
    model.op(op, [*stored, x] if first else [x, *stored], result or shape, options, **values)
    return model


def after_random():
    net = Net()
    net.op("Relu", net.op("RandomNormal", shape=X))
    return net


def layer_norm(opset=11):
    net = Net(opset)
    x = net.input(1, 4, 8)
    centred = net.op("Sub", x, net.op("ReduceMean", x, axes=[-1]))
    variance = net.op("ReduceMean", net.op("Pow", centred, net.constant(2)), axes=[-1])
    net.op("Div", centred, net.op("Sqrt", net.op("Add", variance, net.constant(1e-5))))
    return net


def gelu():
    net = Net()
    net.op(
        "Add", net.op("Erf", net.op("Div", net.input(*X), net.constant(2**0.5))), net.constant(1)
    )
    return net


def scatter_run():
    net = Net(11)
    scattered = net.op(
        "ScatterElements", net.input(1, 8), net.input(1, 2, dtype="int64"), net.input(1, 2), axis=1
    )
    net.op("Reshape", scattered, net.integers(8, 1))
    return net


def untyped_cast_like():
    model = one("CastLike", [X, X])
    model.graph.input[1].type.tensor_type.elem_type = TensorProto.UNDEFINED
    return model


def outputs(count):
    net = Net(11)
    x = net.input(*X)
    return net.model(*(net.op("Relu", x) for _ in range(count)))


def rnn(shape=(5, 1, 1, 3), hidden=3, **attributes):
    return one(
        "RNN",
        [[5, 1, 2], ones(1, 3, 2), ones(1, 3, 3)],
        shape and list(shape),
        hidden_size=hidden,
        **attributes,
    )


def deconv(kernel, **attributes):
    return one(
        "ConvTranspose",
        [X, ones(4, 4, kernel, kernel)],
        [1, 4, 16, 16],
        kernel_shape=[kernel] * 2,
        strides=[2, 2],
        **attributes,
    )


def scatter(reduction, indices=(2, 1), updates=(2, 8)):
    return one(
        "ScatterND",
        [np.zeros((4, 8), "float32"), (list(indices), "int64"), list(updates)],
        [4, 8],
        reduction=reduction,
    )


LITE_DECONV = [ints(1, 16, 16, 4, dtype="int32"), ones(4, 3, 3, 4)]
CASES = [
    (
        "detection.not-4d",
        True,
        one("Relu", [[1, 8]], [1, 8]),
        "9.0",
        {"options": {"model_type": "OD"}},
    ),
    ("shape.rank", True, one("Relu", [[1, *X]], [1, *X]), "9.0"),
    ("op.unsupported", True, one("SimplifiedLayerNormalization", [X, ones(8)]), NEWEST),
    ("graph.node-without-input", True, after_random(), NEWEST),
    (
        "const.dtype",
        True,
        one("Gemm", [ones(2, 2, dtype="float16"), ones(2, 2), ""], [2, 2]),
        "11.2",
    ),
    ("crash.all-constant", True, one("Gemm", [ones(2, 2), ones(2, 2), ""], [2, 2]), "11.2"),
    ("const.dtype", True, one("Where", [(X, "bool"), X, ones(1, dtype="float16")]), NEWEST),
    ("crash.all-constant", True, one("RMSNormalization", [ones(*X), ones(8)], axis=-1), NEW),
    ("op.disabled", True, one("RMSNormalization", [X, ones(8)], axis=-1), NEW),
    (
        "const.dtype",
        True,
        lite(
            "TRANSPOSE_CONV",
            constants=[LITE_DECONV[0], ones(4, 3, 3, 4, dtype="int16")],
            first=True,
        ),
        "11.2",
    ),
    (
        "const.dtype",
        True,
        one("Gather", [ones(4, 8, dtype="float16"), ([2], "int64")], [2, 8], axis=0),
        "11.2",
    ),
    (
        "crash.all-constant",
        True,
        one("Gather", [ones(4, 8, dtype="int64"), ints(1)], [1, 8], "int64", axis=0),
        NEWEST,
    ),
    ("crash.all-constant", False, one("Gather", [ones(4, 8), ints(1)], [1, 8], axis=0), NEWEST),
    ("const.dtype", True, one("Reshape", [ones(8, dtype="float16"), ints(2, 4)], [2, 4]), NEWEST),
    ("reshape.no-shape-input", True, lite("RESHAPE"), "11.2"),
    (
        "const.integer-unquantized",
        True,
        lite("MUL", constants=[ints(48, dtype="int32")], dtype="int32"),
        "11.2",
    ),
    ("cast.target-type", True, untyped_cast_like(), NEWEST),
    ("crash.all-constant", True, one("Shape", [ones(2, 2)], [2], "int64"), NEWEST),
    ("groupnorm.groups", True, one("GroupNormalization", [X, ones(4), ones(4)], opset=18), NEW),
    ("resize.scales-length", True, one("Resize", [X, "", ones(3)]), "11.2"),
    ("recurrent.activations", True, rnn(activations=["Tanh", "Tanh"]), NEWEST),
    ("recurrent.activations", True, rnn(activations=["Softsign"]), NEWEST),
    ("recurrent.shapes", True, rnn(hidden=4), NEWEST),
    (
        "shape.unknown",
        True,
        one("RNN", [[5, 1, 2], ones(1, 3, 2), ones(1, 3, 3)], None, opset=1, hidden_size=3),
        NEWEST,
    ),
    ("input.not-constant", True, one("Attention", [X, ones(8, 8)]), NEWEST),
    (
        "tensor.integer-type",
        True,
        one("Gather", [([4, 8], "int64"), ints(1)], [1, 8], "int64", axis=0),
        NEWEST,
    ),
    ("tensor.integer-type", True, one("Mod", [(X, "uint32"), (X, "uint32")], X, "uint32"), NEWEST),
    ("eltwise.input-count", True, one("Sum", [X] * 25), NEW),
    (
        "matmul.vector-operand",
        False,
        one("MatMul", [[2, 8], np.array(1, "float32")], [2, 8]),
        "11.2",
    ),
    ("eltwise.variable-operands", False, one("Sub", [X, ones(1)]), "9.0"),
    ("logic.element-type", True, one("Not", [X]), NEWEST),
    (
        "conv.depthwise-kernel",
        True,
        one("Conv", [X, ones(4, 1, 5, 5)], [1, 4, 2, 2], group=4, strides=[2, 2]),
        "9.2",
    ),
    ("deconv.pads", True, deconv(2), "11.2"),
    (
        "shape.output-rank",
        True,
        one("GatherND", [[2, 2, 2, 2], ([2, 2, 2, 2, 1], "int64")], [2] * 7),
        NEWEST,
    ),
    ("shape.too-many-dims", True, scatter("none", (2, 1, 1, 1, 1), (2, 1, 1, 1, 8)), NEWEST),
    (
        "depth-space.mode",
        True,
        one("DepthToSpace", [X], [1, 1, 16, 16], blocksize=2, mode="dcr"),
        "11.2",
    ),
    ("cast.attribute", True, one("Cast", [X], opset=19, to=1, saturate=0), NEWEST),
    ("layernorm.axis", True, one("LayerNormalization", [X, ones(8)]), "11.2"),
    (
        "pad.axis",
        True,
        one("Pad", [X, ints(1, 1), "", ints(3, dtype="int32")], [1, 4, 8, 10], opset=18),
        "11.2",
    ),
    ("resize.align-corners", False, one("Resize", [X, "", ones(4)], mode="linear"), NEW),
    ("gather.axis-omitted", True, one("Gather", [[4, 8], ints(1)], [1, 8]), "11.2"),
    ("gather.axis-omitted", True, one("Gather", [[4], ints(1)], [1]), "11.2"),
    (DOCUMENTS, False, scatter_run(), "9.1"),
    (DOCUMENTS, True, one("Gemm", [[2, 4], ones(4, 4)], [2, 4]), "9.0"),
    (DOCUMENTS, False, one("Gemm", [[1, 4], ones(4, 4)], [1, 4]), "9.0"),
    (DOCUMENTS, True, one("Split", [X], axis=2), "9.1"),
    (DOCUMENTS, False, one("Split", [X], axis=1), "9.1"),
    (DOCUMENTS, True, one("Sqrt", [X]), "10.0"),
    (DOCUMENTS, False, layer_norm(), "10.0"),
    (DOCUMENTS, False, one("Softmax", [X], axis=-1), "10.0"),
    (DOCUMENTS, True, one("Gather", [[4, 4, 8], ints(1)], [1, 4, 8], axis=0), "10.0"),
    (DOCUMENTS, True, chain("Relu", "Flatten", shape=[2, *X]), "10.0"),
    (DOCUMENTS, False, chain("Relu", "Flatten"), "10.0"),
    (DOCUMENTS, True, scatter("add"), "10.0"),
    (DOCUMENTS, False, scatter("none"), "10.0"),
    (DOCUMENTS, True, one("Erf", [X]), "11.0"),
    (DOCUMENTS, False, gelu(), "11.0"),
    (DOCUMENTS, True, one("Sub", [X, X]), "11.0"),
    (DOCUMENTS, True, one("Conv", [X, ones(4, 4, 3, 3)], pads=[9] * 4, dilations=[9, 9]), "11.0"),
    (DOCUMENTS, True, deconv(3, pads=[1, 1, 0, 0]), "11.0"),
    ("op.undefined", True, one("Concat", [X, X], [1, 8, 8, 8], axis=1), "11.2"),
    ("op.undefined", False, one("Concat", [X, X], [1, 8, 8, 8], axis=1), NEW),
    ("op.undefined", True, one("Expand", [ones(8), ints(*X)]), "11.2"),
    ("op.undefined", False, one("Expand", [ones(4, 1, 1), ints(*X)]), "11.2"),
    ("op.undefined", True, one("ReduceSum", [ones(1), ints(0)], [1]), "11.2"),
    ("deconv.pads", True, deconv(3), "9.2"),
    (
        "conv.kernel-stride",
        True,
        one("Conv", [X, ones(4, 4, 4, 4)], [1, 4, 2, 2], strides=[4, 4], pads=[1] * 4),
        "10.0",
    ),
    ("subgraph.too-many-outputs", True, outputs(33), "9.1"),
    (
        "subgraph.too-many-outputs",
        False,
        outputs(33),
        "9.1",
        {"limits": {"TIDL_MAX_ALG_OUT_BUFS": 64}},
    ),
    ("tensor.boundary-type", True, one("Relu", [(X, "float16")], X, "float16"), NEWEST),
    ("tensor.boundary-type", True, lite("CAST", dtype="uint8"), "11.2"),
    ("softmax.not-flat", False, lite("SOFTMAX", shape=(1, 8)), "9.0"),
    (
        "fault.function-expanded",
        False,
        one("HardSwish", [X]),
        "9.2",
        {"options": {"deny_list": "HardSwish"}},
    ),
    ("fault.deconv-values", False, deconv(3, pads=[1] * 4), "11.0", {"soc": "am68pa"}),
    ("fault.output-rank", False, one("Relu", [[1, 1, *X]], [1, 1, *X]), "10.0"),
    (
        "option.custom-layers",
        True,
        one("Relu", [X]),
        "11.2",
        {"options": {"advanced_options:enable_custom_layers": 1}},
    ),
]


def with_input(op, inputs, position, spec, **more):
    return one(op, [*inputs[:position], spec, *inputs[position + 1 :]], **more)


def lite_reading(op, position, source):
    """An operator with one constant that is of the given type, or comes from the given operator."""
    model = Lite()
    x, weight = model.input(1, 1, 1, 4), (4, 4) if op == "FULLY_CONNECTED" else (4, 1, 1, 4)
    shapes = {"ADD": [None, (4,)], "TRANSPOSE_CONV": [(4,), weight, None]}.get(
        op, [None, weight, (4,)]
    )
    if shapes[position] is None:
        shapes[:2] = shapes[1], None
    inputs = [x if shape is None else model.constant(ones(*shape)) for shape in shapes]
    shape = shapes[position]
    if source.islower():
        inputs[position] = model.constant(ones(*shape), source)
    elif source == "DEQUANTIZE":
        inputs[position] = model.op(source, [model.constant(ones(*shape), "float16")], shape)
    else:
        inputs[position] = model.tensor(shape)  # it has no buffer, and nothing produces it
    model.op(op, inputs, (1, 1, 1, 4))
    return model


# A row with `input` or `step` stands for several, and each of those needs a case of its own.
CASES += [
    (rule, True, lite_reading(op, position, source), "11.2")
    for op, positions in {
        "FULLY_CONNECTED": (0, 1, 2),
        "CONV_2D": (1, 2),
        "TRANSPOSE_CONV": (1,),
        "ADD": (1,),
    }.items()
    for position in positions
    for rule, source in {
        "const.dtype": "int16",
        "weights.dequantized": "DEQUANTIZE",
        "weights.computed": "NOWHERE",
        "const.integer-unquantized": "int32",
    }.items()
]
RNN = [[5, 1, 2], ones(1, 3, 2), ones(1, 3, 3), ones(1, 6), ints(5, dtype="int32")]
NORM, HALF = [X, *[ones(4)] * 4], ones(4, dtype="float16")
SCATTER = [[4, 8], ints(0), [1, 8]]
CASES += [
    (rule, True, with_input(op, inputs, position, spec, **more), tidl)
    for rule, spec, op, inputs, positions, tidl, more in [
        ("input.empty-name", "", "Conv", [X, X], [1], "11.2", {}),
        ("input.empty-name", "", "DeformConv", [X, X, X], [1], "11.2", {}),
        ("input.empty-name", "", "BatchNormalization", NORM, [1, 2, 3, 4], "11.2", {}),
        ("input.empty-name", "", "InstanceNormalization", NORM[:3], [1], "11.2", {}),
        ("input.empty-name", "", "Upsample", [X, X], [1], "11.2", {"opset": 9, "mode": "nearest"}),
        ("input.empty-name", "", "Pad", [X, X], [1], "11.2", {}),
        ("input.empty-name", "", "RNN", RNN, [1, 2], NEWEST, {}),
        ("input.empty-name", "", "Attention", [X] * 4, [3], NEWEST, {}),
        ("const.dtype", HALF, "Upsample", [X, X], [1], "11.2", {"opset": 9, "mode": "nearest"}),
        ("const.dtype", HALF, "Pad", [X, X], [1], "11.2", {}),
        ("const.dtype", HALF, "ScatterND", SCATTER, [1], "11.2", {}),
        ("const.dtype", HALF, "Equal", [X, X], [0], NEWEST, {}),
        ("const.dtype", HALF, "Where", [(X, "bool"), X, X], [1], NEWEST, {}),
        ("const.dtype", HALF, "RNN", RNN, [1, 2], NEWEST, {}),
        ("const.dtype", HALF, "Attention", [X] * 4, [3], NEWEST, {}),
        ("logic.element-type", X, "And", [(X, "bool")] * 2, [1], NEWEST, {}),
        (
            "norm.param-shape",
            ones(4, 8),
            "LayerNormalization",
            [X, [8], ones(8)],
            [0],
            "11.2",
            {"axis": -1},
        ),
        ("input.not-constant", [4], "GroupNormalization", NORM[:3], [2], NEW, {"num_groups": 4}),
        ("input.not-constant", [1, 3, 3], "RNN", RNN, [2, 3, 4], NEWEST, {"hidden_size": 3}),
    ]
    for position in positions
]
TYPE_4 = {"advanced_options:quantization_scale_type": 4}
WIDE_INPUT = {"advanced_options:output_feature_16bit_names_list": "relu0_out"}
CASES += [
    (rule, True, chain("Relu", "HardSwish", "Relu"), "11.2", {"soc": soc, "options": options})
    for rule, soc, options in [
        ("option.unlike-widths", "am68a", WIDE_INPUT),
        ("option.hard-activation-16bit", "am68a", {**TYPE_4, "tensor_bits": 16}),
        ("option.asymmetric-chip", "am68pa", TYPE_4),
    ]
]


def many_outputs():
    net = Net()
    x = net.input(*X)
    return net.model(*(net.op("Relu", x) for _ in range(33)))


RT = {"runtime": "tidl-rt"}
CASES += [
    ("op.disabled", True, chain("Sign"), NEW),
    ("op.unsupported", False, lite("RELU6"), "11.2", RT),
    ("op.unsupported", True, lite("RELU6"), "11.2"),
    ("op.unsupported", True, lite("PRELU", constants=[ones(4)]), "11.2", RT),
    ("model.opset", True, chain("Relu", opset=19), "11.2", RT),
    ("subgraph.too-many-outputs", True, many_outputs(), "11.2", RT),
]
