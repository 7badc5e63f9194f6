"""The boxes that a detector's outputs stand for, after decoding and suppression."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tidlcheck.model.detectors.families import Found
from tidlcheck.model.detectors.walks import map_of
from tidlcheck.model.graph import Graph

Array = NDArray[Any]
_BOX = 4
_SLACK = 1e-3  # by which the runtime's scores may pass 0 and 1


class Boxes(NamedTuple):
    corners: Array  # left, top, right and bottom of each
    scores: Array
    classes: Array

    def picked(self, chosen: Array | Sequence[int]) -> "Boxes":
        return Boxes(*(values[chosen] for values in self))


class Decoding(NamedTuple):
    """What the graph tells of the outputs. The rest is told from their values in float."""

    family: str = ""
    class_count: int = 0
    has_background: bool = False  # as its first class
    grids: tuple[
        tuple[int, int, float], ...
    ] = ()  # rows, columns and stride, if they are yet to be applied
    selects: bool = False  # the model picks its boxes itself


def decoding_of(graph: Graph, found: Found | None, *, selects: bool) -> Decoding:
    if found is None:
        return Decoding(selects=selects)
    grids = []
    if found.family == "YOLOX" and all(
        graph.nodes[i].op != "Exp" for i in found.beyond_heads(graph)
    ):
        height = (graph.tensors[graph.fed_inputs[0]].shape or (1, 1))[-2]
        planes = (map_of(graph, scale.box)[1:] for scale in found.scales)
        grids = [(rows, columns, height / rows) for rows, columns in planes]
    return Decoding(found.family, found.class_count, found.has_softmax, tuple(grids), selects)


def candidates(outputs: Sequence[Array], in_float: Sequence[Array], how: Decoding) -> Boxes | None:
    """The boxes of the first picture, before our suppression; None if the outputs have no known form."""
    pairs = [(_first(a), _first(b)) for a, b in zip(outputs, in_float, strict=True)]
    tables = [(own, exact) for own, exact in pairs if own.ndim == 2 and own.dtype.kind == "f"]
    boxes = next((pair for pair in tables if pair[0].shape[1] == _BOX), None)
    if boxes and len(pairs) > 1:
        return _from_parts(*boxes, [pair for pair in pairs if pair[0] is not boxes[0]], how)
    if not tables:
        return None
    rows, exact = tables[0]
    if how.selects and rows.shape[1] == _BOX + 2 and _is_whole(exact[:, -1]):
        return Boxes(rows[:, :_BOX], rows[:, _BOX], np.rint(rows[:, -1]))
    if how.selects and rows.shape[1] == _BOX + 1:
        labels = (own for own, _ in pairs if own.shape == rows.shape[:1])
        return Boxes(rows[:, :_BOX], rows[:, _BOX], next(labels, np.zeros(len(rows))))
    is_by_columns = len(rows) < rows.shape[1] and how.family != "RT-DETR"
    return _from_table(*((rows.T, exact.T) if is_by_columns else (rows, exact)), how, is_by_columns)


def _first(values: Array) -> Array:
    values = np.asarray(values)
    is_batch = values.ndim == 3 or (
        values.ndim == 2 and len(values) == 1 and values.shape[1] > _BOX + 2
    )
    return values[0] if is_batch and len(values) else values


def _is_whole(values: Array) -> bool:
    return bool((values == np.rint(values)).all())


def _are_scores(values: Array) -> Array:
    """For each column."""
    return np.asarray(((values >= -_SLACK) & (values <= 1 + _SLACK)).all(0))


def _from_table(rows: Array, exact: Array, how: Decoding, is_by_columns: bool) -> Boxes | None:
    """Rows of a centre, a size, perhaps an objectness, the classes' scores, and anything else."""
    has_objectness = how.family in ("YOLOv3", "YOLOv5", "YOLOX") or not (
        how.family or is_by_columns
    )
    count = int(np.cumprod(_are_scores(exact[:, _BOX:])).sum())
    count = min(count, how.class_count + has_objectness) if how.class_count else count
    if count <= has_objectness:
        return None
    scores = rows[:, _BOX : _BOX + count]
    scores = scores[:, 1:] * scores[:, :1] if has_objectness else scores
    centres, sizes = rows[:, :2], rows[:, 2:_BOX]
    if how.grids and len(rows) == sum(height * width for height, width, _ in how.grids):
        cells = np.array([(x, y, s) for h, w, s in how.grids for y in range(h) for x in range(w)])
        centres, sizes = (centres + cells[:, :2]) * cells[:, 2:], np.exp(sizes) * cells[:, 2:]
    elif (exact[:, 2:_BOX] < 0).any():  # they are not decoded
        return None
    return Boxes(
        np.hstack([centres - sizes / 2, centres + sizes / 2]), scores.max(1), scores.argmax(1)
    )


def _from_parts(
    corners: Array, exact: Array, others: Sequence[tuple[Array, Array]], how: Decoding
) -> Boxes | None:
    """Corners in one output, and scores in another: of each class, or of the one that a third names."""
    beside = [(own, floats) for own, floats in others if own.shape[:1] == corners.shape[:1]]
    scores = next(
        (own for own, f in beside if own.dtype.kind == "f" and _are_scores(f).all()), None
    )
    if scores is None or scores.ndim > 2 or (exact[:, 2:] < exact[:, :2]).any():
        return None
    if scores.ndim == 2:
        scores = scores[:, int(how.has_background and scores.shape[1] > 1) :]
        return Boxes(corners, scores.max(1), scores.argmax(1))
    labels = (own for own, _ in beside if own.ndim == 1 and own is not scores)
    return Boxes(corners, scores, next(labels, np.zeros(len(scores))))


def overlaps(corners: Array, others: Array) -> Array:
    """The intersection over the union, of one box with each of the others."""

    def area(first: Array, last: Array) -> Array:
        return np.asarray((last - first).clip(0).prod(-1))

    shared = area(np.maximum(corners[:2], others[:, :2]), np.minimum(corners[2:], others[:, 2:]))
    union = area(corners[:2], corners[2:]) + area(others[:, :2], others[:, 2:]) - shared
    return np.asarray(shared / np.maximum(union, np.finfo(np.float32).tiny))


def suppressed(boxes: Boxes, least_score: float, most_overlap: float, most: int) -> Boxes:
    """The best boxes, without those that a better one of their class overlaps."""
    left = np.flatnonzero(boxes.scores >= least_score)
    left = left[np.argsort(-boxes.scores[left], kind="stable")]
    kept: list[int] = []
    while left.size and len(kept) < most:
        kept.append(best := int(left[0]))
        left = left[1:]
        is_covered = overlaps(boxes.corners[best], boxes.corners[left]) > most_overlap
        left = left[~(is_covered & (boxes.classes[left] == boxes.classes[best]))]
    return boxes.picked(kept)
