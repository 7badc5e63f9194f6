"""Operators that only move values."""

from itertools import accumulate
from math import prod

import numpy as np

from tidlcheck.advice.rewrites.registry import rewrite
from tidlcheck.advice.rewrites.site import Site, Value, require, require_room
from tidlcheck.advice.rewrites.tflite import ops
from tidlcheck.advice.rewrites.tflite.ops import CHANNELS
from tidlcheck.model.graph import Node
from tidlcheck.tidl.nodes.operands import known

_MISSING = "op.unsupported"


@rewrite("SPLIT SPLIT_V", _MISSING, "Turned a SPLIT into STRIDED_SLICEs", any_type=True)
def split_as_slices(site: Site) -> list[Value]:
    x, axis = (
        (site.input(1), site.integers(0)) if site.op == "SPLIT" else (site.x, site.integers(2))
    )
    require(x.dtype == "float32" and x.rank and len(axis) == 1)
    place = axis[0] % x.rank
    shapes = list(map(known, site.output_shapes))
    ends = accumulate(shape[place] for shape in shapes)
    whole = ops.shaped(site, x, ops.rank_4(x.shape))
    return [
        ops.shaped(site, ops.cut(site, whole, place + 4 - x.rank, end - shape[place], end), shape)
        for shape, end in zip(shapes, ends, strict=True)
    ]


def _starts(site: Site, node: Node) -> tuple[int, ...]:
    """Where a slice of step 1 begins, at rank 4."""
    shape = site.value(node.inputs[0]).shape
    begins, *rest = (site.view.context.operand(name).integers() for name in node.inputs[1:])
    require(len(begins) == len(shape) <= 4 and all(set(steps) == {1} for steps in rest[1:]))
    masks = ("ellipsis_mask", "new_axis_mask", "shrink_axis_mask")
    require(not any(map(node.attributes.get, masks)))
    open_ends = node.attributes.get("begin_mask", 0)
    starts = (
        0 if open_ends >> axis & 1 else slice(begin, None).indices(size)[0]
        for axis, (begin, size) in enumerate(zip(begins, shape, strict=True))
    )
    return (*[0] * (4 - len(shape)), *starts)


@rewrite(
    "SLICE STRIDED_SLICE",
    f"{_MISSING} slice.multi-axis slice.rank",
    "Cut one axis at a time, at rank 4",
)
def slice_by_axes(site: Site) -> Value:
    starts = _starts(site, site.view.node)
    return ops.at_rank_4(site, lambda x: ops.cropped(site, x, starts, ops.rank_4(site.shape)))


@rewrite(
    "STRIDED_SLICE",
    "compile.slice-pair",
    "Gave a cut its own copy of the cut before it",
    precedence=2,
)
def own_first_slice(site: Site) -> Value:
    first = site.producer(site.x.name, "STRIDED_SLICE")
    starts = np.add(_starts(site, first), _starts(site, site.view.node)).tolist()
    return ops.cropped(site, site.value(first.inputs[0]), starts, site.shape)


@rewrite(
    "EXPAND_DIMS RESHAPE SQUEEZE TRANSPOSE",
    f"{_MISSING} values.squeeze-layout reshape.no-shape-input compile.transpose",
    "Wrote a change of shape as a plain RESHAPE",
)
def as_reshape(site: Site) -> Value:
    require(site.op != "RESHAPE" or not site.has(1))
    if site.op == "TRANSPOSE":
        order = site.integers(1)
        require(sorted(order) == list(range(site.x.rank)))
        long_axes = [axis for axis in order if site.x.shape[axis] > 1]
        require(long_axes == sorted(long_axes))
    return ops.reshape(site, site.x, site.shape)


@rewrite(
    "RESHAPE", "compile.transpose", "Turned a channel shuffle into a 1x1 convolution", precedence=2
)
def shuffle_by_convolution(site: Site) -> Value:
    transpose = site.producer(site.x.name, "TRANSPOSE")
    x = site.value(site.producer(transpose.inputs[0], "RESHAPE").inputs[0])
    inner = site.value(transpose.inputs[0]).shape
    order = site.view.context.operand(transpose.inputs[1]).integers()
    require(x.rank == 4 and x.shape == site.shape and sorted(order) == list(range(len(inner))))
    require(prod(inner) == prod(x.shape))
    channels = x.shape[CHANNELS]
    require_room(x.shape, "int64")
    require_room((channels, channels))
    site.require_moderate()
    moved = np.arange(prod(inner)).reshape(inner).transpose(order).reshape(-1, channels)
    require((moved - moved[0] == channels * np.arange(len(moved))[:, None]).all())
    require(moved[0].max() < channels)
    return ops.pointwise(site, x, np.eye(channels)[moved[0]])


@rewrite("RESHAPE", "compile.lone-layer", "Turned a run of PACKs into a resize", precedence=3)
def packs_as_resize(site: Site) -> Value:
    second = site.producer(site.x.name, "PACK")
    first = site.producer(second.inputs[0], "PACK")
    require(all(pack.inputs == pack.inputs[:1] * 2 for pack in (first, second)))
    axes = [pack.attributes.get("axis") for pack in (first, second)]
    x = site.value(first.inputs[0])
    require(x.rank == 4 and axes in ([3, 2], [2, 4]))
    return ops.enlarged(site, x, 2)


@rewrite(
    "RESHAPE",
    "tensor.boundary-rank",
    "Turned the TILEs of an upsampling into a resize",
    precedence=5,
)
def tiles_as_resize(site: Site) -> Value:
    """Keras 3 writes UpSampling2D as a repeat of the rows, and then one of the columns."""
    require(len(site.shape) == 4)
    across = site.producer(site.x.name, "TILE")
    down = site.producer(_reshaped_from(site, across.inputs[0]), "TILE")
    x = site.value(_reshaped_from(site, down.inputs[0]))
    require(x.rank == 4)
    batch, height, width, channels = x.shape
    factor = site.shape[1] // height
    shapes = [site.value(name).shape for n in (down, across) for name in (n.inputs[0], *n.outputs)]
    rows = [(batch, height, count, width, channels) for count in (1, factor)]
    columns = [(batch, height * factor, width, count, channels) for count in (1, factor)]
    require(shapes == [*rows, *columns])
    return ops.shaped(site, ops.enlarged(site, x, factor), site.shape)


def _reshaped_from(site: Site, name: str) -> str:
    producers = site.view.graph.producers
    while (node := producers.get(name)) and node.op in ("RESHAPE", "EXPAND_DIMS"):
        name = node.inputs[0]
    return name


@rewrite(
    "DEPTH_TO_SPACE RESHAPE",
    "values.reshape-merged",
    "Put a layer between two that TIDL would merge",
    precedence=4,
)
def layer_between_reshapes(site: Site) -> Value:
    require(site.x.rank == 4)
    x = ops.carried(site, site.x)
    return ops.reshape(site, x, site.shape) if site.op == "RESHAPE" else site.emit_same_op(x)


@rewrite("CONCATENATION", "concat.rank concat.rank-crash", "Moved a CONCATENATION to rank 4")
def concat_at_rank_4(site: Site) -> Value:
    require(not site.view.constants and ops.fused(site) == "NONE")
    parts = [ops.shaped(site, part, ops.rank_4(part.shape)) for part in site.inputs]
    return ops.shaped(site, ops.concat(site, parts, site.axis(0) + 4 - site.x.rank), site.shape)


@rewrite(
    "CONCATENATION",
    "values.concat-scale-bias",
    "Put a RESHAPE between a CONCATENATION and its scale",
    precedence=2,
)
def concat_kept_apart(site: Site) -> Value:
    return ops.reshape(site, site.emit_same_op(), site.shape)


@rewrite(
    "CONCATENATION",
    "compile.constant-operand",
    "Added constant channels with a convolution and an ADD",
    precedence=3,
)
def constant_channels_added(site: Site) -> Value:
    require(site.x.rank == 4 and site.axis(0) == CHANNELS and site.view.variables)
    site.require_moderate()
    require_room(site.shape)
    require_room((site.shape[CHANNELS],) * 2)
    stored = [part.operand.tensor.stored for part in site.inputs]
    variables = [part for part in site.inputs if not part.operand.tensor.stored]
    x = ops.concat(site, variables, CHANNELS) if variables[1:] else variables[0]
    is_constant = np.repeat(stored, [part.shape[CHANNELS] for part in site.inputs])
    widened = ops.pointwise(site, x, np.eye(len(is_constant))[:, ~is_constant])
    parts = (
        ops.floats(site, position) if stored[position] else np.zeros(part.shape)
        for position, part in enumerate(site.inputs)
    )
    return ops.join(site, "ADD", widened, np.concatenate(list(parts), CHANNELS), ops.fused(site))
