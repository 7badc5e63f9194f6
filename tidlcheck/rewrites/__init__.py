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
from tidlcheck.rewrites.site import Replacement, find_replacement, replacement_at_opset

__all__ = [
    "REWRITES",
    "Replacement",
    "activations",
    "attention",
    "convolutions",
    "deconvolutions",
    "find_replacement",
    "indexing",
    "layout",
    "normalizations",
    "padding",
    "pools",
    "products",
    "reductions",
    "replacement_at_opset",
    "resizing",
    "rewrites_for",
    "selections",
]
