"""Everything that is known of one model on one target."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from tidlcheck.base.terms import SEVERITIES
from tidlcheck.estimate.tally import Tally, tally
from tidlcheck.findings import standalone
from tidlcheck.findings.causes import cause_findings
from tidlcheck.findings.decoding import decoding_problems
from tidlcheck.findings.finding import Finding, findings_from
from tidlcheck.findings.memory import memory_problems
from tidlcheck.findings.options import option_problems
from tidlcheck.findings.origins import unsorted_symptoms
from tidlcheck.findings.post_partition import post_partition_problems
from tidlcheck.findings.team_rules import team_rule_problems
from tidlcheck.model.graph import Graph, Node
from tidlcheck.targets.options import OUTPUTS_16BIT
from tidlcheck.targets.target import Target
from tidlcheck.tidl.partition.results import Partition, Problem
from tidlcheck.tidl.rulebook.judge import Reason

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

    @cached_property
    def serious_faults(self) -> list[Finding]:
        return [f for f in self.findings if f.is_fault and f.severity != "note"]

    @property
    def passes(self) -> bool:
        """Whether it has no error. Gates play no part."""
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
        if self.target.is_standalone:
            doubts.append(standalone.DOUBT)
        if self.target.release.assumed:
            doubts.insert(0, "This release was not read; another one's rules stand in for it.")
        return doubts

    @property
    def uncertain(self) -> bool:
        of_findings = any(finding.doubts_the_whole for finding in self.findings)
        return bool(self.doubts or self.uncertain_nodes or of_findings)

    @property
    def is_surveyable(self) -> bool:
        """Whether a survey of the user's tools would settle any of its doubts."""
        if self.target.evidence != "read" or self.target.survey:
            return False
        findings = (f for f in self.findings if f.severity != "note" or f.entry.doubts == "nodes")
        return (
            bool(self.target.release.assumed or self.partition.doubts)
            or any(verdict.is_surveyable for verdict in self.partition.verdicts)
            or any(finding.is_surveyable for finding in findings)
        )

    @cached_property
    def stages(self) -> Mapping[int, Sequence[float]]:
        """The stages of each Resize that is split."""
        layers = (layer for each in self.partition.offload.imports for layer in each.parsed.layers)
        return {layer.main.index: layer.stages for layer in layers if len(layer.stages) > 1}

    def without_commands(self) -> "Analysis":
        """For a model whose next step is the compile, since a report names only one."""
        return replace(self, findings=[replace(f, command=None) for f in self.findings])

    def subgraph_of(self, node: Node) -> int | None:
        return self.partition.context.placement.subgraph_of.get(node.index)


def diagnose(partition: Partition, path: str = "") -> Analysis:
    """Finds what is wrong. `advice` adds what would help."""
    now = tally(partition.offload)
    problems = [
        *option_problems(partition.context),
        *team_rule_problems(partition.graph, partition.target),
        *partition.problems,
        *decoding_problems(partition),
        *post_partition_problems(partition),
        *memory_problems(partition),
        *_of_the_whole(partition, now),
    ]
    findings = (*findings_from(problems), *cause_findings(partition, now))
    if partition.target.is_standalone:
        findings = tuple(standalone.without_a_cpu(partition, findings))
    findings = tuple(_with_16_bit_names(partition, finding) for finding in findings)
    return Analysis(path, partition, now, in_order(findings, partition.target))


def in_order(findings: Iterable[Finding], target: Target) -> list[Finding]:
    """The findings with the severities of the team's rule file, the most urgent first."""
    return sorted(filter(None, (_adjusted(each, target) for each in findings)), key=_urgency)


def _with_16_bit_names(partition: Partition, finding: Finding) -> Finding:
    """The finding with the 16-bit list that cures it, the user's own names included."""
    if not finding.needs_16_bits:
        return finding
    names = list(partition.context.listed(OUTPUTS_16BIT))
    for imported in partition.offload.imports:
        layers = filter(None, map(imported.network.layer_of.get, finding.nodes))
        wanted = [layer.outputs[0] for layer in layers]
        added = imported.names_to_widen(wanted)
        if wanted and not added:  # no list can hold their names
            return replace(finding, options={"tensor_bits": 16})
        names += added
    return replace(finding, options={OUTPUTS_16BIT: ",".join(dict.fromkeys(names))})


def _urgency(finding: Finding) -> tuple[int, bool, bool, bool, float]:
    # No result, or a wrong one, is worse than a slow one.
    has_no_layer = finding.harms == "run" and finding.entry.no_layer
    is_only_slow = not (has_no_layer or finding.harms in ("values", "precision"))
    is_of_subgraph = finding.entry.subject == "subgraph"  # fixing a node changes the subgraphs
    severity = SEVERITIES.index(finding.severity)
    return severity, not finding.stops, is_only_slow, is_of_subgraph, -finding.cost_ms


def _of_the_whole(partition: Partition, now: Tally) -> Iterator[Problem]:
    if partition.target.is_standalone:
        return
    if partition.graph.data_nodes.isdisjoint(partition.context.placement.subgraph_of):
        text = "All the work on the input would be left to the Arm CPU."
        yield Problem(Reason(NOTHING_OFFLOADED, text, "error"))
    elif now.macs and not now.offloaded_macs:
        text = "Every convolution and matrix product would be left to the Arm CPU."
        yield Problem(Reason(NOTHING_OFFLOADED, text, "error"))
    if partition.graph.unsorted and not any(unsorted_symptoms(partition)):
        text = "Shape inference goes through the nodes in the order of the file."
        yield Problem(Reason("model.unsorted", text, "note"))
    if partition.target.optimised_first and partition.graph.is_onnx:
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
