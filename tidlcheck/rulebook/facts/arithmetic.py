"""Facts about matrix products, element-wise operators, activations and normalisations."""

import math
import struct

from tidlcheck.graph import Shape
from tidlcheck.nodes.operands import span
from tidlcheck.nodes.views import NodeView
from tidlcheck.rulebook.facts.registry import fact
from tidlcheck.words import dims


def _wide(shape: Shape) -> list[int]:
    """The axes, from the end, whose size is not 1."""
    return [axis - len(shape) for axis, size in enumerate(shape) if size != 1]


def _is_row(shape: Shape, length: int) -> bool:
    return shape in ((length,), (1, length))


@fact
def weight_rank(node: NodeView) -> int:
    """The rank of the constant operand, or of B."""
    return len((node.constants[0] if node.constants else node.input(1)).shape)


@fact
def bias_shape(node: NodeView) -> str:
    """The second constant's shape."""
    return dims(node.constants[1].shape)


@fact
def bias_fits_output(node: NodeView) -> bool:
    """The second constant is one row, as wide as the output."""
    return _is_row(node.constants[1].shape or (1,), node.output_shape[-1])


@fact
def bias_fits_weight_rows(node: NodeView) -> bool:
    """The bias is one row, as long as B's first dimension."""
    return _is_row(node.constants[1].shape, node.input(1).size(0))


@fact
def gemm_factors(node: NodeView) -> tuple[float, float]:
    """Alpha and beta."""
    return node.attribute("alpha", 1), node.attribute("beta", 1)


@fact
def output_rows(node: NodeView) -> int:
    """The number of output rows."""
    return node.output_shape[0]


@fact
def dense_size(node: NodeView) -> int:
    """The input's width times the output's."""
    return node.input(0).size(-1) * node.output_shape[-1]


@fact
def computed_bias(node: NodeView) -> bool:
    """The bias is variable."""
    variables = node.variables
    return len(variables) == 3 or (len(variables) == 2 and len(variables[1].shape) == 1)


@fact
def flat_input(node: NodeView) -> bool:
    """The input is 1 in every dimension but the batch and, at rank 4, the channels."""
    return all(size == 1 for size in node.x.shape[1:3])


@fact
def constant_shape(node: NodeView) -> str:
    """The constant's shape."""
    return dims(node.constants[0].shape)


@fact
def plain_constant_operand(node: NodeView) -> bool:
    """It has a constant with at most one dimension above 1."""
    return bool(node.constants) and len(_wide(node.constants[0].shape)) <= 1


def _matches_channels(node: NodeView, length: int) -> bool:
    rank = len(node.x.shape)
    channels_last = node.graph.format == "tflite" and rank == 4
    return rank >= 3 and node.x.size(-1 if channels_last else -3) == length


@fact
def constant_misses_channels(node: NodeView) -> bool:
    """The constant is a vector that TIDL lays along the channels, and does not match them."""
    shape = node.constants[0].shape if node.constants else ()
    if node.graph.format == "tflite" and len(shape) == 3:  # an out-of-range read, but a stable one
        return shape[:2] == (1, 1)
    wide = _wide(shape)
    if len(wide) != 1:
        return False
    if node.graph.format == "onnx":
        return wide == [-3] and not _matches_channels(node, shape[-3])
    return not _matches_channels(node, shape[wide[0]])


@fact
def slope_fits(node: NodeView) -> bool:
    """There is one slope, or one for each channel."""
    shape = node.constants[0].shape
    return not _wide(shape) or (_wide(shape) == [-3] and _matches_channels(node, shape[-3]))


def _clip_bound(node: NodeView, name: str, position: int, open_end: float) -> float:
    bound = node.input(position)
    if name in node.node.attributes or not bound.readable or not bound.numbers():
        return float(node.attribute(name, open_end))
    value = bound.numbers()[0]
    if isinstance(value, int):  # TIDL takes an integer's low 32 bits for a float
        (value,) = struct.unpack("<f", struct.pack("<I", value & 0xFFFFFFFF))
    return float(value)


@fact
def clip_min(node: NodeView) -> float:
    """The minimum."""
    return _clip_bound(node, "min", 1, -math.inf)


@fact
def clip_max(node: NodeView) -> float:
    """The maximum."""
    return _clip_bound(node, "max", 2, math.inf)


@fact
def in_gelu(node: NodeView) -> bool:
    """A Div or Mul feeds it and an Add reads it."""
    fed = any(feeder.op in ("Div", "Mul") for feeder in node.graph.feeders(node.node))
    return fed and any(reader.op == "Add" for reader in node.graph.readers(node.node))


@fact
def in_layernorm(node: NodeView) -> bool:
    """It is part of a spelled-out LayerNorm."""
    return node.node.index in node.context.placement.layernorm_parts


@fact
def one_per_channel(node: NodeView) -> bool:
    """It has one value for each channel."""
    channels = node.x.size(1) if len(node.x.shape) > 1 else 1
    return node.operand.source is not None and node.operand.source.shape == (channels,)


@fact
def leads_with_ones(node: NodeView) -> bool:
    """It is a vector, as TIDL counts from the front."""
    shape = node.operand.shape
    return all(size == 1 for size in shape[: max(0, span(shape) - 1)])


@fact
def groups(node: NodeView) -> int:
    """The number of groups."""
    return int(node.attribute("num_groups", 0))


@fact
def wide_dimensions(node: NodeView) -> int:
    """The number of later dimensions that exceed 1."""
    return len(_wide(node.x.sizes(slice(1, None))))
