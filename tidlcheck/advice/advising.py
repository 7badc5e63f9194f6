"""Adds to each finding what its cure would gain, and how to bring that about."""

from dataclasses import replace

from tidlcheck.advice import keras, pytorch
from tidlcheck.advice.detectors import detector_findings
from tidlcheck.advice.edits import edits_of_nodes
from tidlcheck.advice.newer_release import with_newer_release
from tidlcheck.advice.recipe import with_recipe
from tidlcheck.advice.remedies import with_remedies
from tidlcheck.advice.what_if import Reload, WhatIf
from tidlcheck.estimate.objective import saving, time_of
from tidlcheck.findings import dynamic
from tidlcheck.findings.analysis import Analysis, in_order
from tidlcheck.findings.causes import SUBGRAPH_LIMIT
from tidlcheck.findings.finding import Command, Finding
from tidlcheck.tidl.partition.results import Partition

_MOST_WHAT_IFS = 12


def advised(analysis: Analysis, reload: Reload) -> Analysis:
    partition = analysis.partition
    what_if = WhatIf(analysis, reload)
    causes = [finding for finding in analysis.findings if finding.on_cpu]
    causes.sort(key=lambda f: (time_of(f.nodes, analysis.tally), len(f.nodes)), reverse=True)
    largest = causes[:_MOST_WHAT_IFS]
    weighed = {*largest, *(f for f in analysis.findings if f.rule == dynamic.RULE)}
    findings = [_with_gain(f, what_if) if f in weighed else f for f in analysis.findings]
    findings = [with_newer_release(partition, finding) for finding in findings]
    findings = with_recipe(analysis, findings)
    findings = with_remedies(analysis, findings)
    findings = [_with_edits(partition, f) for f in detector_findings(partition, findings, what_if)]
    if analysis.graph.why_unloadable or analysis.graph.lacks_weights:  # `fix` could not run it
        findings = [replace(f, command=None) if f.fixable else f for f in findings]
    return replace(analysis, findings=in_order(findings, analysis.target))


def _with_edits(partition: Partition, finding: Finding) -> Finding:
    if finding.severity == "note":
        return finding
    if partition.graph.is_onnx:
        edits = pytorch.edits_for(partition, finding)
    else:
        edits = edits_of_nodes(partition, finding, keras.edit_for)
    return replace(finding, edits=edits) if edits else finding


def _with_gain(finding: Finding, what_if: WhatIf) -> Finding:
    if finding.rule == dynamic.RULE:
        gain, guesses = what_if.with_fixed_inputs()
        return replace(finding, gain=gain, command=Command("fix", guesses) if guesses else None)
    is_beyond_cure = finding.rule == SUBGRAPH_LIMIT or finding.entry.subject == "chip"
    if finding.severity == "note" or is_beyond_cure or not finding.frees:
        return finding
    supposing = "only without all of these causes" if finding.also else "without this cause"
    gain = what_if.optimising() if finding.is_foldable and not finding.stops else None
    gain = gain or what_if.accepting(finding.frees, supposing)
    return replace(finding, gain=gain, cost_ms=saving(what_if.now, gain.tally))
