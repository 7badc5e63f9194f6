"""The ONNX twin of a TFLite model computes what LiteRT does."""

import numpy as np
import onnxruntime
import pytest

from lite_dice import LiteDice, run_in_litert
from lite_rewrite_cases import CASES
from tidlcheck.model.frames.inputs import inputs_of
from tidlcheck.model.onnx.editing.weight_store import WeightStore
from tidlcheck.model.tflite.reader import read
from tidlcheck.model.tflite.twin.operators import TRANSLATIONS
from tidlcheck.model.tflite.twin.translating import twin_of

pytest.importorskip("ai_edge_litert")
UNARY = "ABS COS EXP FLOOR GELU L2_NORMALIZATION LOG LOG_SOFTMAX RELU_0_TO_1 RSQRT SIN SQRT"
RESIZES = [
    (op, {flag: True} if flag else {})
    for op in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
    for flag in ("", "AlignCorners", "HalfPixelCenters")
]


def others(d):
    """The operators that no rewrite's case has."""
    x = d.same("LOGISTIC", d.image(6, 8, 4))
    y = d.same("TANH", x)
    axis = d.constant(3, "int32")
    edges = d.integers((0, 0), (1, 2), (2, 1), (0, 0))
    masked = {"BeginMask": 2, "EndMask": 6, "ShrinkAxisMask": 1}
    bounds = [d.integers(0, 0, -2), d.integers(1, 0, 0), d.integers(1, -1, -2)]
    steps = {"dtype": "int8", "quantisation": (1 / 256, -128)}
    whole = d.op("CAST", [d.join("MUL", x, d.constant(9))], d.shapes[x], dtype="int32")
    d.outputs = [
        *(d.same(op, x) for op in UNARY.split()),
        *(d.same(op, x, y) for op in ("MAXIMUM", "MINIMUM", "POW", "SQUARED_DIFFERENCE")),
        *(d.mean(x, 1, -1, op=op) for op in ("REDUCE_MAX", "REDUCE_MIN", "SUM")),
        *(d.resize(x, op, factor, **flags) for op, flags in RESIZES for factor in (2, 3)),
        *(
            d.op(op, [x, axis], (1, 6, 8), table, dtype="int64", OutputType=4)
            for op, table in (("ARG_MAX", "ArgMaxOptions"), ("ARG_MIN", "ArgMinOptions"))
        ),
        whole,
        d.join("DIV", x, d.noise(8, 1)),
        d.same("DEQUANTIZE", d.same("QUANTIZE", x, **steps), version=2),
        d.op("BATCH_MATMUL", [x, y], (1, 6, 8, 8), "BatchMatMulOptions", AdjY=True),
        d.op("EXPAND_DIMS", [x, axis], (1, 6, 8, 1, 4)),
        d.op("GATHER", [x, d.integers(2, 0)], (1, 6, 8, 2), "GatherOptions", Axis=3),
        d.op("MIRROR_PAD", [x, edges], (1, 9, 11, 4), "MirrorPadOptions"),
        d.op("PADV2", [x, edges, d.constant(2)], (1, 9, 11, 4)),
        d.op("SLICE", [x, d.integers(0, 1, 2, 0), d.integers(1, -1, 3, 2)], (1, 5, 3, 2)),
        d.op("SPACE_TO_DEPTH", [x], (1, 3, 4, 16), "SpaceToDepthOptions", BlockSize=2),
        d.op(
            "SPLIT_V",
            [x, d.integers(2, -1), axis],
            (1, 6, 8, 2),
            "SplitVOptions",
            results=2,
            NumSplits=2,
        ),
        d.op("STRIDED_SLICE", [x, *bounds], (6, 4, 4), "StridedSliceOptions", **masked),
        d.op("UNPACK", [x], (1, 6, 8), "UnpackOptions", results=4, Num=4, Axis=-1),
    ]


def test_every_translation(tmp_path):
    met = set()
    for name, build in {**CASES, "others": others}.items():
        for seed in range(3):
            build(dice := LiteDice(seed))
            graph = read(path := dice.written(tmp_path / "m.tflite"))
            met.update(node.op for node in graph.nodes)
            feeds, expected = run_in_litert(path)
            store = WeightStore(tmp_path).emptied("weights")
            session = onnxruntime.InferenceSession(
                store.write_runnable(twin_of(graph, store).model, "twin")
            )
            turned = {each.name: each.for_twin(feeds[each.name]) for each in inputs_of(graph)}
            for output, wanted in zip(graph.outputs, expected, strict=True):
                (got,) = session.run([output], turned)
                op = graph.producers[output].op
                np.testing.assert_allclose(
                    np.moveaxis(got, 1, 3) if got.ndim == 4 else got,
                    wanted,
                    1e-4,
                    1 / 256 if op == "DEQUANTIZE" else 1e-4,  # the twin does not round
                    err_msg=f"{name}, seed {seed}, {op}",
                )
    assert set(TRANSLATIONS) - met == set()
