"""One finding for each cause that keeps nodes on the CPU."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tidlcheck.cost.objective import saving, time_of
from tidlcheck.diagnose import dynamic, origins
from tidlcheck.diagnose.finding import ALSO, FIX, Finding, findings_from
from tidlcheck.diagnose.newer_release import newer_release
from tidlcheck.diagnose.origins import Origin, Origins
from tidlcheck.diagnose.what_if import WhatIf
from tidlcheck.graph import Graph, Node
from tidlcheck.partition.results import Partition, Problem
from tidlcheck.rulebook.judge import Reason, Verdict
from tidlcheck.targets.catalogue import catalogue
from tidlcheck.words import counted, listed, some

_MOST_WHAT_IFS = 12


def cause_findings(partition: Partition, what_if: WhatIf) -> list[Finding]:
    traced = Origins(partition)
    halting = []
    groups: dict[tuple[str, str], list[Node]] = {}
    for node in partition.on_cpu:
        reason = partition.verdicts[node.index].reasons[0]
        if reason.severity:
            halting.append(Problem(reason, (node,)))
        elif origin := traced.of(node):
            groups.setdefault(("origin", origin.kind), []).append(node)
        else:
            groups.setdefault(
                (reason.rule, (node.op if catalogue()[reason.rule].subject == "operator" else "")),
                [],
            ).append(node)
    for origin in _model_wide_origins(partition.graph):
        groups.setdefault(("origin", origin.kind), [])
    describe = _Describer(partition, traced, what_if)
    largest = sorted(
        groups, key=lambda key: (time_of(groups[key], what_if.now), len(groups[key])), reverse=True
    )
    findings = findings_from(halting) + [
        describe.finding(key, nodes, with_gain=key in largest[:_MOST_WHAT_IFS])
        for key, nodes in groups.items()
    ]
    return dynamic.attributed_to_batch(partition.graph, findings)


def _model_wide_origins(graph: Graph) -> Iterator[Origin]:
    """These are reported even if no node is on the CPU for them."""
    if origins.dynamic_inputs(graph):
        yield origins.DYNAMIC_INPUT
    if any(tensor.listings > 1 for tensor in graph.tensors.values()):
        yield origins.DUPLICATES


class _Describer:
    def __init__(self, partition: Partition, traced: Origins, what_if: WhatIf) -> None:
        self._partition, self._graph = partition, partition.graph
        self._traced, self._what_if = traced, what_if
        data = origins.data_nodes(self._graph)
        offloaded = [n for s in partition.subgraphs for n in s.nodes if n.index in data]
        self._between = self._graph.downstream(offloaded) & self._graph.upstream(offloaded)

    def finding(self, key: tuple[str, str], nodes: list[Node], *, with_gain: bool) -> Finding:
        if key[0] == "origin":
            finding, freed = self._of_origin(key[1], nodes)
        else:
            finding, freed = self._of_rule(key[0], nodes), nodes
        if finding.severity == "note" or finding.rule == "partition.subgraph-limit":
            return finding
        if with_gain and freed and finding.gain is None and finding.entry.subject != "chip":
            gain = self._what_if.accepting(freed)
            if gain and any(text.startswith(ALSO) for text in finding.details):
                gain = replace(gain, supposing="only without all of these causes")
            finding = replace(finding, gain=gain)
        now = self._what_if.now
        cost = saving(now, finding.gain.tally) if finding.gain else time_of(nodes, now)
        return replace(finding, harm=math.inf if finding.rule == dynamic.RULE else cost)

    def _cuts(self, nodes: Sequence[Node]) -> bool:
        return any(node.index in self._between for node in nodes)

    def _placed(self, nodes: Sequence[Node], *, cuts: bool = True) -> str:
        """ "3 MaxPool nodes run on the CPU and cut the graph"."""
        operators = [op for op, _ in Counter(node.op for node in nodes).most_common()]
        kind = f"{listed(operators)} node" if len(operators) <= 2 else "node"
        verb = "s" if len(nodes) == 1 else ""
        cutting = f" and cut{verb} the graph" if cuts and self._cuts(nodes) else ""
        return f"{counted(len(nodes), kind)} run{verb} on the CPU{cutting}"

    def _of_rule(self, rule: str, nodes: list[Node]) -> Finding:
        verdicts = [self._partition.verdicts[node.index] for node in nodes]
        entry = catalogue()[rule]
        remedies = {v.reasons[0].remedy or entry.remedy for v in verdicts}
        remedy = remedies.pop() if len(remedies) == 1 else entry.remedy
        if later := newer_release(self._partition, nodes):
            remedy += f" {later} {'it' if len(nodes) == 1 else 'them'}."
        return Finding(
            rule=rule,
            severity="note" if entry.harmless else "warning",
            title=self._placed(nodes, cuts=entry.subject != "grouping"),
            details=(
                *dict.fromkeys(v.reasons[0].text for v in verdicts),
                *_further_refusals(verdicts, 1),
            ),
            remedy=remedy,
            nodes=tuple(nodes),
            uncertain=all(verdict.uncertain for verdict in verdicts),
            on_cpu=True,
        )

    def _of_origin(self, kind: str, nodes: list[Node]) -> tuple[Finding, list[Node]]:
        """The finding, and the nodes that removing its cause would offload or fold away."""
        if kind == origins.DYNAMIC_INPUT.kind:
            placed = self._placed(nodes, cuts=False)
            return dynamic.dynamic_input(self._partition, nodes, placed, self._what_if), []
        rule, details, remedy = self._explain(kind, nodes)
        freed: list[Node] = []
        gain = None
        removable = kind not in (origins.DATA_DEPENDENT, origins.EMPTY.kind)
        if nodes and removable:
            truths = {n: self._traced.with_true_shapes.verdicts[n.index] for n in nodes}
            if kind == origins.UNSORTED.kind:
                freed = []  # without their shapes, nothing can be said of them
            elif kind == origins.ARITHMETIC.kind:
                freed, gain = nodes, self._what_if.optimising()
            else:
                freed = [node for node, verdict in truths.items() if verdict.accepted]
                details += _further_refusals(list(truths.values()), 0)
        finding = Finding(
            rule=rule,
            severity="warning",
            title=self._placed(nodes) if nodes else catalogue()[rule].summary,
            details=tuple(details),
            remedy=remedy or catalogue()[rule].remedy,
            nodes=tuple(nodes),
            uncertain=bool(nodes)
            and all(self._partition.verdicts[n.index].uncertain for n in nodes),
            on_cpu=True,
            gain=gain,
            command=FIX if removable else None,
            is_symptom=kind in (origins.DUPLICATES.kind, origins.UNSORTED.kind),
        )
        return finding, freed

    def _explain(self, kind: str, nodes: list[Node]) -> tuple[str, list[str], str]:
        graph = self._graph
        if kind == origins.DUPLICATES.kind:
            twice = sum(tensor.listings > 1 for tensor in graph.tensors.values())
            text = (
                f"The file lists the shapes of {counted(twice, 'tensor')} more than once, and TIDL "
                "strings the entries together: a tensor of rank 4 looks like one of rank 8."
            )
            return "graph.duplicate-value-info", [text], ""
        if kind == origins.UNSORTED.kind:
            text = (
                "The file lists a node before one that feeds it, so shape inference finds no sizes."
            )
            return "model.unsorted", [text], ""
        if kind == origins.EMPTY.kind:
            names = dict.fromkeys(name for n in nodes for name in (*n.inputs, *n.outputs) if name)
            empty = [name for name in names if graph.tensors[name].is_empty]
            text = f"There is a size of 0 in {some(empty, 2)}, which TIDL takes for a missing size."
            return "shape.unknown", [text], "Remove the empty tensors from the model."
        if kind == origins.LOST_SHAPES.kind:
            text = (
                "ONNX Runtime moves Transposes before TIDL is asked, and stores no shapes for the "
                "tensors that it creates. TIDL infers none."
            )
            remedy = "Compile with ORT_DISABLE_ALL, or save the optimised model with its shapes."
            return "shape.unknown", [text], remedy
        if kind == origins.ARITHMETIC.kind:
            remedy = "Fold constants."
            if self._partition.target.ort_opt != "basic":
                remedy = "Fold constants, or leave ONNX Runtime's optimisations on."
            rules = {self._partition.verdicts[node.index].reasons[0].rule for node in nodes}
            if "shape.unknown" in rules:
                text = "The model computes sizes at run time; TIDL needs them stored."
                return "shape.unknown", [text], remedy
            text = f"They compute only on shapes and constants, and TIDL refuses them ({some(sorted(rules))})."
            return "const.unfolded", [text], remedy
        starts = dict.fromkeys(o.node for n in nodes if (o := self._traced.of(n)) and o.node)
        where = some([f"{graph.title(node)} ({node.op})" for node in starts], 2)
        text = f"Shape inference finds no sizes from {where} on, and TIDL needs them stored."
        remedy = "If they depend on the data, leave this part on the CPU; if not, store them in value_info."
        return "shape.unknown", [text], remedy


def _further_refusals(verdicts: Sequence[Verdict], skip: int) -> list[str]:
    """The nodes' other violations, so that one is not fixed only to meet the next."""
    others: dict[str, Reason] = {}
    for reason in (reason for verdict in verdicts for reason in verdict.reasons[skip:]):
        others.setdefault(reason.rule, reason)
    return [f"{ALSO}[{rule}]: {reason.text}" for rule, reason in others.items()]
