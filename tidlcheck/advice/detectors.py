"""Suggests a meta-architecture file, or a cut at the heads, for a detector that has neither."""

from dataclasses import replace

from tidlcheck.advice.what_if import WhatIf
from tidlcheck.base.words import counted, listed
from tidlcheck.estimate.objective import saving
from tidlcheck.findings.finding import Command, Finding
from tidlcheck.model.detectors.families import Found, recognise
from tidlcheck.model.detectors.walks import ARITHMETIC, tensor_of
from tidlcheck.model.graph import Graph
from tidlcheck.targets.catalogue import catalogue
from tidlcheck.tidl.partition.heads import absorbed_beyond, meta_arch_types
from tidlcheck.tidl.partition.results import Partition

RULE = "detection.no-meta-arch"
_SUPPRESSIONS = ("NonMaxSuppression", "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")
CHANGES_OUTPUT = "TIDL's layer always suppresses overlapping boxes, so the output becomes rows of box, score and class."


def detector_findings(
    partition: Partition, findings: list[Finding], what_if: WhatIf
) -> list[Finding]:
    graph = partition.graph
    detector = partition.context.detector
    suppressions = [node for node in graph.nodes if node.op in _SUPPRESSIONS]
    found = None if detector.has_file or detector.heads else recognise(graph)
    if any(node.op == "CUSTOM" for node in graph.nodes):
        found = None  # TIDL reads that post-processing by itself, or has a finding of its own
    if detector.has_file or detector.heads or not (found or suppressions):
        return findings
    tail = found.beyond_heads(graph) if found else graph.downstream(suppressions)
    on_cpu = tuple(node for node in partition.on_cpu if node.index in tail)
    verb = "runs" if len(on_cpu) == 1 else "run"
    effect = f"; {counted(len(on_cpu), 'node')} of its post-processing {verb} on the CPU"
    kind = found.name if found else "object"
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
    causes = (f for f in findings if f.on_cpu and f.severity == "warning" and not f.command)
    of_nodes = (f for f in causes if f.nodes and f.entry.subject not in ("model", "chip"))
    symptoms = [f for f in of_nodes if finding.command and set(f.nodes) <= set(on_cpu)]
    if symptoms:
        refused = (
            f"As it is, TIDL refuses them ({', '.join(dict.fromkeys(f.rule for f in symptoms))})."
        )
        finding = replace(finding, details=(refused, *finding.details), on_cpu=True)
    cut = _cut_finding(found, partition, findings, what_if) if found else None
    return [*(other for other in findings if other not in symptoms), finding, *filter(None, [cut])]


def _cutting(graph: Graph) -> str | None:
    """How to cut the model at its heads, if we can."""
    return catalogue()["detection.decoding"].remedy if graph.can_be_cut else None


def _cut_finding(
    found: Found, partition: Partition, findings: list[Finding], what_if: WhatIf
) -> Finding | None:
    graph = partition.graph
    placed = partition.context.placement.subgraph_of
    tail = found.beyond_heads(graph)
    nodes = [graph.nodes[index] for index in sorted(tail)]
    is_narrow = partition.target.options.number("tensor_bits") == 8
    rounded = is_narrow and any(node.index in placed and node.op in ARITHMETIC for node in nodes)
    cuts = not graph.downstream(node for node in nodes if node.index not in placed).isdisjoint(
        placed
    )
    if not (rounded or cuts) or not (remedy := _cutting(graph)):
        return None
    serious = (f for f in findings if f.severity != "note" and f.nodes)
    within = [f for f in serious if {node.index for node in f.nodes} <= tail]
    does = listed(
        text for text, holds in (("runs at 8 bits", rounded), ("cuts the graph", cuts)) if holds
    )
    ends = f"That also ends {listed(dict.fromkeys(f.rule for f in within))}." if within else ""
    gain = what_if.cutting_off(tail)
    return Finding(
        rule="detection.decoding",
        severity="warning" if within else "note",
        title=f"The decoding of this {found.name} detector {does}",
        details=(f"Cut at its {len(found.heads)} heads, it is decoded in float. {ends}".strip(),),
        remedy=remedy,
        gain=gain,
        cost_ms=saving(what_if.now, gain.tally),
        command=Command("cut"),
    )


def _with_suggestion(
    finding: Finding, found: Found, partition: Partition, what_if: WhatIf, *, suppresses: bool
) -> Finding:
    kind = found.meta_arch_type
    counts = f"It has {found.class_count:,} {'class' if found.class_count == 1 else 'classes'}."
    finding = replace(finding, details=(counts, *finding.details))
    if kind is None or kind not in meta_arch_types(partition.graph, partition.target):
        instead = _cutting(partition.graph) or "End the model at its heads."
        obstacle = found.obstacle or f"this release has no meta_arch_type {kind} for its format"
        return replace(
            finding,
            details=(*finding.details, f"That does not suit this model: {obstacle}."),
            remedy=f"Use none. {instead}",
        )
    absorbed = absorbed_beyond(found.heads, partition.graph, partition.target)
    gain = what_if.absorbing(absorbed, tuple(map(tensor_of, found.heads)), kind)
    return replace(
        finding,
        details=finding.details + ((CHANGES_OUTPUT,) if not suppresses else ()),
        remedy=f"Write one with `tidlcheck meta-arch`, and compile with meta_arch_type {found.meta_arch_type}.",
        gain=gain,
        cost_ms=saving(what_if.now, gain.tally),
        command=Command("meta-arch"),
    )
