"""Exact rewrites of single ONNX nodes, each tied to the rules that it removes.

A rewrite only drafts nodes; `fix` puts them into the model. Drafting needs no onnx, so the report
can ask whether a rewrite applies.
"""

from tidlcheck.rewrites import (
    activations,
    attention,
    convolutions,
    deconvolutions,
    indexing,
    layout,
    normalizations,
    padding,
    pools,
    products,
    reductions,
    resizing,
    selections,
)
from tidlcheck.rewrites.registry import REWRITES, rewrites_for
from tidlcheck.rewrites.site import Draft, draft_at_opset, draft_for

__all__ = [
    "REWRITES",
    "Draft",
    "activations",
    "attention",
    "convolutions",
    "deconvolutions",
    "draft_at_opset",
    "draft_for",
    "indexing",
    "layout",
    "normalizations",
    "padding",
    "pools",
    "products",
    "reductions",
    "resizing",
    "rewrites_for",
    "selections",
]
