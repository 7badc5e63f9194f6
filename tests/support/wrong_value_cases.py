"""For each fault, a small model and what each release should report.

A row reads as in the columns below: E is an error, W a warning, w an uncertain warning, N a note,
and - nothing.
"""

from dataclasses import dataclass, field
from functools import cache

import numpy as np

from helpers import check
from sample_models.onnx_builder import Net

COLUMNS = ("9.1", "9.2", "10.1", "11.2", "11_02_12_00", "11_02_16_00")
TYPE_4 = {"advanced_options:quantization_scale_type": 4}
WIDE = "advanced_options:output_feature_16bit_names_list"


@dataclass(eq=False)
class Case:
    rule: str
    row: str
    build: object
    shape: tuple = (1, 4, 8, 8)
    opset: int = 13
    options: dict = field(default_factory=dict)
    soc: str = "am68a"

    @property
    def columns(self):
        """A dot leaves a release out, where the node is not offloaded or TI's word on it is unclear."""
        return {column: mark for column, mark in zip(COLUMNS, self.row, strict=True) if mark != "."}

    def model(self):
        net = Net(self.opset)
        outputs = self.build(net, net.op("Relu", net.input(*self.shape)))
        return net.model(*(outputs if isinstance(outputs, list) else [outputs]))

    @cache  # noqa: B019
    def report(self, tidl):
        return check(self.model(), self.soc, tidl, ort_opt="disable", options=self.options)


def depthwise(n, x, kernel=3, bias=True):
    weights = [n.weight(4, 1, kernel, kernel), n.weight(4)][: 1 + bias]
    return n.op("Conv", x, *weights, group=4, pads=[kernel // 2] * 4)


def with_constant(n, op, x, values):
    return n.op(op, x, n.constant(values))


def padded(n, x, top, left, bottom, right):
    return n.op("Pad", x, n.integers(0, 0, top, left, 0, 0, bottom, right), mode="constant")


def resized(n, x, coordinates):
    scales = n.constant([1, 1, 2, 2])
    return n.op("Resize", x, "", scales, mode="linear", coordinate_transformation_mode=coordinates)


def cut(n, x, axis, start, end):
    return n.op("Slice", x, *map(n.integers, (start, end, axis)))


def layer_norm(n, x, axis=-1, power=2):
    centred = n.op("Sub", x, n.op("ReduceMean", x, axes=[axis]))
    variance = n.op("ReduceMean", with_constant(n, "Pow", centred, power), axes=[axis])
    return n.op("Div", centred, n.op("Sqrt", with_constant(n, "Add", variance, 1e-5)))


def gelu(n, x, half):
    step = with_constant(n, "Add", n.op("Erf", with_constant(n, "Div", x, 2**0.5)), 1)
    return with_constant(n, "Mul", n.op("Mul", x, step), half)


def crossed_cuts(n, x):
    rows = cut(n, x, 2, 0, 4)
    return [cut(n, rows, 3, 0, 4), cut(n, rows, 3, 2, 6)]


def later_part(n, x):
    first, second = n.many("Split", 2, x, axis=1)
    return [first, n.op("InstanceNormalization", second, n.weight(2), n.weight(2))]


def transposed_twice(n, x):
    once = n.op("Transpose", x, perm=[0, 2, 3, 1])
    return [n.op("Relu", once), n.op("Relu", n.op("Transpose", once, perm=[0, 2, 1, 3]))]


def pooled(n, x):
    return n.conv(n.op("GlobalAveragePool", x), 4, 4, 1)


def boxes_and_scores(n, x, stride=32):
    boxes = with_constant(n, "Add", n.conv(x, 4, 4), np.arange(8))
    scores = n.op("Sigmoid", n.conv(x, 4, 4))
    return n.op("Concat", with_constant(n, "Mul", boxes, stride), scores, axis=1)


def masked(n, x, size):
    return n.op("Softmax", with_constant(n, "Add", x, np.triu(np.full((8, 8), -size), 1)), axis=-1)


def clipped(n, x, low, high):
    return n.op("Clip", n.conv(x, 4, 4), n.constant(low), "" if high is None else n.constant(high))


BY_CHANNEL, GRID = np.arange(1, 5).reshape(4, 1, 1), np.arange(1, 65).reshape(8, 8)
GROUPED, SHIFT = "values.scale-before-grouped-conv", "values.shift-before-padded-conv"
UNEVEN, FIRST = "values.conv-uneven-pads", "values.constant-first"
CASES = [
    Case(GROUPED, "NEwEEE", lambda n, x: depthwise(n, with_constant(n, "Mul", x, BY_CHANNEL))),
    Case(GROUPED, "NEwE--", lambda n, x: depthwise(n, with_constant(n, "Div", x, 6))),
    Case(
        GROUPED, "NEN---", lambda n, x: depthwise(n, with_constant(n, "Mul", x, 6)), options=TYPE_4
    ),
    Case(SHIFT, "NWwWWW", lambda n, x: n.conv(with_constant(n, "Add", x, 3), 4, 4)),
    Case(SHIFT, "NNNNNN", lambda n, x: [x, n.conv(with_constant(n, "Add", "x", 3), 4, 4)]),
    Case(SHIFT, "NWN---", lambda n, x: n.conv(with_constant(n, "Add", x, 3), 4, 4), options=TYPE_4),
    Case(SHIFT, "----WW", lambda n, x: depthwise(n, with_constant(n, "Add", x, 3))),
    Case(FIRST, "NEwEE-", lambda n, x: n.op("Div", n.constant(2), x)),
    Case(FIRST, "NE----", lambda n, x: with_constant(n, "Div", x, GRID)),
    Case(FIRST, "NE.E--", lambda n, x: n.op("Sub", n.constant(GRID), x)),
    Case(FIRST, "NE----", lambda n, x: with_constant(n, "Sub", x, GRID)),
    Case(UNEVEN, "NEwE--", lambda n, x: n.conv(x, 4, 4, pads=[2, 2, 0, 0])),
    Case(UNEVEN, "NEwENN", lambda n, x: n.conv(x, 4, 4, pads=[1, 1, 0, 0])),
    Case(UNEVEN, "NE----", lambda n, x: n.conv(x, 4, 4, pads=[0, 0, 1, 1])),
    Case(UNEVEN, "NWwWww", lambda n, x: n.conv(x, 4, 4, 3, 2, pads=[0, 1, 1, 1])),
    Case(
        "values.pad-shifted",
        "NWwWWW",
        lambda n, x: n.conv(padded(n, x, 0, 0, 1, 1), 4, 4, 3, 2, pads=[0] * 4),
    ),
    Case(
        "values.pad-shifted",
        "NW----",
        lambda n, x: n.conv(padded(n, x, 1, 1, 0, 0), 4, 4, pads=[0] * 4),
    ),
    Case("resize.align-corners", "NWwWWW", lambda n, x: resized(n, x, "align_corners")),
    Case("resize.linear-asymmetric", "NWw...", lambda n, x: resized(n, x, "asymmetric")),
    Case(
        "resize.linear-asymmetric",
        "NWwWWW",
        lambda n, x: n.op("Upsample", x, n.constant([1, 1, 2, 2]), mode="linear"),
        opset=9,
    ),
    Case("values.clip-unbounded", "NEwEEE", lambda n, x: clipped(n, x, 0, None)),
    Case("values.clip-lopsided", "NWwWWw", lambda n, x: clipped(n, x, -1, 3)),
    Case("values.layernorm-axis", "NE.EEE", lambda n, x: layer_norm(n, x, axis=1)),
    Case("values.pattern-constants", "NE.EEE", lambda n, x: layer_norm(n, x, power=3)),
    Case("values.pattern-constants", "--NEEE", lambda n, x: gelu(n, x, half=0.7)),
    Case("values.softmax-flattened", "NEwEEE", lambda n, x: n.op("Softmax", x, axis=2), opset=11),
    Case(
        "values.average-pool-border",
        "Nwwwww",
        lambda n, x: n.op("AveragePool", x, kernel_shape=[3, 3], pads=[1] * 4),
    ),
    Case(
        "values.pad-into-pool",
        "..Nwww",
        lambda n, x: n.op("MaxPool", padded(n, x, 1, 1, 1, 1), kernel_shape=[3, 3]),
    ),
    Case(
        "values.deconv-size",
        "NNNEww",
        lambda n, x: n.op(
            "ConvTranspose",
            x,
            n.weight(4, 4, 3, 3),
            kernel_shape=[3, 3],
            strides=[2, 2],
            pads=[1] * 4,
        ),
    ),
    Case(
        "values.patch-conv-relu",
        "NNNENN",
        lambda n, x: n.op("Relu", n.conv(x, 4, 4, 4, 4, pads=[0] * 4)),
    ),
    Case(
        "values.transpose-as-reshape",
        "NNNENN",
        lambda n, x: n.op("Transpose", x, perm=[2, 1, 0]),
        shape=(1, 4, 4),
    ),
    Case(
        "compile.stale-shape",
        "---E--",
        lambda n, x: n.op("ReduceMean", n.op("ReduceMean", x, axes=[3]), axes=[2]),
    ),
    Case(
        "compile.stale-shape",
        "---EEw",
        lambda n, x: n.conv(n.op("Expand", x, n.integers(1, 4, 8, 8)), 4, 4),
        shape=(1, 1, 8, 8),
    ),
    Case(
        "compile.slice-end",
        "NEwE--",
        lambda n, x: n.op("Slice", x, starts=[1], ends=[2**63 - 1], axes=[1]),
        opset=9,
    ),
    Case("compile.slice-end", "NEwEEE", lambda n, x: cut(n, x, 1, 0, 2**32 + 2)),
    Case("compile.pooled-conv", "NWwWw-", pooled),
    Case(
        "compile.pooled-conv", "NEwEw-", lambda n, x: n.op("MatMul", pooled(n, x), n.weight(1, 4))
    ),
    Case("compile.slice-pair", "--NEEE", crossed_cuts),
    Case(
        "compile.flatten-shared",
        "NEwEEE",
        lambda n, x: [x, n.op("Relu", n.op("Flatten", x))],
        shape=(1, 1, 8),
    ),
    Case(
        "compile.flatten-lost",
        "NwwE--",
        lambda n, x: n.op("Flatten", n.op("Reshape", x, n.integers(1, 16, 16))),
    ),
    Case(
        "compile.scale-crash", "--NEE-", lambda n, x: n.conv(depthwise(n, x, 1, bias=False), 4, 4)
    ),
    Case(
        "compile.pool-as-global",
        "NEwEEE",
        lambda n, x: n.op("AveragePool", x, kernel_shape=[3, 3], pads=[1] * 4),
        shape=(1, 4, 3, 3),
    ),
    Case(
        "compile.squeeze-shared",
        "NNNENN",
        lambda n, x: [n.op("Relu", x), n.op("Relu", n.op("Squeeze", x, n.integers(0)))],
    ),
    Case("compile.split-first", "...ENN", later_part),
    Case(
        "compile.split-first",
        "...ENN",
        lambda n, x: n.op("Gather", n.many("Split", 2, x, axis=3)[1], n.integers(0, 2), axis=1),
    ),
    Case(
        "compile.split-outer",
        "NNNENN",
        lambda n, x: n.many("Split", 2, x, n.integers(1, 2)),
        shape=(3, 4, 8, 8),
    ),
    Case("compile.transpose-pair", "NNNENN", transposed_twice),
    Case("compile.transpose-pair", "NNNENN", lambda n, x: n.op("Transpose", x, perm=[0, 1, 2, 3])),
    Case(
        "compile.batch-lost",
        "NNNENN",
        lambda n, x: [n.conv("x", 4, 4), n.op("Transpose", x, perm=[0, 2, 3, 1])],
        shape=(2, 4, 8, 8),
    ),
    Case("precision.mixed-ranges", "WWWWWW", boxes_and_scores),
    Case("precision.mixed-ranges", "------", lambda n, x: boxes_and_scores(n, x, stride=1)),
    Case("precision.mixed-ranges", "------", boxes_and_scores, options={"tensor_bits": 16}),
    Case("precision.large-mask", "WWWWWW", lambda n, x: masked(n, x, 10_000)),
    Case(
        "precision.large-mask",
        "WWWWWW",
        lambda n, x: masked(n, x, np.inf),
        options={"deny_list": "Add"},
    ),
    Case("precision.large-mask", "------", lambda n, x: masked(n, x, 100)),
    Case(
        "precision.wide-clip",
        "WWWWWW",
        lambda n, x: n.op("HardSigmoid", clipped(n, x, -1000, 1000)),
    ),
    Case(
        "precision.wide-clip",
        "WWWWWW",
        lambda n, x: clipped(n, x, -1e9, 1e9),
        options={"tensor_bits": 16},
    ),
    Case("precision.wide-clip", "------", lambda n, x: clipped(n, x, -100, 100)),
]
