"""The families of detectors, told apart by their heads."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from tidlcheck.model.detectors.roles import Role, role_of
from tidlcheck.model.detectors.walks import (
    ARITHMETIC,
    MOVES,
    PICKS,
    ahead,
    last_convolutions,
    map_of,
    op_of,
    shape_of,
)
from tidlcheck.model.graph import Graph, Node
from tidlcheck.targets.rule_files import table

_BOX = 4
_BOX_AND_OBJECTNESS = 5
BOX_DISTRIBUTIONS = 64  # all that TIDL's type 8 reads: four sides, of 16 bins each
# By the role of a third head in Ultralytics' models.
_TASKS: dict[Role, tuple[str, str]] = {
    "angle": ("oriented", "TIDL's layer decodes no angle, and even a box's centre depends on it"),
    "points": ("pose", "TIDL's layer would drop its key points"),
    "raw": ("segmentation", "TIDL's layer would drop its masks"),
}


class Scale(NamedTuple):
    box: Node  # for YOLOv3, YOLOv5 and YOLOX, the one head
    classes: Node | None = None
    anchors: int = 1


class Found(NamedTuple):
    family: str
    scales: Sequence[Scale]  # the finest first
    class_count: int
    obstacle: str = ""  # why TIDL's detection layer cannot stand in for this model's decoding
    further_heads: Sequence[Node] = ()
    has_softmax: bool = False  # for its scores
    variant: str = ""  # of a family that TIDL treats as one

    @property
    def name(self) -> str:
        return self.variant or self.family

    @property
    def meta_arch_type(self) -> int | None:
        return None if self.obstacle else int(table("detector-types")[self.family])

    @property
    def heads(self) -> list[Node]:
        main = [head for scale in self.scales for head in (scale.box, scale.classes) if head]
        return [*main, *self.further_heads]

    def beyond_heads(self, graph: Graph) -> set[int]:
        return graph.downstream(self.heads) - {head.index for head in self.heads}


@lru_cache(maxsize=4)
def recognise(graph: Graph) -> Found | None:
    ends = sorted(last_convolutions(graph), key=lambda node: -map_of(graph, node)[1])
    finders: tuple[Callable[[Graph, list[Node]], Found | None], ...] = (
        _yolox, _ultralytics, _joined_by_role, _anchored_yolo, _rt_detr,
    )  # fmt: skip
    return next(filter(None, (find(graph, ends) for find in finders)), None) if ends else None


def _channels(graph: Graph, node: Node) -> int:
    return map_of(graph, node)[0]


def _joined_by(graph: Graph, node: Node, through: frozenset[str] = MOVES) -> Node | None:
    return next(
        (reader for reader in ahead(graph, node, through) if op_of(reader) == "Concat"), None
    )


def _anchors_and_width(graph: Graph, head: Node) -> tuple[int, int] | None:
    """Reads both from the head's Reshape: to [N, anchors, 5 + classes, H, W] or [..., 5 + classes]."""
    channels, *plane = map_of(graph, head)
    for node in ahead(graph, head, MOVES | {"Sigmoid"}):
        shape = shape_of(graph, node) if op_of(node) == "Reshape" else ()
        if len(shape) == 5 and list(shape[3:]) == plane and shape[1] * shape[2] == channels:
            return shape[1], shape[2]
        if (
            graph.format == "tflite"
            and len(shape) > 2
            and 0 < shape[-1] < channels
            and not channels % shape[-1]
        ):
            return channels // shape[-1], shape[-1]
    return None


def _anchored_yolo(graph: Graph, ends: list[Node]) -> Found | None:
    layouts = {head: layout for head in ends if (layout := _anchors_and_width(graph, head))}
    widths = {width for _, width in layouts.values()}
    if len(layouts) < 2 or len(widths) != 1 or min(widths) <= _BOX_AND_OBJECTNESS:
        return None
    scales = [Scale(head, anchors=anchors) for head, (anchors, _) in layouts.items()]
    decoding = set(
        map(op_of, ahead(graph, scales[0].box, MOVES | PICKS | ARITHMETIC | {"Sigmoid"}))
    )
    dropped = "it has further heads, such as masks or key points, which TIDL's layer would drop"
    family = "YOLOv3" if "Exp" in decoding else "YOLOv5"
    obstacle = dropped if len(ends) > len(scales) else ""
    return Found(family, scales, widths.pop() - _BOX_AND_OBJECTNESS, obstacle)


def _yolox(graph: Graph, ends: list[Node]) -> Found | None:
    """Finds heads that are each a Concat of a box, an objectness and a class convolution."""
    sigmoid = frozenset({"Sigmoid"})
    scales = []
    counts = set()
    activated = False
    for join in dict.fromkeys(filter(None, (_joined_by(graph, end, sigmoid) for end in ends))):
        feeders = graph.feeders(join)
        parts = [map_of(graph, f)[:1] for f in feeders if len(shape_of(graph, f)) == 4]
        if len(parts) == 3 and parts[:2] == [(_BOX,), (1,)] and len(shape_of(graph, join)) == 4:
            scales.append(Scale(join))
            counts.add(parts[2][0])
            activated |= any(op_of(feeder) == "Sigmoid" for feeder in feeders)
    if len(scales) < 2 or len(counts) != 1:
        return None
    twice = "its scores pass a Sigmoid before they are joined, and TIDL's layer applies its own; export it without them"
    return Found("YOLOX", scales, counts.pop(), twice if activated else "")


def _ultralytics(graph: Graph, ends: list[Node]) -> Found | None:
    """Finds at each scale a head of a box's sides, one of classes, and perhaps a third."""
    if len(ends) < 4:
        return None
    scales = []
    further = []
    kinds = set()
    for plane in dict.fromkeys(map_of(graph, end)[1:] for end in ends):
        roles = {end: role_of(graph, end) for end in ends if map_of(graph, end)[1:] == plane}
        boxes = [head for head, role in roles.items() if role in ("bins", "sides")]
        classes = [head for head, role in roles.items() if role == "sigmoid"]
        others = [head for head in roles if head not in (*boxes, *classes)]
        if boxes and (len(boxes), len(classes)) != (1, 1):
            return None
        if boxes:
            scales.append(Scale(boxes[0], classes[0]))
            further += others
            tasks = tuple(roles[head] for head in others)
            kinds.add(
                (roles[boxes[0]], _channels(graph, boxes[0]), _channels(graph, classes[0]), tasks)
            )
    if len(scales) < 2 or len(kinds) != 1:
        return None
    role, box_channels, count, tasks = kinds.pop()
    if tasks:
        task = _TASKS.get(tasks[0]) if len(tasks) == 1 else None
        return task and Found(task[0], scales, count, task[1], further)
    if role == "sides":
        return Found(
            "YOLO26", scales, count, "its boxes come as 4 values, and TIDL's type 8 always reads 64"
        )
    bins = f"its boxes have {box_channels // _BOX} bins a side, and TIDL's layer always reads 16"
    obstacle = "" if box_channels == BOX_DISTRIBUTIONS else bins
    return Found("YOLOv8", scales, count, obstacle, variant=_variant_of_v8(graph))


def _variant_of_v8(graph: Graph) -> str:
    """Later generations keep YOLOv8's outputs, and add attention."""
    operators = {node.op for node in graph.nodes}
    if operators.isdisjoint(("MatMul", "BATCH_MATMUL")):
        return ""
    return "YOLOv10-style" if operators & {"TopK", "TOPK_V2"} else "YOLO11-style"


def _joined_by_role(graph: Graph, ends: list[Node]) -> Found | None:
    """Finds box heads that flow into one Concat, class heads into another, and FCOS's into a third."""
    joins: dict[Node, list[Node]] = {}
    for end in ends:
        if join := _joined_by(graph, end, MOVES | {"Sigmoid", "Relu"}):
            joins.setdefault(join, []).append(end)
    if (
        len(joins) not in (2, 3)
        or len({len(heads) for heads in joins.values()}) != 1
        or len(ends) < 4
    ):
        return None
    roles = [(role_of(graph, heads[0]), heads) for heads in joins.values()]
    scores: list[tuple[Role, list[Node]]] = [
        (role, heads) for role, heads in roles if role in ("sigmoid", "softmax")
    ]
    boxes: list[tuple[Role, list[Node]]] = [
        (role, heads) for role, heads in roles if role not in ("sigmoid", "softmax")
    ]
    if not scores and len(boxes) == 2:  # TFLite's own post-processing may convert the scores itself
        boxes.sort(
            key=lambda pair: (
                shape_of(graph, _joined_by(graph, pair[1][0]) or pair[1][0])[-1:] != (_BOX,)
            )
        )
        scores = [boxes.pop()] if any(node.op == "CUSTOM" for node in graph.nodes) else []
    if len(boxes) != 1 or not scores:
        return None
    scores.sort(key=lambda pair: -_channels(graph, pair[1][0]))
    (box_role, box_heads) = boxes[0]
    (class_role, class_heads) = scores[0]
    scales = [
        Scale(b, c, _channels(graph, b) // _BOX)
        for b, c in zip(box_heads, class_heads, strict=True)
    ]
    counts = set()
    for scale, head in zip(scales, class_heads, strict=True):
        if _channels(graph, scale.box) % _BOX or _channels(graph, head) % scale.anchors:
            return None
        counts.add(_channels(graph, head) // scale.anchors)
    anchors = {scale.anchors for scale in scales}
    if len(counts) != 1:
        return None
    if len(scores) == 2:
        is_fcos = box_role == "sides" and _channels(graph, scores[1][1][0]) == 1
        obstacle = "TIDL's layer reads no separate centreness"
        return Found("FCOS", scales, counts.pop(), obstacle, scores[1][1]) if is_fcos else None
    if class_role == "softmax" or len(anchors) > 1 or graph.format == "tflite":
        return Found("SSD", scales, counts.pop(), has_softmax=class_role == "softmax")
    return Found("RetinaNet", scales, counts.pop()) if anchors != {1} else None


def _rt_detr(graph: Graph, _: list[Node]) -> Found | None:
    """Finds boxes and scores that each end in a Sigmoid before the last TopK."""
    picks = [node for node in graph.in_flow_order if node.op == "TopK"]
    if len(picks) < 2 or all(node.op != "GridSample" for node in graph.nodes):
        return None
    sigmoids = [
        n for n in graph.in_flow_order if n.op == "Sigmoid" and len(shape_of(graph, n)) == 3
    ]
    scores = [n for n in sigmoids if picks[-1] in ahead(graph, n, MOVES | PICKS | {"ReduceMax"})]
    boxes = [n for n in sigmoids if n not in scores and shape_of(graph, n)[2] == _BOX]
    if not (scores and boxes):
        return None
    obstacle = "TIDL's layer decodes heads on feature maps, not queries"
    return Found(
        "RT-DETR", [Scale(boxes[-1], scores[-1])], shape_of(graph, scores[-1])[2], obstacle
    )
