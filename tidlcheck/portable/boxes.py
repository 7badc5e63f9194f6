"""The boxes that a detector's outputs stand for, after decoding and suppression."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import NDArray

    Array = NDArray[Any]

_BOX = 4
_LARGEST_SHARE = 2
_SLACK = 1e-3  # by which the runtime's scores may pass 0 and 1


class Boxes(NamedTuple):
    corners: "Array"  # left, top, right and bottom of each
    scores: "Array"
    classes: "Array"

    def picked(self, chosen: "Array | Sequence[int]") -> "Boxes":
        return Boxes(*(values[chosen] for values in self))


class Decoding(NamedTuple):
    """What the graph tells of the outputs. The rest is told from their values in float."""

    family: str = ""
    class_count: int = 0
    has_background: bool = False  # as its first class
    grids: "tuple[tuple[int, int, float], ...]" = ()  # rows, columns and stride, if yet to be applied
    selects: bool = False  # the model picks its boxes itself
    places: "tuple[int, ...]" = ()  # of the boxes, the classes and the scores, if those are known
    is_y_first: bool = False


def candidates(
    outputs: "Sequence[Array]", in_float: "Sequence[Array]", how: Decoding
) -> "Boxes | None":
    """The boxes of the first picture, before our suppression; None if the outputs have no known form."""
    if how.places:
        corners, classes, scores = (np.ravel(outputs[place]) for place in how.places)
        order = [1, 0, 3, 2] if how.is_y_first else [0, 1, 2, 3]
        return Boxes(corners.reshape(-1, _BOX)[:, order], scores, classes)
    pairs = [(_first(a), _first(b)) for a, b in zip(outputs, in_float)]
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


def _first(values: "Array") -> "Array":
    values = np.asarray(values)
    is_batch = values.ndim == 3 or (
        values.ndim == 2 and len(values) == 1 and values.shape[1] > _BOX + 2
    )
    return values[0] if is_batch and len(values) else values


def _is_whole(values: "Array") -> bool:
    return bool((values == np.rint(values)).all())


def _are_scores(values: "Array") -> "Array":
    """For each column."""
    return np.asarray(((values >= -_SLACK) & (values <= 1 + _SLACK)).all(0))


def _from_table(
    rows: "Array", exact: "Array", how: Decoding, is_by_columns: bool
) -> "Boxes | None":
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
    if how.family == "oriented":  # the upright box around it
        cos, sin = np.abs(np.cos(rows[:, -1:])), np.abs(np.sin(rows[:, -1:]))
        sizes = sizes * cos + sizes[:, ::-1] * sin
    return Boxes(
        np.hstack([centres - sizes / 2, centres + sizes / 2]), scores.max(1), scores.argmax(1)
    )


def _from_parts(
    corners: "Array", exact: "Array", others: "Sequence[tuple[Array, Array]]", how: Decoding
) -> "Boxes | None":
    """Corners in one output, and scores in another: of each class, or of the one that a third names."""
    beside = [(own, floats) for own, floats in others if own.shape[:1] == corners.shape[:1]]
    scores = next(
        (own for own, f in beside if own.dtype.kind == "f" and _are_scores(f).all()), None
    )
    if scores is None or scores.ndim > 2 or (exact[:, 2:] < exact[:, :2]).any():
        return None
    if scores.ndim == 2:
        first = int(how.has_background and scores.shape[1] > 1)
        return Boxes(corners, scores[:, first:].max(1), scores[:, first:].argmax(1) + first)
    labels = (own for own, _ in beside if own.ndim == 1 and own is not scores)
    return Boxes(corners, scores, next(labels, np.zeros(len(scores))))


def overlaps(corners: "Array", others: "Array") -> "Array":
    """The intersection over the union, of one box with each of the others."""

    def area(first: "Array", last: "Array") -> "Array":
        sides = np.maximum(last - first, 0)
        return np.asarray(sides[..., 0] * sides[..., 1])

    shared = area(np.maximum(corners[:2], others[:, :2]), np.minimum(corners[2:], others[:, 2:]))
    union = area(corners[:2], corners[2:]) + area(others[:, :2], others[:, 2:]) - shared
    return np.asarray(shared / np.maximum(union, np.finfo(np.float32).tiny))


def suppressed(boxes: Boxes, least_score: float, most_overlap: float, most: int) -> Boxes:
    """The best boxes, without those that a better one of their class overlaps."""
    left = np.flatnonzero(boxes.scores >= least_score)
    left = left[np.argsort(-boxes.scores[left], kind="stable")]
    kept: list[int] = []
    while left.size and len(kept) < most:
        best = int(left[0])
        kept.append(best)
        left = left[1:]
        is_covered = overlaps(boxes.corners[best], boxes.corners[left]) > most_overlap
        left = left[~(is_covered & (boxes.classes[left] == boxes.classes[best]))]
    return boxes.picked(kept)


def in_pixels(boxes: Boxes, size: "tuple[int, int]") -> Boxes:
    """Some models give boxes from 0 to 1, and no graph says so. `size` is the input's width and height."""
    used = boxes.picked(boxes.classes >= 0)  # TIDL marks its spare rows with -1
    is_in_shares = len(used.corners) and np.median(used.corners[:, 2:]) < _LARGEST_SHARE
    return used._replace(corners=used.corners * (size * 2)) if is_in_shares else used
