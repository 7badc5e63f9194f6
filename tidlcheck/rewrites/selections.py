"""Where, in the uses that need no choice at run time."""

import numpy as np

from tidlcheck.graph import Node
from tidlcheck.rewrites.site import Site, Value, need, rewrite

_MISSING = "op.unsupported op.disabled"


def _number(site: Site, name: str) -> float:
    (number,) = site.view.context.operand(name).numbers()
    return float(number)


def _producer(site: Site, name: str, *operators: str) -> Node:
    node = site.view.graph.producers[name]
    need(node.op in operators)
    return node


@rewrite("Where", f"{_MISSING} where.constant-condition const.dtype", any_type=True)
def where_by_masks(site: Site) -> Value:
    """Turned a Where on a constant condition into masks.

    That holds for finite data, which is all that the C7x computes on.
    """
    condition, terms = site.array(0), []
    for position, chosen in ((1, condition), (2, ~condition)):
        value = site.input(position)
        need(value.dtype == "float32")
        if value.operand.tensor.stored:
            terms.append(site.constant(np.where(chosen, site.array(position), 0)))
        else:
            terms.append(site.emit("Mul", value, site.constant(chosen)))
    return site.emit("Add", *terms)


@rewrite("Where", _MISSING, any_type=True)
def drop_nan_guard(site: Site) -> Value:
    """Removed a guard against NaN after a Softmax.

    PyTorch writes it for rows of attention that are wholly masked. The C7x has no NaN.
    """
    condition, _, scores = site.view.node.inputs
    need(_producer(site, condition, "IsNaN").inputs == (scores,))
    _producer(site, scores, "Softmax")
    return site.input(2)


@rewrite("Where", _MISSING, any_type=True)
def where_to_leaky_relu(site: Site) -> Value:
    """Turned a Where on the sign into Relu or LeakyRelu."""
    condition, above, below = site.view.node.inputs
    test = _producer(site, condition, "Greater", "GreaterOrEqual", "Less", "LessOrEqual")
    if test.op.startswith("Less"):
        above, below = below, above
    x = site.value(above)
    need(test.inputs[0] == above and _number(site, test.inputs[1]) == 0 and x.dtype == "float32")
    if below not in site.view.graph.producers:
        need(_number(site, below) == 0)
        return site.emit("Relu", x)
    (slope,) = (name for name in _producer(site, below, "Mul").inputs if name != above)
    return site.emit("LeakyRelu", x, alpha=_number(site, slope))
