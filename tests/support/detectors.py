"""A small detector of each family but YOLOv5, which is a sample, with values planted in it."""

import numpy as np

from sample_models.build import stem
from sample_models.onnx_builder import Net

HEIGHT, WIDTH = 64, 96


def scales(net):
    """Each feature map with its stride and its numbers of rows and columns."""
    x = stem(net, net.input(1, 3, HEIGHT, WIDTH, name="image"), (3, 8, 8))
    for stride in (8, 16, 32):
        x = stem(net, x, (8, 8))
        yield x, stride, HEIGHT // stride, WIDTH // stride


def head(net, x, channels, name):
    return net.conv(x, 8, channels, kernel=1, name=name)


def reshaped(net, x, *shape):
    return net.op("Reshape", x, net.integers(*shape))


def suppressed(net, boxes, scores, thresholds):
    """Boxes are [1, N, 4], and scores [1, N, classes]."""
    score, overlap, most = thresholds
    limits = net.integers(most), net.constant([overlap]), net.constant([score])
    kept = net.op("NonMaxSuppression", boxes, net.op("Transpose", scores, perm=[0, 2, 1]), *limits)
    net.op("Gather", boxes, net.op("Gather", kept, net.constant(2, "int64"), axis=1), axis=1)
    return net


def yolo_tail(net, rows, classes, thresholds):
    boxes, objectness, odds = net.many("Split", 3, rows, net.integers(4, 1, classes), axis=2)
    scores = net.op("Mul", net.op("Sigmoid", odds), net.op("Sigmoid", objectness))
    return suppressed(net, boxes, scores, thresholds)


def yolov3(anchors, classes, thresholds, stride_for="sizes"):
    net, width, rows = Net(), 5 + classes, []
    for (x, stride, *plane), sides in zip(scales(net), anchors, strict=True):
        count = len(sides) // 2
        raw = reshaped(net, head(net, x, count * width, f"head{stride}"), 1, count, width, *plane)
        raw = net.op("Transpose", raw, perm=[0, 1, 3, 4, 2])
        centre, size, rest = net.many("Split", 3, raw, net.integers(2, 2, width - 4), axis=4)
        centre = net.op("Mul", net.op("Sigmoid", centre), net.constant(stride))
        in_cells = np.reshape(sides, (1, count, 1, 1, 2)) / stride
        size = net.op("Mul", net.op("Exp", size), net.constant(in_cells))
        if stride_for == "sizes":
            size = net.op("Mul", size, net.constant(stride))
        elif stride_for == "corners":
            half = net.op("Div", net.op("Mul", size, net.constant(stride)), net.constant(2))
            centre, size = net.op("Sub", centre, half), net.op("Add", centre, half)
        box = net.op("Concat", centre, size, axis=4)
        if stride_for in ("boxes", "columns"):
            box = net.op(
                "Mul", box, net.constant(stride if stride_for == "boxes" else [stride] * 4)
            )
        rows.append(reshaped(net, net.op("Concat", box, rest, axis=4), 1, -1, width))
    return yolo_tail(net, net.op("Concat", *rows, axis=1), classes, thresholds)


def yolox(classes, thresholds):
    net, rows = Net(), []
    for x, stride, _, _ in scales(net):
        parts = [head(net, x, channels, None) for channels in (4, 1, classes)]
        joined = net.op("Concat", *parts, axis=1, name=f"head{stride}")
        rows.append(reshaped(net, joined, 1, 5 + classes, -1))
    rows = net.op("Transpose", net.op("Concat", *rows, axis=2), perm=[0, 2, 1])
    return yolo_tail(net, rows, classes, thresholds)


def yolov8(classes, thresholds):
    net, rows = Net(), []
    for x, stride, _, _ in scales(net):
        parts = head(net, x, 64, f"box{stride}"), head(net, x, classes, f"class{stride}")
        rows.append(reshaped(net, net.op("Concat", *parts, axis=1), 1, 64 + classes, -1))
    joined = net.op("Concat", *rows, axis=2)
    bins, logits = net.many("Split", 2, joined, net.integers(64, classes), axis=1)
    bins = net.op("Transpose", reshaped(net, bins, 1, 4, 16, -1), perm=[0, 2, 1, 3])
    sides = reshaped(net, net.conv(net.op("Softmax", bins, axis=1), 16, 1, kernel=1), 1, 4, -1)
    boxes, scores = (
        net.op("Transpose", t, perm=[0, 2, 1]) for t in (sides, net.op("Sigmoid", logits))
    )
    return suppressed(net, boxes, scores, thresholds)


def ssd(anchors, classes, thresholds, converter="Softmax"):
    """With Sigmoid it is a RetinaNet."""
    net, rows = Net(), {"box": [], "class": []}
    for x, stride, _, _ in scales(net):
        for kind, width in (("box", 4), ("class", classes)):
            raw = head(net, x, anchors * width, f"{kind}{stride}")
            rows[kind].append(
                reshaped(net, net.op("Transpose", raw, perm=[0, 2, 3, 1]), 1, -1, width)
            )
    boxes, logits = (net.op("Concat", *parts, axis=1) for parts in rows.values())
    return suppressed(net, boxes, net.op(converter, logits), thresholds)


def ultralytics(classes, bins=16, third=None):
    """`third` is None, "angle", "points" or "masks". The class heads come first in the file."""
    net, widths = Net(), {"class": classes, "box": 4 * bins}
    widths |= {third: {"angle": 1, "points": 6, "masks": 32}[third]} if third else {}
    rows = {role: [] for role in widths}
    for x, stride, _, _ in scales(net):
        for role, width in widths.items():
            rows[role].append(reshaped(net, head(net, x, width, f"{role}{stride}"), 1, width, -1))
    joined = {role: net.op("Concat", *parts, axis=2) for role, parts in rows.items()}
    sides = joined["box"]
    if bins > 1:
        spread = net.op("Transpose", reshaped(net, sides, 1, 4, bins, -1), perm=[0, 2, 1, 3])
        sides = reshaped(
            net, net.conv(net.op("Softmax", spread, axis=1), bins, 1, kernel=1), 1, 4, -1
        )
    near, far = net.many("Split", 2, sides, axis=1)
    corners = net.op("Sub", net.weight(1, 2, 126), near), net.op("Add", net.weight(1, 2, 126), far)
    boxes = net.op("Mul", net.op("Concat", *corners, axis=1), net.constant(np.full(126, 32)))
    parts = [boxes, net.op("Sigmoid", joined["class"])]
    if third == "angle":
        parts.append(
            net.op("Cos", net.op("Mul", net.op("Sigmoid", joined[third]), net.constant(3.14)))
        )
    elif third:
        parts.append(
            net.op("Mul", joined[third], net.constant(2)) if third == "points" else joined[third]
        )
    net.op("Concat", *parts, axis=1)
    return net
