"""Pads other than zeros around height and width."""

import numpy as np

from tidlcheck.advice.rewrites import ops
from tidlcheck.advice.rewrites.registry import rewrite
from tidlcheck.advice.rewrites.site import Site, Value, require, require_few
from tidlcheck.targets.rule_files import table
from tidlcheck.tidl.nodes.operands import entry


@rewrite(
    "Pad",
    "pad.axis pad.mode pad.value compile.pad-crop compile.pad-columns compile.pad-lost op.misread "
    "fault.pad-hang values.pad-shifted values.pad-into-pool",
    "Built a Pad from Slices and Concats",
)
def pad_by_concat(site: Site) -> Value:
    x = site.x
    mode = site.attribute("mode", "constant")
    pads = site.integers(1, "pads")
    axes = [axis % x.rank for axis in site.integers(3, default=range(x.rank))]
    value = site.scalar(2) if site.has(2) else site.attribute("value", 0)
    require(mode in ("constant", "reflect", "edge", "wrap"))
    require(len(pads) == 2 * len(axes))
    for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        x = ops.slice(site, x, axis, max(-before, 0), x.shape[axis] - max(-after, 0))
        if mode == "constant" and _is_beneath_a_max_pool(site, value, axis, before, after):
            x = ops.pad_by_edge(site, x, axis, max(before, 0), max(after, 0))
        elif mode == "constant":
            x = ops.pad(site, x, axis, before, after, value)
        else:
            require_few(x.shape[axis], before, after)
            picks = np.pad(np.arange(x.shape[axis]), (max(before, 0), max(after, 0)), mode)
            x = ops.gather(site, x, axis, picks.tolist())
    return x


@rewrite(
    "Concat",
    "values.infinite-constant",
    "Padded a MaxPool's input with a copy of its edge",
    precedence=3,
)
def pad_with_edge(site: Site) -> Value:
    axis = site.axis(0)
    variables = [n for n, value in enumerate(site.inputs) if not value.operand.tensor.stored]
    require(len(variables) == 1)
    (place,) = variables
    sizes = [value.shape[axis] for value in site.inputs]
    before, after = sum(sizes[:place]), sum(sizes[place + 1 :])
    highest = max(float(site.array(n).max()) for n in range(len(sizes)) if n != place)
    require(_is_beneath_a_max_pool(site, highest, axis, before, after))
    return ops.pad_by_edge(site, site.input(place), axis, before, after)


def _is_beneath_a_max_pool(site: Site, value: float, axis: int, before: int, after: int) -> bool:
    """Whether only a MaxPool sees the padding, which never wins, in windows that all hold the edge."""
    graph, node = site.view.graph, site.view.node
    if value > -table("infinite-constant") or axis < 2:
        return False
    while True:
        readers = graph.readers(node)
        if (
            len(readers) != 1
            or not readers[0].valid
            or node.id in graph.output_set | graph.captured
        ):
            return False
        (node,) = readers
        if node.op != "Concat":
            break
        if node.attributes.get("axis", 0) % len(site.shape) == axis:
            return False
    if node.op != "MaxPool" or len(node.outputs) != 1:
        return False
    given = node.attributes
    pads_itself = any(given.get("pads", ())) or given.get("auto_pad", "VALID").startswith("SAME")
    # Rounding up may add a window that holds only padding.
    rounds_up = given.get("ceil_mode") and max(given.get("strides", ()), default=1) > 1
    is_dilated = max(given.get("dilations", ()), default=1) > 1
    is_within = max(before, after) < entry(given["kernel_shape"], axis - 2)
    return is_within and not (pads_itself or rounds_up or is_dilated)
