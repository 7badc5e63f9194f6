"""Writes the sample models. From the repository's root: python -m sample_models.build"""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from sample_models.onnx_builder import Net
from sample_models.tflite_builder import Lite

ANCHORS = ([10, 13, 16, 30, 33, 23], [30, 61, 62, 45, 59, 119])
PROTOTXT = """name: "detector"
tidl_yolo {
  name: "detector"
  in_width: 64
  in_height: 64
  yolo_param { input: "head8_out" anchor_width: [10, 16, 33] anchor_height: [13, 30, 23] }
  yolo_param { input: "head16_out" anchor_width: [30, 62, 59] anchor_height: [61, 45, 119] }
  detection_output_param {
    num_classes: 2
    share_location: true
    background_label_id: -1
    nms_param { nms_threshold: 0.45 top_k: 100 }
    code_type: CODE_TYPE_YOLO_V5
    keep_top_k: 100
    confidence_threshold: 0.25
  }
  output: "detections_out"
}
"""


def stem(net: Net, x: str, widths: Sequence[int]) -> str:
    for channels, filters in pairwise(widths):
        x = net.op("Relu", net.conv(x, channels, filters, stride=2))
    return x


def classify(net: Net, x: str, channels: int) -> Net:
    features = net.op("Flatten", net.op("GlobalAveragePool", x))
    net.op("Softmax", net.op("Gemm", features, net.weight(16, channels), net.weight(16), transB=1))
    return net


def classifier(batch: int | str = 1) -> Net:
    net = Net()
    return classify(net, stem(net, net.input(batch, 3, 64, 64, name="image"), (3, 8, 16, 32)), 32)


def lost_scale() -> Net:
    """HardSwish spelled out, as Paddle exports it, before a depthwise convolution."""
    net = Net()
    x = net.conv(net.input(1, 3, 64, 64, name="image"), 3, 16, stride=2, name="stem/conv")
    gate = net.op("Clip", net.op("Add", x, net.constant(3)), net.constant(0), net.constant(6))
    x = net.op("Div", net.op("Mul", x, gate), net.constant(6), name="stem/hardswish")
    net.op("Conv", x, net.weight(16, 1, 3, 3), group=16, pads=[1] * 4, name="block/depthwise")
    return net


def cut_in_two() -> Net:
    """A classifier with YOLO's pyramid of 5x5 pools in the middle."""
    net = Net()
    pyramid = [stem(net, net.input(1, 3, 64, 64, name="image"), (3, 8, 16))]
    for level in range(3):
        pyramid.append(
            net.op(
                "MaxPool", pyramid[-1], name=f"sppf/pool{level}", kernel_shape=[5, 5], pads=[2] * 4
            )
        )
    return classify(
        net, net.op("Relu", net.conv(net.op("Concat", *pyramid, axis=1), 64, 32, kernel=1)), 32
    )


def detector(
    anchors: Sequence[Sequence[float]] = ANCHORS,
    classes: int = 2,
    thresholds: tuple[float, float, int] | None = (0.25, 0.45, 100),
) -> Net:
    """A small YOLOv5, with its decoding and, given thresholds, its suppression."""
    net, width, rows = Net(), 5 + classes, []
    x = stem(net, net.input(1, 3, 64, 64, name="image"), (3, 8, 8))
    for level, sides in enumerate(anchors):
        x, stride, count = stem(net, x, (8, 8)), 8 << level, len(sides) // 2
        cells = 64 // stride
        head = net.conv(x, 8, count * width, kernel=1, name=f"head{stride}")
        boxes = net.op("Reshape", head, net.integers(1, count, width, cells, cells))
        odds = net.op("Sigmoid", net.op("Transpose", boxes, perm=[0, 1, 3, 4, 2]))
        centre, size, scores = net.many("Split", 3, odds, net.integers(2, 2, width - 4), axis=4)
        grid = np.stack(np.meshgrid(range(cells), range(cells)), -1)[None, None] - 0.5
        centre = net.op(
            "Mul",
            net.op("Add", net.op("Mul", centre, net.constant(2)), net.constant(grid)),
            net.constant(stride),
        )
        size = net.op("Pow", net.op("Mul", size, net.constant(2)), net.constant(2))
        size = net.op("Mul", size, net.constant(np.reshape(sides, (1, count, 1, 1, 2))))
        rows.append(
            net.op(
                "Reshape",
                net.op("Concat", centre, size, scores, axis=4),
                net.integers(1, -1, width),
            )
        )
    decoded = net.op("Concat", *rows, axis=1)
    if thresholds:
        score, overlap, most = thresholds
        boxes, objectness, odds = net.many("Split", 3, decoded, net.integers(4, 1, classes), axis=2)
        scores = net.op("Transpose", net.op("Mul", odds, objectness), perm=[0, 2, 1])
        limits = net.integers(most), net.constant([overlap]), net.constant([score])
        kept = net.op("NonMaxSuppression", boxes, scores, *limits, center_point_box=1)
        net.op(
            "Gather",
            decoded,
            net.op("Gather", kept, net.constant(2, "int64"), axis=1),
            axis=1,
            name="detections",
        )
    return net


def mlp(rows: int | str) -> Net:
    net = Net()
    x = net.input(rows, 12, name="features")
    for layer, (before, after) in enumerate(pairwise((12, 32, 32, 16, 4))):
        x = net.op(
            "Gemm",
            net.op("Relu", x) if layer else x,
            net.weight(after, before),
            net.weight(after),
            transB=1,
        )
    return net


def many_outputs(path: Path, count: int) -> Path:
    net = Net(opset=11, ir_version=6)
    features = stem(net, net.input(1, 3, 32, 32, name="image"), (3, 4))
    return net.save(
        path, [net.conv(features, 4, 2, kernel=1, name=f"task{task}") for task in range(count)]
    )


def lite_classifier() -> Lite:
    lite = Lite()
    x = lite.conv(lite.input(1, 64, 64, 3, name="image"), 8, stride=2, name="conv1")
    x = lite.conv(
        lite.op("HARD_SWISH", [x], lite.shapes[x], name="hard_swish"), 16, stride=2, name="conv2"
    )
    x = lite.op("MEAN", [x, lite.constant([1, 2], "int32")], (1, 16), "ReducerOptions", name="pool")
    dense = lite.constant(lite.random.normal(0, 0.1, (16, 16))), lite.constant(np.zeros(16))
    x = lite.op("FULLY_CONNECTED", [x, *dense], (1, 16), "FullyConnectedOptions", name="logits")
    lite.op("SOFTMAX", [x], (1, 16), "SoftmaxOptions", name="scores", Beta=1.0)
    return lite


def one_column_pad() -> Lite:
    """An upsampled map is one column short of the map that it is joined to."""
    lite = Lite()
    skip, small = (
        lite.input(1, 128, 153, 8, name="skip"),
        lite.input(1, 64, 76, 128, name="features"),
    )
    large = lite.op(
        "RESIZE_NEAREST_NEIGHBOR",
        [small, lite.constant([128, 152], "int32")],
        (1, 128, 152, 128),
        name="resize",
    )
    column = lite.constant([[0, 0], [0, 0], [0, 1], [0, 0]], "int32")
    padded = lite.op("PAD", [large, column], (1, 128, 153, 128), name="pad")
    joined = lite.op(
        "CONCATENATION",
        [padded, skip],
        (1, 128, 153, 136),
        "ConcatenationOptions",
        name="concat",
        Axis=3,
    )
    lite.conv(joined, 4, kernel=1, name="conv")
    return lite


def build(folder: Path) -> None:
    forum = folder / "forum"
    forum.mkdir(exist_ok=True)
    classifier().save(folder / "classifier.onnx")
    classifier("batch").save(folder / "dynamic_input.onnx")
    cut_in_two().save(folder / "cut_in_two.onnx")
    lost_scale().save(folder / "lost_scale.onnx")
    detector().save(folder / "detector.onnx")
    (folder / "detector.prototxt").write_text(PROTOTXT)
    lite_classifier().save(folder / "classifier.tflite")
    mlp(20).save(forum / "mlp.onnx")
    mlp("rows").save(forum / "mlp_dynamic.onnx")
    one_column_pad().save(forum / "pad.tflite")
    for count in (21, 29, 35):
        many_outputs(forum / f"outputs_{count}.onnx", count)


if __name__ == "__main__":
    build(Path(__file__).parent)
