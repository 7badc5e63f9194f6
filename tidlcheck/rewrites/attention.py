"""The Attention operator of opset 23, without a cache."""

import numpy as np

from tidlcheck.rewrites import ops
from tidlcheck.rewrites.registry import rewrite
from tidlcheck.rewrites.site import Site, Value, require

# Below any score, and still finite when two masks add up.
_MASKED = float(np.finfo(np.float32).min) / 4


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
    if site.has(3):
        mask = site.input(3)
        if mask.dtype == "bool":
            mask = site.constant(np.where(site.array(3), 0, _MASKED))
        scores = site.emit("Add", scores, mask)
    if site.attribute("is_causal"):
        future = np.triu(ops.zero_matrix(*scores.shape[2:]) + _MASKED, 1)
        scores = site.emit("Add", scores, site.constant(future))
    result = ops.matmul(site, site.emit("Softmax", scores, axis=-1), values)
    if site.x.rank == 3:
        result = ops.transpose(site, result, (0, 2, 1, 3))
    return ops.reshape(site, result, site.shape)


def _by_head(site: Site, x: Value, heads: int) -> Value:
    """As [batch, heads, length, width]."""
    if x.rank == 4:
        return x
    split = ops.reshape(site, x, (*x.shape[:2], heads, x.shape[2] // heads))
    return ops.transpose(site, split, (0, 2, 1, 3))
