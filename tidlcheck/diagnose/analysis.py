"""Everything that is known of one model on one target."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from tidlcheck.cost.tally import Tally
from tidlcheck.diagnose.causes import cause_findings
from tidlcheck.diagnose.decoding import decoding_problems
from tidlcheck.diagnose.detectors import detector_findings
from tidlcheck.diagnose.finding import Finding, findings_from
from tidlcheck.diagnose.options import option_problems
from tidlcheck.diagnose.origins import data_nodes, unsorted_symptoms
from tidlcheck.diagnose.post_partition import post_partition_problems
from tidlcheck.diagnose.pytorch import with_edits
from tidlcheck.diagnose.remedies import with_16_bit_names, with_remedies
from tidlcheck.diagnose.team_rules import team_rule_problems
from tidlcheck.diagnose.what_if import Reload, WhatIf
from tidlcheck.graph import Graph, Node
from tidlcheck.layers.resize import known_stages
from tidlcheck.nodes.resize import RESIZES
from tidlcheck.nodes.views import NodeView
from tidlcheck.partition.results import Partition, Problem
from tidlcheck.rulebook.judge import Reason
from tidlcheck.severity import SEVERITIES
from tidlcheck.targets.target import Target

NOTHING_OFFLOADED = "partition.nothing-offloaded"
PC_ONLY = "option.pc-only"


@dataclass(frozen=True, eq=False)
class Analysis:
    path: str
    partition: Partition
    tally: Tally
    findings: Sequence[Finding]

    @property
    def graph(self) -> Graph:
        return self.partition.graph

    @property
    def target(self) -> Target:
        return self.partition.target

    @property
    def compiles(self) -> bool:
        return not any(finding.stops for finding in self.findings)

    @property
    def wrong_values(self) -> bool:
        return any(f.wrong_values and f.severity == "error" for f in self.findings)

    @cached_property
    def unrunnable(self) -> frozenset[int]:
        """The nodes that are offloaded although the release has no layer that computes them."""
        findings = (f for f in self.findings if f.entry.no_layer and f.severity != "note")
        return frozenset(node.index for f in findings if not f.on_cpu for node in f.nodes)

    @property
    def passes(self) -> bool:
        """Without any gates."""
        return all(finding.severity != "error" for finding in self.findings)

    @cached_property
    def uncertain_nodes(self) -> frozenset[int]:
        doubted = {n.index for f in self.findings if f.entry.doubts == "nodes" for n in f.nodes}
        verdicts = enumerate(self.partition.verdicts)
        return frozenset(doubted.union(index for index, verdict in verdicts if verdict.uncertain))

    @property
    def doubts(self) -> Sequence[str]:
        """Doubts about the whole that no finding states."""
        doubts = list(self.partition.doubts)
        if self.target.release.assumed:
            doubts.insert(0, "This release was not read; another one's rules stand in for it.")
        return doubts

    @property
    def uncertain(self) -> bool:
        return bool(self.doubts or self.uncertain_nodes) or any(
            finding.entry.doubts == "report" or (finding.severity == "error" and finding.uncertain)
            for finding in self.findings
        )

    @cached_property
    def stages(self) -> Mapping[int, Sequence[float]]:
        """The stages of each Resize that is split."""
        context = self.partition.context
        nodes = (n for s in self.partition.subgraphs for n in s.nodes if n.op in RESIZES)
        imported = (node for node in nodes if node.index not in context.detector.absorbed)
        found = {node.index: known_stages(NodeView(context, node)) for node in imported}
        return {index: stages for index, stages in found.items() if len(stages) > 1}

    def subgraph_of(self, node: Node) -> int | None:
        return self.partition.context.placement.subgraph_of.get(node.index)


def diagnose(path: str, partition: Partition, reload: Reload | None = None) -> Analysis:
    """Without `reload` there is no advice: `fix` judges many candidates, and needs none."""
    what_if = WhatIf(partition, reload)
    problems = [
        *option_problems(partition.graph, partition.target),
        *team_rule_problems(partition.graph, partition.target),
        *partition.problems,
        *decoding_problems(partition),
        *post_partition_problems(partition),
        *_of_the_whole(partition, what_if.now),
    ]
    findings = [*findings_from(problems), *cause_findings(partition, what_if)]
    findings = [with_16_bit_names(partition, finding) for finding in findings]
    if reload is not None:
        findings = detector_findings(
            partition, with_remedies(partition, findings, what_if.now), what_if
        )
        findings = [with_edits(partition, finding) for finding in findings]
    if partition.graph.why_unloadable or partition.graph.lacks_weights:  # `fix` could not run it
        findings = [replace(f, command=None) if f.fixable else f for f in findings]
    findings = [adjusted for f in findings if (adjusted := _adjusted(f, partition.target))]
    findings.sort(key=_urgency)
    return Analysis(path, partition, what_if.now, findings)


def _urgency(finding: Finding) -> tuple[int, bool, bool, bool, float]:
    return (
        SEVERITIES.index(finding.severity),
        not finding.stops,
        # No result, or a wrong one, is worse than a slow one.
        not (
            finding.harms in ("values", "precision")
            or (finding.harms == "run" and finding.entry.no_layer)
        ),
        finding.entry.subject == "subgraph",  # fixing a node changes the subgraphs
        -finding.harm,
    )


def _of_the_whole(partition: Partition, tally: Tally) -> Iterator[Problem]:
    if data_nodes(partition.graph).isdisjoint(partition.context.placement.subgraph_of):
        text = "All the work on the input would be left to the Arm CPU."
        yield Problem(Reason(NOTHING_OFFLOADED, text, "error"))
    elif tally.macs and not tally.offloaded_macs:
        text = "Every convolution and matrix product would be left to the Arm CPU."
        yield Problem(Reason(NOTHING_OFFLOADED, text, "error"))
    if partition.graph.unsorted and not any(unsorted_symptoms(partition)):
        text = "Shape inference goes through the nodes in the order of the file."
        yield Problem(Reason("model.unsorted", text, "note"))
    if partition.target.optimised_first and partition.graph.format == "onnx":
        text = "The config leaves model_surgery on; this is the partition of the file as it is."
        yield Problem(Reason("config.optimised", text, "note", uncertain=True))


def _adjusted(finding: Finding, target: Target) -> Finding | None:
    if finding.rule == "model.ir-version" and target.optimised_first:
        return None  # TI's runner lowers it
    if target.team.is_off(finding.rule):
        return None
    severity = target.team.severities.get(finding.rule)
    if severity is None:
        return finding
    is_fault = finding.stops or finding.harms == "run"
    stops = severity == "error" and is_fault
    return replace(finding, severity=severity, stops=stops)
