"""One of TIDL's layers."""

from dataclasses import dataclass
from typing import Literal

from tidlcheck.graph import Node

# rules/layers.toml lists the operators of each.
Kind = Literal[
    "other", "convolution", "deconvolution", "dense", "affine", "elementwise", "table", "concat",
    "average-pool", "global-pool", "max-pool", "softmax", "layernorm", "resize", "copy", "reshape",
    "detection",
]  # fmt: skip


@dataclass(frozen=True, eq=False)
class Layer:
    kind: Kind
    main: Node  # the one that the others merge into
    nodes: tuple[Node, ...]  # in flow order
    inputs: tuple[str, ...]  # variables, by the names that their own layers give them
    outputs: tuple[str, ...]  # the first is its name in TI's 16-bit lists
