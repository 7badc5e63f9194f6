"""The names that a user's options and prototxt mention, and that must therefore survive."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from tidlcheck.base.files import read_bytes
from tidlcheck.targets.options import META_ARCH_FILE
from tidlcheck.targets.target import Target


class NamedNode(NamedTuple):
    name: str
    inputs: Sequence[str]
    outputs: Sequence[str]


def mentioned_names(nodes: Iterable[NamedNode], target: Target) -> tuple[set[str], set[str]]:
    """The names in the user's options, and the tensors to pin so that no fusion removes one."""
    given = target.given_options
    listing = (str(given[name]) for name in given if name.endswith(("_list", "layer_name")))
    words = {word.strip() for text in listing for word in text.split(",")}
    words.update(name for ends in target.denied_ranges for name in ends if name)
    prototxt = Path(target.options.text(META_ARCH_FILE))
    if prototxt.is_file():
        words.update(
            re.findall(r"""["']([^"'\n]+)["']""", read_bytes(prototxt).decode(errors="replace"))
        )
    words.discard("")
    names, pinned = set(), set()
    for node in nodes:
        names |= words.intersection((node.name, *node.outputs))
        pinned |= words.intersection(node.outputs)
        if node.name in words:
            pinned.update((*node.inputs[:1], *node.outputs[:1]))
    return names, pinned
