"""The stages into which the import splits a Resize."""

from tidlcheck.nodes.operands import Undetermined
from tidlcheck.nodes.resize import axis_ratios
from tidlcheck.nodes.views import NodeView
from tidlcheck.targets.rule_files import table


def resize_stages(node: NodeView) -> list[float]:
    """The enlargements that TIDL makes one after another."""
    height, remaining = axis_ratios(node)[-2:]
    large, small = table("resize-stages")
    stages: list[float] = []
    if height == remaining and remaining > large:
        while remaining > small and remaining != large:
            stages.append(large if remaining > large else small)
            remaining /= stages[-1]
    return [*stages, int(remaining) if remaining == int(remaining) else remaining]


def known_stages(node: NodeView) -> list[float]:
    """The stages, or none if the ratio cannot be told."""
    try:
        return resize_stages(node)
    except Undetermined:
        return []
