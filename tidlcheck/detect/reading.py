"""Reads anchors and thresholds from a detector's own decoding."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tidlcheck.detect.families import Found, Scale
from tidlcheck.detect.walks import MOVES, PICKS, ahead, constant, single
from tidlcheck.graph import Graph, Node

Anchors = list[tuple[float, float]]
_LONGEST_DECODING = 24


def anchors_of(graph: Graph, scale: Scale) -> Anchors | None:
    """A box has its anchor's size when its logits are 0, so follow 0 through the decoding."""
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
    """`grown` says that the square or exponential has been passed, which only sizes go through."""
    went_on = False
    for reader in graph.readers(node) if steps else ():
        others = [constant(graph, name) for name in reader.inputs if name not in node.outputs]
        factor = others[0] if len(others) == 1 else None
        if reader.op in MOVES | PICKS and not (grown and reader.op != "Identity"):
            result, grows = value, False
        elif reader.op == "Sigmoid":
            result, grows = 1 / (1 + np.exp(-value)), False
        elif reader.op == "Exp":
            result, grows = np.exp(value), True
        elif reader.op == "Mul" and not others:
            result, grows = value * value, True
        elif reader.op in ("Mul", "Div", "Pow") and factor is not None:
            operation = {"Mul": np.multiply, "Div": np.divide, "Pow": np.power}[reader.op]
            result, grows = operation(value, factor), reader.op == "Pow"
        else:
            continue
        went_on = True
        yield from _sizes_from(graph, reader, result, grown=grown or grows, steps=steps - 1)
    if grown and not went_on:
        yield np.asarray(value)


def thresholds_of(graph: Graph, found: Found) -> dict[str, float]:
    """Those that the model's own suppression holds, by their names in the prototxt."""
    tail = [graph.nodes[index] for index in sorted(found.beyond_heads(graph))]
    suppressions = [node for node in tail if node.op == "NonMaxSuppression"]
    if not suppressions:
        return {}
    suppression = suppressions[0]
    before = graph.upstream([suppression])
    filters = {
        single(graph, n, 1)
        for n in tail
        if n.op in ("Greater", "GreaterOrEqual") and n.index in before
    }
    scores = [
        limit
        for limit in (single(graph, suppression, 4), *filters)
        if limit is not None and 0 <= limit < 1
    ]
    finals = [
        single(graph, n, 1)
        for n in ahead(graph, suppression, {n.op for n in tail})
        if n.op == "TopK"
    ]
    per_class = single(graph, suppression, 2)
    most = per_class if per_class is not None and 0 < per_class < 1 << 31 else None
    values = {
        "confidence_threshold": max(scores, default=None),
        "nms_threshold": single(graph, suppression, 3),
        "top_k": most,
        "keep_top_k": next(filter(None, finals), most),
    }
    return {name: value for name, value in values.items() if value is not None}
