"""Where, in the uses that need no choice at run time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidlcheck.advice.rewrites.registry import rewrite
from tidlcheck.advice.rewrites.site import Site, Value, require
from tidlcheck.model.graph import Node

_MISSING = "op.unsupported op.disabled"
_PRODUCTS = ("MatMul", "Gemm", "Einsum")


@rewrite(
    "Where",
    f"{_MISSING} where.constant-condition const.dtype",
    "Turned a Where on a constant condition into masks",
    any_type=True,
    precedence=1,
)
def where_by_masks(site: Site) -> Value:
    require(site.x.dtype == "bool")
    site.require_moderate()
    condition = site.array(0)
    terms = []
    for position, chosen in ((1, condition), (2, ~condition)):
        value = site.input(position)
        require(value.dtype == "float32")
        if value.operand.tensor.stored:
            terms.append(site.constant(np.where(chosen, site.array(position), 0)))
        else:
            terms.append(site.emit("Mul", value, site.constant(chosen)))
    return site.emit("Add", *terms)


@rewrite(
    "Where", _MISSING, "Removed a guard against NaN after a Softmax", any_type=True, precedence=2
)
def drop_nan_guard(site: Site) -> Value:
    """Removes the Where that PyTorch writes for wholly masked rows of attention."""
    condition, _, scores = site.view.node.inputs
    require(site.producer(condition, "IsNaN").inputs == (scores,))
    softmax = site.producer(scores, "Softmax")
    require(softmax.attributes.get("axis", -1) in (-1, site.input(2).rank - 1))
    graph = site.view.graph
    behind = (graph.nodes[index] for index in graph.upstream([softmax], short_of=_PRODUCTS))
    read = {name for node in behind for name in node.inputs if name}
    products = {
        name for name in read if name in graph.producers and graph.producers[name].op in _PRODUCTS
    }
    supplied = read.intersection(graph.fed_inputs)
    require(not supplied or len(supplied | products) == 1)  # a second source is a mask
    masks = [mask for mask in _constants_behind(site, softmax) if not np.isfinite(mask).all()]
    require(len(masks) <= 1 and all(np.isfinite(np.atleast_1d(m)).any(-1).all() for m in masks))
    return site.input(2)


def _constants_behind(site: Site, start: Node) -> Iterator[NDArray[Any]]:
    """The float constants that reach a node other than through a product of matrices."""
    graph = site.view.graph
    for index in graph.upstream([start], short_of=_PRODUCTS):
        for tensor in (graph.tensors[name] for name in graph.nodes[index].inputs if name):
            if tensor.stored and tensor.dtype == "float32":
                yield site.values(tensor)


@rewrite(
    "Where",
    _MISSING,
    "Turned a Where on the sign into Relu or LeakyRelu",
    any_type=True,
    precedence=3,
)
def where_to_leaky_relu(site: Site) -> Value:
    condition, above, below = site.view.node.inputs
    test = site.producer(condition, "Greater", "GreaterOrEqual", "Less", "LessOrEqual")
    if test.op.startswith("Less"):
        above, below = below, above
    x = site.value(above)
    require(test.inputs[0] == above and site.number(test.inputs[1]) == 0 and x.dtype == "float32")
    if below not in site.view.graph.producers:
        require(site.number(below) == 0)
        return site.emit("Relu", x)
    slopes = [name for name in site.producer(below, "Mul").inputs if name != above]
    require(len(slopes) == 1)
    return site.emit("LeakyRelu", x, alpha=site.number(slopes[0]))
