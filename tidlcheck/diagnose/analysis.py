"""Everything that is known of one model on one target."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from tidlcheck.cost.tally import Tally
from tidlcheck.diagnose.causes import cause_findings
from tidlcheck.diagnose.detectors import detector_findings
from tidlcheck.diagnose.finding import Finding, findings_from
from tidlcheck.diagnose.options import option_problems
from tidlcheck.diagnose.origins import data_nodes
from tidlcheck.diagnose.post_partition import post_partition_problems
from tidlcheck.diagnose.remedies import with_remedies
from tidlcheck.diagnose.what_if import Reload, WhatIf
from tidlcheck.graph import Graph, Node
from tidlcheck.nodes.views import NodeView
from tidlcheck.partition.results import Partition, Problem
from tidlcheck.rulebook.facts.subgraph import RESIZES, stages_of
from tidlcheck.rulebook.judge import Reason
from tidlcheck.rulebook.rows import SEVERITIES
from tidlcheck.targets.target import Target

NOTHING_OFFLOADED = "partition.nothing-offloaded"
# Findings that put the partition itself in doubt.
_DOUBTING = (
    "config.optimised",
    "model.folding-unknown",
    "model.rewrites-unknown",
    "model.shape-inference",
    "model.values-missing",
    "option.custom-layers",
)
# Findings that put the verdict on their nodes in doubt.
_DOUBTING_NODES = ("release.documents-exclude", "gather.axis-omitted", "op.undefined")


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
    def passes(self) -> bool:
        """Without any gates."""
        return all(finding.severity != "error" for finding in self.findings)

    @cached_property
    def uncertain_nodes(self) -> frozenset[int]:
        doubted = {n.index for f in self.findings if f.rule in _DOUBTING_NODES for n in f.nodes}
        verdicts = enumerate(self.partition.verdicts)
        return frozenset(doubted.union(index for index, verdict in verdicts if verdict.uncertain))

    @property
    def doubts(self) -> Sequence[str]:
        """Doubts about the whole that no finding states."""
        doubts = list(self.partition.doubts)
        if self.target.release.assumed:
            doubts.insert(0, "This release was not read; an earlier one's rules stand in for it.")
        return doubts

    @property
    def uncertain(self) -> bool:
        return bool(self.doubts or self.uncertain_nodes) or any(
            finding.rule in _DOUBTING or (finding.stops and finding.uncertain)
            for finding in self.findings
        )

    @cached_property
    def stages(self) -> Mapping[int, Sequence[float]]:
        """The stages of each Resize that is split."""
        context = self.partition.context
        nodes = (n for s in self.partition.subgraphs for n in s.nodes if n.op in RESIZES)
        imported = (node for node in nodes if node.index not in context.detector.absorbed)
        found = {node.index: stages_of(NodeView(context, node)) for node in imported}
        return {index: stages for index, stages in found.items() if len(stages) > 1}

    def subgraph_of(self, node: Node) -> int | None:
        return self.partition.context.placement.subgraph_of.get(node.index)


def diagnose(path: str, partition: Partition, reload: Reload | None = None) -> Analysis:
    """Without `reload` there is no advice: `fix` judges many candidates, and needs none."""
    what_if = WhatIf(partition, reload)
    problems = [
        *option_problems(partition.graph, partition.target),
        *partition.problems,
        *post_partition_problems(partition),
        *_of_the_whole(partition),
    ]
    findings = [*findings_from(problems), *cause_findings(partition, what_if)]
    if reload is not None:
        findings = detector_findings(partition, with_remedies(partition, findings), what_if)
    if partition.graph.why_unloadable:  # nothing could be proved
        findings = [replace(f, command="") if f.command.startswith("fix") else f for f in findings]
    findings = [adjusted for f in findings if (adjusted := _adjusted(f, partition.target))]
    findings.sort(key=_urgency)
    return Analysis(path, partition, what_if.now, findings)


def _urgency(finding: Finding) -> tuple[int, bool, bool, float]:
    # Fixing a node changes the subgraphs, and so what is wrong with them.
    may_follow = finding.rule.startswith(("subgraph.", "tensor.boundary"))
    return SEVERITIES.index(finding.severity), not finding.stops, may_follow, -finding.harm


def _of_the_whole(partition: Partition) -> Iterator[Problem]:
    if data_nodes(partition.graph).isdisjoint(partition.context.placement.subgraph_of):
        yield Problem(
            Reason(
                NOTHING_OFFLOADED,
                "All the work on the input would be left to the Arm CPU.",
                "error",
            )
        )
    if partition.target.optimised_first and partition.graph.format == "onnx":
        text = "The config leaves model_surgery on; this is the partition of the file as it is."
        yield Problem(Reason("config.optimised", text, "note", uncertain=True))


def _adjusted(finding: Finding, target: Target) -> Finding | None:
    if finding.rule == "model.ir-version" and target.optimised_first:
        return None  # TI's runner lowers it
    if finding.rule == NOTHING_OFFLOADED:
        finding = replace(finding, stops=False)
    severity = target.team.severities.get(finding.rule)
    if severity is None:
        return finding
    is_fault = finding.stops or not (finding.on_cpu or finding.rule == NOTHING_OFFLOADED)
    stops = severity == "error" and is_fault
    return None if severity == "off" else replace(finding, severity=severity, stops=stops)
