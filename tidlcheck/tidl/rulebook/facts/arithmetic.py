"""Facts about matrix products, element-wise operators, activations and normalisations."""

from tidlcheck.base.terms import Shape
from tidlcheck.base.words import dims
from tidlcheck.tidl.nodes.clip import clip_max, clip_min
from tidlcheck.tidl.nodes.operands import entry, span
from tidlcheck.tidl.nodes.views import NodeView
from tidlcheck.tidl.rulebook.facts.registry import fact, of_node

of_node("bias_shape", "the second constant's shape", lambda node: dims(node.constant(1).shape))
of_node("output_rows", "the number of output rows", lambda node: entry(node.output_shape, 0))
of_node("constant_shape", "the constant's shape", lambda node: dims(node.constant(0).shape))
of_node("groups", "the number of groups", lambda node: int(node.attribute("num_groups", 0)))


def _wide(shape: Shape) -> list[int]:
    """The axes, from the end, whose size is not 1."""
    return [axis - len(shape) for axis, size in enumerate(shape) if size != 1]


def _is_row(shape: Shape, length: int) -> bool:
    return shape in ((length,), (1, length))


@fact("the rank of the constant operand, or of B")
def weight_rank(node: NodeView) -> int:
    return len((node.constant(0) if node.constants else node.input(1)).shape)


@fact("the second constant is one row, as wide as the output")
def bias_fits_output(node: NodeView) -> bool:
    return _is_row(node.constant(1).shape or (1,), entry(node.output_shape, -1))


@fact("the bias is one row, as long as B's first dimension")
def bias_fits_weight_rows(node: NodeView) -> bool:
    return _is_row(node.constant(1).shape, node.input(1).size(0))


@fact("alpha and beta")
def gemm_factors(node: NodeView) -> tuple[float, float]:
    return node.attribute("alpha", 1), node.attribute("beta", 1)


@fact("the input's width times the output's")
def dense_size(node: NodeView) -> int:
    return node.input(0).size(-1) * entry(node.output_shape, -1)


@fact("the bias is variable")
def computed_bias(node: NodeView) -> bool:
    variables = node.variables
    return len(variables) == 3 or (len(variables) == 2 and len(variables[1].shape) == 1)


@fact("the input is 1 in every dimension but the batch and, at rank 4, the channels")
def flat_input(node: NodeView) -> bool:
    return all(size == 1 for size in node.x.shape[1:3])


@fact("it has a constant with at most one dimension above 1")
def plain_constant_operand(node: NodeView) -> bool:
    return bool(node.constants) and len(_wide(node.constant(0).shape)) <= 1


def _matches_channels(node: NodeView, length: int) -> bool:
    rank = len(node.x.shape)
    channels_last = node.graph.format == "tflite" and rank == 4
    return rank >= 3 and node.x.size(-1 if channels_last else -3) == length


@fact("the constant is a vector that TIDL lays along the channels, and does not match them")
def constant_misses_channels(node: NodeView) -> bool:
    shape = node.constant(0).shape if node.constants else ()
    if node.graph.format == "tflite" and len(shape) == 3:  # an out-of-range read, but a stable one
        return shape[:2] == (1, 1)
    wide = _wide(shape)
    if len(wide) != 1:
        return False
    if node.graph.format == "onnx":
        return wide == [-3] and not _matches_channels(node, shape[-3])
    return not _matches_channels(node, shape[wide[0]])


@fact("there is one slope, or one for each channel")
def slope_fits(node: NodeView) -> bool:
    shape = node.constant(0).shape
    return not _wide(shape) or (_wide(shape) == [-3] and _matches_channels(node, shape[-3]))


fact("the minimum")(clip_min)
fact("the maximum")(clip_max)


@fact("a Div or Mul feeds it and an Add reads it")
def in_gelu(node: NodeView) -> bool:
    fed = any(feeder.op in ("Div", "Mul") for feeder in node.graph.feeders(node.node))
    return fed and any(reader.op == "Add" for reader in node.graph.readers(node.node))


@fact("it is part of a spelled-out LayerNorm")
def in_layernorm(node: NodeView) -> bool:
    return node.node.index in node.context.placement.layernorm_parts


@fact("it has one value for each channel")
def one_per_channel(node: NodeView) -> bool:
    channels = node.x.size(1) if len(node.x.shape) > 1 else 1
    return node.operand.source is not None and node.operand.source.shape == (channels,)


@fact("it is a vector, as TIDL counts from the front")
def leads_with_ones(node: NodeView) -> bool:
    shape = node.operand.shape
    return all(size == 1 for size in shape[: max(0, span(shape) - 1)])


@fact("the number of later dimensions that exceed 1")
def wide_dimensions(node: NodeView) -> int:
    return len(_wide(node.x.sizes(slice(1, None))))
