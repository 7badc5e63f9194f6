"""The constants of a quantised model. `advice/pair_edits.py` has the edits that span several nodes."""

from math import prod

import numpy as np

from tidlcheck.advice.rewrites.registry import rewrite
from tidlcheck.advice.rewrites.site import Site, Value, require
from tidlcheck.tidl.nodes.operands import known


@rewrite(
    "DequantizeLinear",
    "quantized.weight-axis quantized.weights-for-cpu",
    "Stored quantised weights as the floats that they stand for",
    any_type=True,
)
def dequantise_weights(site: Site) -> Value:
    require(site.x.operand.tensor.stored and not site.attribute("block_size"))
    shape = [1] * site.x.rank
    if prod(site.input(1).shape) > 1:
        axis = site.axis(1)
        shape[axis] = site.x.shape[axis]
    parameters = [site.array(position) for position in (1, 2) if site.has(position)]
    require(all(each.size == prod(shape) for each in parameters))
    scale, *zero = (each.reshape(shape) for each in parameters)
    levels = site.array(0).astype(np.int64) - (zero[0] if zero else 0)
    return site.constant(levels.astype(np.float32) * scale)


@rewrite("PRelu", "quantized.prelu", "Turned a PRelu with one slope into a LeakyRelu", precedence=2)
def prelu_to_leaky_relu(site: Site) -> Value:
    slope = site.view.input(1)
    require(known(slope.source).dtype != "float32" or slope.tensor.stored)
    slopes = set(slope.numbers())
    require(len(slopes) == 1 and site.shape == site.x.shape)
    with site.judging("with its pair"):
        return site.emit("LeakyRelu", site.x, alpha=float(slopes.pop()))
