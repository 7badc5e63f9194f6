"""Facts: small functions of a node, a subgraph or the model, which rows name.

A fact's name is its function's, and its docstring is the phrase by which the reference and
`tidlcheck explain` refer to it. One that cannot be told raises Undetermined.
"""

from tidlcheck.rulebook.facts import (
    arithmetic,
    convolution,
    indexing,
    layout,
    model,
    node,
    padding,
    pooling,
    resize,
    sequence,
    subgraph,
    tflite,
)
from tidlcheck.rulebook.facts.registry import FACTS

__all__ = [
    "FACTS",
    "arithmetic",
    "convolution",
    "indexing",
    "layout",
    "model",
    "node",
    "padding",
    "pooling",
    "resize",
    "sequence",
    "subgraph",
    "tflite",
]
