"""Picks the rewrite for a node."""

import importlib
import pkgutil
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache

from tidlcheck.advice import rewrites
from tidlcheck.advice.rewrites.registry import REGISTERED
from tidlcheck.advice.rewrites.site import NotApplicable, Replacement, Rewrite, Site
from tidlcheck.estimate.objective import is_clearly_faster
from tidlcheck.estimate.time.latency import time_on_c7x
from tidlcheck.tidl.nodes.views import NodeView

_NEWER = ("op.unsupported", "pad.mode", "resize.coordinate-mode")

# Importing a module of rewrites registers them.
for _module in pkgutil.walk_packages(rewrites.__path__, f"{rewrites.__name__}."):
    importlib.import_module(_module.name)

REWRITES = sorted(REGISTERED, key=lambda r: (r.apply.__module__, r.precedence, r.name))


def rewrites_for(rules: Collection[str], op: str | None = None) -> list[Rewrite]:
    """The rewrites for these rules, the plainest first."""
    return [r for r in _of_operator(op) if any(rule in rules for rule in r.rules)]


@lru_cache(maxsize=256)
def _of_operator(op: str | None) -> list[Rewrite]:
    fitting = (r for r in REWRITES if op is None or op in r.operators)
    return sorted(fitting, key=lambda rewrite: rewrite.precedence)


def find_replacement(
    node: NodeView, rules: Collection[str], *, read_weights: bool = True
) -> Replacement | None:
    """The fastest replacement that TIDL would accept. Its weights are real only with `read_weights`."""
    best = None
    for replacement in _those_that_fit(node, rules, read_weights, None):
        if best is None or is_clearly_faster(replacement.ms, best.ms):
            best = replacement
    return best


def replacement_at_opset(
    node: NodeView, exists: Callable[[str], bool], *, read_weights: bool
) -> Replacement | None:
    """A rewrite into operators that an older opset has, whether or not TIDL offloads them."""
    return next(_those_that_fit(node, _NEWER, read_weights, exists), None)


def _those_that_fit(
    node: NodeView, rules: Collection[str], read_weights: bool, exists: Callable[[str], bool] | None
) -> Iterator[Replacement]:
    for rewrite in rewrites_for(rules, node.node.op) if node.node.valid else ():
        replacement = Replacement(node.node, rewrite, rewrites_for, read_weights, exists)
        try:
            results = Site(node, replacement, node.graph, (rewrite,)).run()
        except NotApplicable:
            continue
        replacement.tensors.update((tensor.name, tensor) for tensor in node.outputs)
        replacement.results = tuple(value.name for value in results)
        replacement.ms = time_on_c7x(replacement.drafted(node.target, node.graph))
        yield replacement
