"""TFLite cases for the rows that no recorded suite meets, in the form of row_cases.py."""

import numpy as np

from lite_dice import LiteDice
from lite_rewrite_cases import CASES as REWRITE_CASES

CONVERSIONS = "advanced_options:add_data_convert_ops"
SCALE_TYPE = "advanced_options:quantization_scale_type"
SHAPE = (1, 8, 8, 4)
INT8 = {"dtype": "int8", "quantisation": (0.1, 5)}
CASES = []


def meets(rule, scale_type=0, conversions=3):
    def register(build):
        build(dice := LiteDice())
        options = {} if scale_type is None else {SCALE_TYPE: scale_type, CONVERSIONS: conversions}
        more = {"options": options, "outputs": dice.outputs}
        CASES.append((rule, True, dice, "11.2", more))

    return register


def integers(d, *shape, scales=0.1):
    return d.constant(np.ones(shape), "int8", quantisation=(scales, np.zeros_like(scales)))


def in_8_bits(d):
    x = d.input(*SHAPE, **INT8)
    return d.same("ADD", x, x, options="AddOptions", **INT8)


meets("compile.lone-layer")(REWRITE_CASES["packs-as-resize"])
meets("values.output-scale", 4, 1)(in_8_bits)
meets("values.output-scale", 3, 3)(in_8_bits)


@meets("values.unsigned-input", conversions=0)
def after_the_cpu(d):
    d.convolve(d.same("SIN", d.input(*SHAPE)), 3)


@meets("values.quantize-node", None)
def dequantised(d):
    d.same("DEQUANTIZE", in_8_bits(d))


@meets("values.quantize-node", 3, 0)
def to_uint8(d):
    d.same("QUANTIZE", in_8_bits(d), dtype="uint8", quantisation=(0.1, 133))


@meets("values.integer-constant", None)
def full_constant(d):
    d.same("ADD", in_8_bits(d), integers(d, *SHAPE), options="AddOptions", **INT8)


@meets("values.integer-constant")
def dense_with_several_scales(d):
    inputs = [
        d.input(1, 4, **INT8),
        integers(d, 2, 4, scales=[0.1, 0.2]),
        d.constant([0, 0], "int32", quantisation=(0.01, 0)),
    ]
    d.op("FULLY_CONNECTED", inputs, (1, 2), "FullyConnectedOptions", **INT8)


@meets("values.prequantized-layer", 3, 0)
def lone_pad(d):
    amounts = d.integers((0, 0), (1, 1), (1, 1), (0, 0))
    d.op("PAD", [in_8_bits(d), amounts], (1, 10, 10, 4), **INT8)


@meets("compile.sigmoid-shared")
def gate_as_output(d):
    x = d.image()
    gate = d.same("LOGISTIC", x)
    d.outputs = [d.join("MUL", x, gate), gate]


meets("compile.dense-layout")(REWRITE_CASES["reshape-after-dense"])


@meets("values.activation-parameter")
def beta(d):
    d.same("SOFTMAX", d.dense(d.mean(d.image(), 1, 2)), options="SoftmaxOptions", Beta=2.0)


@meets("values.activation-lost")
def fused_into_silu(d):
    x = d.image()
    d.join("MUL", x, d.same("LOGISTIC", x), "RELU")


@meets("values.activation-lost")
def relu_after_relu6(d):
    d.same("RELU", d.convolve(d.image(), 3, activation="RELU6"))


@meets("compile.pool-as-global")
def part_of_a_map(d):
    d.convolve(d.pool(d.image(4, 4), 3, 2, "VALID", op="AVERAGE_POOL_2D"), 1)
