"""The Attention operator of opset 23, without a cache; and the masks of attention."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidlcheck.advice.rewrites import ops
from tidlcheck.advice.rewrites.registry import rewrite
from tidlcheck.advice.rewrites.site import Site, Value, require
from tidlcheck.model.extremes import is_moderate

# So far below a row's least logit, an entry's share of a Softmax is less than float32 resolves.
_MASK_DEPTH = 20
_LEAST_MASK = -1e4


def _masked(site: Site, logits: Value, kept: NDArray[np.bool_]) -> Value:
    """Masks a Softmax's logits without a huge constant, which would set their 8-bit scale."""
    if kept.all():
        return logits
    require(kept.ndim and kept.any(-1).all())
    outer, length, _ = ops.outer_and_inner(logits.shape, logits.rank - 1)
    # TIDL takes the least only along the second axis from the end.
    least = ops.reduce(site, "ReduceMin", ops.reshape(site, logits, (1, outer, length, 1)), 2)
    floor = ops.scalar(site, "Add", ops.reshape(site, least, (*logits.shape[:-1], 1)), -_MASK_DEPTH)
    above = site.emit("Add", logits, ops.scalar(site, "Mul", floor, -1))
    return site.emit("Mul", above, site.constant(kept))


def _with_added_mask(site: Site, logits: Value, mask: NDArray[Any]) -> Value:
    kept = mask > _LEAST_MASK
    if (bias := np.where(kept, mask, 0)).any():
        logits = site.emit("Add", logits, site.constant(bias))
    return _masked(site, logits, kept)


@rewrite(
    "Add Where",
    "precision.large-mask op.unsupported op.disabled where.constant-condition const.dtype",
    "Masked attention by multiplying, in place of a huge constant",
    any_type=True,
    precedence=0,
)
def mask_by_product(site: Site) -> Value:
    """Shifts each row of the logits by one amount, which leaves their Softmax as it is."""
    graph = site.view.graph
    name = site.view.node.id
    readers = graph.consumers(name)
    require(len(readers) == 1 and name not in graph.output_set | graph.captured)
    default = -1 if site.opset >= 13 else 1
    axis = readers[0].attributes.get("axis", default)
    require(readers[0].op == "Softmax" and axis in (-1, len(site.shape) - 1))
    stored = [value.operand.tensor.stored for value in site.inputs[-2:]]
    require(sum(stored) == 1)
    first = len(site.inputs) - 2
    logits = site.input(first + stored.index(False))
    mask = site.array(first + stored.index(True))
    require(logits.dtype == "float32" and logits.shape == site.shape)
    require(is_moderate(graph, logits.name))
    if site.op == "Add":
        return _with_added_mask(site, logits, mask)
    require((mask <= _LEAST_MASK).all())
    return _masked(site, logits, site.array(0) != stored[0])


@rewrite(
    "Attention",
    "op.unsupported op.disabled attention.shapes attention.attribute",
    "Spelled out Attention with MatMul and Softmax",
)
def spell_out_attention(site: Site) -> Value:
    require(not any(map(site.has, (4, 5, 6))) and not site.attribute("softcap"))
    queries, keys, values = (
        _by_head(site, site.input(position), site.attribute(heads))
        for position, heads in enumerate(("q_num_heads", "kv_num_heads", "kv_num_heads"))
    )
    require(queries.shape[1] == keys.shape[1])
    scores = ops.matmul(site, queries, ops.transpose(site, keys, (0, 1, 3, 2)))
    scores = ops.scalar(site, "Mul", scores, site.attribute("scale", keys.shape[3] ** -0.5))
    mask = np.zeros(1, np.float32)
    if site.has(3) and not site.input(3).operand.tensor.stored:
        # A row that the application masks wholly gives NaN here, so this is a last resort.
        require(site.lowers_opset and site.input(3).dtype == "float32")
        scores = site.emit("Add", scores, site.input(3))
    elif site.has(3):
        mask = (
            np.where(site.array(3), 0, -np.inf) if site.input(3).dtype == "bool" else site.array(3)
        )
    if site.attribute("is_causal"):
        mask = mask + np.triu(ops.zero_matrix(*scores.shape[2:]) - np.inf, 1)
    weights = site.emit("Softmax", _with_added_mask(site, scores, mask), axis=-1)
    result = ops.matmul(site, weights, values)
    if site.x.rank == 3:
        result = ops.transpose(site, result, (0, 2, 1, 3))
    return ops.reshape(site, result, site.shape)


def _by_head(site: Site, x: Value, heads: int) -> Value:
    """Reshapes to [batch, heads, length, width]."""
    if x.rank == 4:
        return x
    split = ops.reshape(site, x, (*x.shape[:2], heads, x.shape[2] // heads))
    return ops.transpose(site, split, (0, 2, 1, 3))
