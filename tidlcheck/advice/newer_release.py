"""Finds a later release that offloads what this one refuses."""

from collections.abc import Sequence
from dataclasses import replace

from tidlcheck.findings.finding import Finding
from tidlcheck.model.graph import Node
from tidlcheck.targets.releases import releases
from tidlcheck.tidl.nodes.views import NodeView
from tidlcheck.tidl.partition.results import Partition
from tidlcheck.tidl.rulebook.judge import judge


def with_newer_release(partition: Partition, finding: Finding) -> Finding:
    is_refusal = finding.frees == finding.nodes and not (finding.command or finding.is_foldable)
    if not (finding.on_cpu and is_refusal and finding.nodes):
        return finding
    later = _newer_release(partition, finding.nodes)
    them = "it" if len(finding.nodes) == 1 else "them"
    return replace(finding, remedy=f"{finding.remedy} {later} {them}.") if later else finding


def _newer_release(partition: Partition, nodes: Sequence[Node]) -> str | None:
    """ "TIDL 11.2 offloads", naming the first later release that accepts all the nodes on this chip."""
    target = partition.target
    if any(judge(NodeView(partition.context, node)).accepted for node in nodes[:1]):
        return None  # no row refuses them
    for release in list(releases().values())[list(releases()).index(target.named.id) + 1 :]:
        if release.id in target.chip.releases and not release.assumed:
            context = replace(partition.context, target=target.on(release))
            verdicts = (judge(NodeView(context, node)) for node in nodes)
            if all(verdict.accepted and not verdict.uncertain for verdict in verdicts):
                name = release.version if release.first_patch else release.line
                return f"TIDL {name} {'offloads' if release.evidence == 'recorded' else 'should offload'}"
    return None
