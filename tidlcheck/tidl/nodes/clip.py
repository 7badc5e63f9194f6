"""The bounds of a Clip."""

import math
import struct

from tidlcheck.tidl.nodes.views import NodeView


def clip_min(node: NodeView) -> float:
    return _bound(node, "min", 1, -math.inf)


def clip_max(node: NodeView) -> float:
    return _bound(node, "max", 2, math.inf)


def _bound(node: NodeView, name: str, position: int, open_end: float) -> float:
    bound = node.input(position)
    if name in node.node.attributes or not bound.readable or not bound.numbers():
        return float(node.attribute(name, open_end))
    value = bound.numbers()[0]
    if isinstance(value, int):  # TIDL takes an integer's low 32 bits for a float
        (value,) = struct.unpack("<f", struct.pack("<I", value & 0xFFFFFFFF))
    return float(value)
