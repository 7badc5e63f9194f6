"""Picks the rewrite for a node."""

import contextlib
import importlib
import pkgutil
from collections.abc import Callable, Collection

from tidlcheck import rewrites
from tidlcheck.nodes.views import NodeView
from tidlcheck.rewrites.registry import REGISTERED
from tidlcheck.rewrites.site import NotApplicable, Replacement, Rewrite, Site

# Importing a module of rewrites registers them.
for _module in pkgutil.iter_modules(rewrites.__path__):
    importlib.import_module(f"{rewrites.__name__}.{_module.name}")

REWRITES = sorted(REGISTERED, key=lambda r: (r.apply.__module__, r.precedence, r.name))


def rewrites_for(rules: Collection[str], op: str | None = None) -> list[Rewrite]:
    """In the order in which they are tried."""
    fitting = (r for r in REWRITES if op in (None, *r.operators) and set(rules) & set(r.rules))
    return sorted(fitting, key=lambda rewrite: rewrite.precedence)


def find_replacement(
    node: NodeView, rules: Collection[str], *, read_weights: bool = True
) -> Replacement | None:
    """The first that TIDL would accept. Without `read_weights`, its large constants are not real."""
    return _first_that_fits(node, rules, read_weights, None)


def replacement_at_opset(node: NodeView, exists: Callable[[str], bool]) -> Replacement | None:
    """A rewrite into operators that an older opset has, whether or not TIDL offloads them."""
    return _first_that_fits(node, ["op.unsupported"], True, exists)


def _first_that_fits(
    node: NodeView, rules: Collection[str], read_weights: bool, exists: Callable[[str], bool] | None
) -> Replacement | None:
    for rewrite in rewrites_for(rules, node.node.op) if node.node.valid else ():
        replacement = Replacement(node.node, rewrite, rewrites_for, read_weights, exists)
        with contextlib.suppress(NotApplicable):
            results = Site(node, replacement, node.graph, (rewrite,)).run()
            replacement.tensors.update((tensor.name, tensor) for tensor in node.outputs)
            replacement.results = tuple(value.name for value in results)
            return replacement
    return None
