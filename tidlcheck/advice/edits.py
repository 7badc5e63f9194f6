"""Gathers the lines to write for a finding's nodes, in either framework."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from tidlcheck.findings.finding import Edit, Finding
from tidlcheck.tidl.nodes.views import NodeView
from tidlcheck.tidl.partition.results import Partition

_MOST_TRIALS = 100
_MOST_EDITS = 3


def edits_of_nodes(
    partition: Partition, finding: Finding, edit_for: Callable[[NodeView, str], Edit | None]
) -> tuple[Edit, ...]:
    """One edit for each line of code, which suits every size at which that line runs."""
    tried = finding.culprits[:_MOST_TRIALS]
    views = (NodeView(partition.context, node) for node in tried)
    found = [edit for view in views if (edit := edit_for(view, finding.rule))]
    merged = []
    for old, count in Counter(edit.instead_of for edit in found).most_common(_MOST_EDITS):
        alike = [edit for edit in found if edit.instead_of == old]
        fullest = max(alike, key=lambda edit: edit.first)
        equal = all(e.equal for e in alike)
        merged.append(replace(fullest, equal=equal, nodes=count if count < len(tried) else 0))
    return tuple(merged)
