"""Reads anchors and thresholds from a detector's own decoding."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tidlcheck.model.detectors.families import Found, Scale
from tidlcheck.model.detectors.walks import MOVES, PICKS, ahead, constant, single
from tidlcheck.model.graph import Graph, Node

Anchors = list[tuple[float, float]]
_LONGEST_DECODING = 24


def anchors_of(graph: Graph, scale: Scale) -> Anchors | None:
    """Finds the anchors by following logits of 0 through the decoding."""
    for sizes in _sizes_from(graph, scale.box, np.zeros(()), grown=False, steps=_LONGEST_DECODING):
        if sizes.ndim >= 2 and sizes.shape[-1] == 2:
            pairs = sizes.reshape(-1, 2)
            by_anchor = (
                pairs.reshape(scale.anchors, -1, 2) if not len(pairs) % scale.anchors else None
            )
            if (
                by_anchor is not None
                and (by_anchor == by_anchor[:, :1]).all()
                and (pairs > 0).all()
            ):
                return [(float(width), float(height)) for width, height in by_anchor[:, 0]]
    return None


def _sizes_from(graph: Graph, node: Node, value: Any, *, grown: bool, steps: int) -> Iterator[Any]:
    """The box sizes that the values lead to. `grown` says that the square or exponential is passed."""
    went_on = False
    for reader in graph.readers(node) if steps else ():
        others = [constant(graph, name) for name in reader.inputs if name not in node.outputs]
        factor = others[0] if len(others) == 1 else None
        if reader.op in MOVES | PICKS and not (grown and reader.op != "Identity"):
            result = value
            grows = False
        elif reader.op == "Sigmoid":
            result = 1 / (1 + np.exp(-value))
            grows = False
        elif reader.op == "Exp":
            result = np.exp(value)
            grows = True
        elif reader.op == "Mul" and not others:
            result = value * value
            grows = True
        elif grown and _halves_for_corners(graph, reader):
            continue
        elif reader.op in ("Mul", "Div", "Pow") and factor is not None:
            operation = {"Mul": np.multiply, "Div": np.divide, "Pow": np.power}[reader.op]
            result = operation(value, factor)
            grows = reader.op == "Pow"
        else:
            continue
        went_on = True
        yield from _sizes_from(graph, reader, result, grown=grown or grows, steps=steps - 1)
    if grown and not went_on:
        # Once the sizes are joined with the rest, a stride is surely theirs only if nothing is picked out.
        whole = _enlargements(graph, node, {"Concat", *MOVES})
        any_part = _enlargements(graph, node, {"Concat", *MOVES, *PICKS})
        if len(any_part) == len(whole) <= 1 and all(factor.size == 1 for factor in whole):
            yield np.asarray(value) * (whole[0].item() if whole else 1)


def _halves_for_corners(graph: Graph, node: Node) -> bool:
    halves = (node.op, single(graph, node, 1)) in (("Div", 2), ("Mul", 0.5))
    return halves and all(reader.op in ("Add", "Sub") for reader in graph.readers(node))


def _enlargements(graph: Graph, start: Node, through: set[str]) -> list[Any]:
    products = (node for node in ahead(graph, start, through) if node.op == "Mul")
    factors = (constant(graph, name) for node in products for name in node.inputs)
    return [factor for factor in factors if factor is not None and (factor > 1).any()]


def thresholds_of(graph: Graph, found: Found) -> tuple[dict[str, float], list[float]]:
    """The thresholds of the model's own suppression, by their names in the prototxt.

    Beside them come the higher limits of comparisons, which may be on scores or on something else.
    """
    tail = [graph.nodes[index] for index in sorted(found.beyond_heads(graph))]
    suppressions = [node for node in tail if node.op == "NonMaxSuppression"]
    if not suppressions:
        return {}, []
    suppression = suppressions[0]
    before = graph.upstream([suppression])
    comparisons = (node for node in tail if node.op in ("Greater", "GreaterOrEqual"))
    filters = {single(graph, node, 1) for node in comparisons if node.index in before}
    own = single(graph, suppression, 4)
    own = own if own is not None and 0 <= own < 1 else None
    compared = sorted(limit for limit in filters if limit is not None and (own or 0) < limit < 1)
    later = ahead(graph, suppression, {node.op for node in tail})
    finals = [single(graph, node, 1) for node in later if node.op == "TopK"]
    per_class = single(graph, suppression, 2)
    most = per_class if per_class is not None and 0 < per_class < 1 << 31 else None
    values = {
        "confidence_threshold": own or max(compared, default=own),
        "nms_threshold": single(graph, suppression, 3),
        "top_k": most,
        "keep_top_k": next(filter(None, finals), most),
    }
    return {name: value for name, value in values.items() if value is not None}, compared
