"""The families of detectors, told apart by their heads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from tidlcheck.detect.walks import MOVES, PICKS, ahead, last_convolutions, shape_of
from tidlcheck.graph import Graph, Node
from tidlcheck.targets.rule_files import table

_BOX = 4
_BOX_AND_OBJECTNESS = 5
_BOX_DISTRIBUTIONS = 64  # YOLOv8: four sides, of 16 bins each
_ARITHMETIC = frozenset(("Add", "Sub", "Mul", "Div"))


@dataclass(frozen=True)
class Scale:
    box: Node  # for YOLOv3, YOLOv5 and YOLOX, the one head
    classes: Node | None = None
    anchors: int = 1


@dataclass(frozen=True)
class Found:
    family: str
    scales: Sequence[Scale]  # the finest first
    class_count: int
    obstacle: str = ""  # why TIDL's detection layer cannot stand in for this model's decoding

    @property
    def meta_arch_type(self) -> int:
        return int(table("detector-types")[self.family])

    @property
    def heads(self) -> list[Node]:
        return [head for scale in self.scales for head in (scale.box, scale.classes) if head]

    def beyond_heads(self, graph: Graph) -> set[int]:
        return graph.downstream(self.heads) - {head.index for head in self.heads}


@lru_cache(maxsize=4)
def recognise(graph: Graph) -> Found | None:
    if graph.format != "onnx":
        return None
    ends = sorted(last_convolutions(graph), key=lambda node: -shape_of(graph, node)[2])
    finders: tuple[Callable[[Graph, list[Node]], Found | None], ...] = (
        _yolox,
        _yolov8,
        _ssd,
        _anchored_yolo,
    )
    return next(filter(None, (find(graph, ends) for find in finders)), None) if ends else None


def _channels(graph: Graph, node: Node) -> int:
    return shape_of(graph, node)[1]


def _joined_by(graph: Graph, node: Node, through: frozenset[str] = MOVES) -> Node | None:
    return next((reader for reader in ahead(graph, node, through) if reader.op == "Concat"), None)


def _anchored_yolo(graph: Graph, ends: list[Node]) -> Found | None:
    """Each head is reshaped to [N, anchors, 5 + classes, H, W]."""
    scales, widths = [], set()
    for head in ends:
        _, channels, *plane = shape_of(graph, head)
        shapes = (
            shape_of(graph, node)
            for node in ahead(graph, head, MOVES | {"Sigmoid"})
            if node.op == "Reshape"
        )
        for shape in shapes:
            if len(shape) == 5 and list(shape[3:]) == plane and shape[1] * shape[2] == channels:
                scales.append(Scale(head, anchors=shape[1]))
                widths.add(shape[2])
                break
    if len(scales) < 2 or len(widths) != 1 or min(widths) <= _BOX_AND_OBJECTNESS:
        return None
    decoding = {
        node.op for node in ahead(graph, scales[0].box, MOVES | PICKS | _ARITHMETIC | {"Sigmoid"})
    }
    family = "YOLOv3" if "Exp" in decoding else "YOLOv5"
    return Found(
        family, scales, widths.pop() - _BOX_AND_OBJECTNESS, _extra_branches(len(ends) - len(scales))
    )


def _yolox(graph: Graph, ends: list[Node]) -> Found | None:
    """Each head is a Concat of a box, an objectness and a class convolution."""
    sigmoid = frozenset({"Sigmoid"})
    scales, counts, activated = [], set(), False
    for join in dict.fromkeys(filter(None, (_joined_by(graph, end, sigmoid) for end in ends))):
        feeders = graph.feeders(join)
        parts = [shape_of(graph, feeder)[1:2] for feeder in feeders]
        if len(parts) == 3 and parts[:2] == [(_BOX,), (1,)] and len(shape_of(graph, join)) == 4:
            scales.append(Scale(join))
            counts.add(parts[2][0])
            activated |= any(feeder.op == "Sigmoid" for feeder in feeders)
    if len(scales) < 2 or len(counts) != 1:
        return None
    twice = "its scores pass a Sigmoid before they are joined, and TIDL's layer applies its own; export it without them"
    return Found("YOLOX", scales, counts.pop(), twice if activated else "")


def _yolov8(graph: Graph, ends: list[Node]) -> Found | None:
    """At each scale a convolution of box distributions, which a Softmax reads, and one of classes."""
    scales, counts, extra = [], set(), 0
    for plane in dict.fromkeys(shape_of(graph, end)[2:] for end in ends):
        heads = [end for end in ends if shape_of(graph, end)[2:] == plane]
        reach = {h: {n.op for n in ahead(graph, h, MOVES | PICKS | {"Concat"})} for h in heads}
        boxes = [
            h for h in heads if _channels(graph, h) == _BOX_DISTRIBUTIONS and "Softmax" in reach[h]
        ]
        if len(boxes) > 1:  # with as many classes, the boxes are the first that is joined
            join = _joined_by(graph, boxes[0], frozenset())
            boxes = graph.feeders(join)[:1] if join else []
        classes = [h for h in heads if h not in boxes and "Sigmoid" in reach[h]]
        classes.sort(
            key=lambda head: not boxes or _joined_by(graph, head) is not _joined_by(graph, boxes[0])
        )
        if boxes and classes:
            scales.append(Scale(boxes[0], classes[0]))
            counts.add(_channels(graph, classes[0]))
            extra += len(heads) - 2
    if len(scales) < 2 or len(counts) != 1:
        return None
    return Found("YOLOv8", scales, counts.pop(), _extra_branches(extra))


def _ssd(graph: Graph, ends: list[Node]) -> Found | None:
    """All box heads flow into one Concat of [N, boxes, 4], and all class heads into another."""
    through = MOVES | {"Sigmoid"}
    joins: dict[Node, list[Node]] = {}
    for end in ends:
        if join := _joined_by(graph, end, through):
            joins.setdefault(join, []).append(end)
    if len(joins) != 2 or len({len(heads) for heads in joins.values()}) != 1 or len(ends) < 4:
        return None
    converters = {
        join: {n.op for head in heads for n in ahead(graph, head, MOVES | {"Concat"})}
        & {"Softmax", "Sigmoid"}
        for join, heads in joins.items()
    }
    box_join, class_join = sorted(joins, key=lambda join: bool(converters[join]))
    if converters[box_join] or len(converters[class_join]) != 1:
        return None
    scales = [
        Scale(b, c, _channels(graph, b) // _BOX)
        for b, c in zip(joins[box_join], joins[class_join], strict=True)
    ]
    counts = set()
    for scale, head in zip(scales, joins[class_join], strict=True):
        if _channels(graph, scale.box) % _BOX or _channels(graph, head) % scale.anchors:
            return None
        counts.add(_channels(graph, head) // scale.anchors)
    family = "SSD" if "Softmax" in converters[class_join] else "RetinaNet"
    return Found(family, scales, counts.pop()) if len(counts) == 1 else None


def _extra_branches(count: int) -> str:
    return (
        "it has further heads, such as masks or key points, which TIDL's layer would drop"
        if count
        else ""
    )
