"""Pads other than zeros around height and width."""

import numpy as np

from tidlcheck.advice.rewrites import ops
from tidlcheck.advice.rewrites.registry import rewrite
from tidlcheck.advice.rewrites.site import Site, Value, require, require_few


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
        if mode == "constant":
            x = ops.pad(site, x, axis, before, after, value)
        else:
            require_few(x.shape[axis], before, after)
            picks = np.pad(np.arange(x.shape[axis]), (max(before, 0), max(after, 0)), mode)
            x = ops.gather(site, x, axis, picks.tolist())
    return x
