"""Suggests a meta-architecture file for a detector that has none."""

from dataclasses import replace

from tidlcheck.cost.objective import saving
from tidlcheck.detect.families import Found, recognise
from tidlcheck.diagnose.finding import Command, Finding
from tidlcheck.diagnose.what_if import WhatIf
from tidlcheck.partition.heads import absorbed_beyond
from tidlcheck.partition.results import Partition
from tidlcheck.targets.catalogue import catalogue
from tidlcheck.words import counted

RULE = "detection.no-meta-arch"
_SUPPRESSIONS = ("NonMaxSuppression", "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")
CHANGES_OUTPUT = "TIDL's layer always suppresses overlapping boxes, so the output becomes rows of box, score and class."


def detector_findings(
    partition: Partition, findings: list[Finding], what_if: WhatIf
) -> list[Finding]:
    graph, detector = partition.graph, partition.context.detector
    suppressions = [node for node in graph.nodes if node.op in _SUPPRESSIONS]
    found = None if detector.has_file or detector.heads else recognise(graph)
    if detector.has_file or detector.heads or not (found or suppressions):
        return findings
    tail = found.beyond_heads(graph) if found else graph.downstream(suppressions)
    on_cpu = tuple(node for node in partition.on_cpu if node.index in tail)
    verb = "runs" if len(on_cpu) == 1 else "run"
    effect = f"; {counted(len(on_cpu), 'node')} of its post-processing {verb} on the CPU"
    kind = found.family if found else "object"
    finding = Finding(
        rule=RULE,
        severity="warning" if on_cpu else "note",
        title=f"This {kind} detector has no meta-architecture file{(effect if on_cpu else '')}",
        details=("With one, TIDL replaces everything after the heads by its own detection layer.",),
        remedy=catalogue()[RULE].remedy,
        nodes=on_cpu,
    )
    if found:
        finding = _with_suggestion(
            finding, found, partition, what_if, suppresses=bool(suppressions)
        )
    # Causes that only the file can remove are its symptoms.
    symptoms = [
        other
        for other in findings
        if finding.command
        and other.on_cpu
        and other.severity == "warning"
        and other.nodes
        and not other.command
        and other.entry.subject not in ("model", "chip")
        and set(other.nodes) <= set(on_cpu)
    ]
    if symptoms:
        refused = (
            f"As it is, TIDL refuses them ({', '.join(dict.fromkeys(f.rule for f in symptoms))})."
        )
        finding = replace(finding, details=(refused, *finding.details), on_cpu=True)
    return [*(other for other in findings if other not in symptoms), finding]


def _with_suggestion(
    finding: Finding, found: Found, partition: Partition, what_if: WhatIf, *, suppresses: bool
) -> Finding:
    obstacle = found.obstacle
    if found.meta_arch_type not in partition.target.release.meta_arch_types:
        obstacle = f"this release has no meta_arch_type {found.meta_arch_type}"
    if obstacle:
        details = (*finding.details, f"That does not suit this model: {obstacle}.")
        return replace(
            finding,
            details=details,
            remedy="Leave the post-processing as it is, or change the export.",
        )
    absorbed = absorbed_beyond(found.heads, partition.graph, partition.target)
    gain = what_if.absorbing(absorbed, tuple(head.id for head in found.heads), found.meta_arch_type)
    return replace(
        finding,
        details=finding.details + ((CHANGES_OUTPUT,) if not suppresses else ()),
        remedy=f"Write one with `tidlcheck meta-arch`, and compile with meta_arch_type {found.meta_arch_type}.",
        gain=gain,
        harm=saving(what_if.now, gain.tally) if gain else 0.0,
        command=Command("meta-arch"),
    )
