"""One finding for each cause that keeps nodes on the CPU."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from tidlcheck.base.words import counted, listed, some
from tidlcheck.estimate.objective import time_of
from tidlcheck.estimate.tally import Tally
from tidlcheck.findings import dynamic, origins
from tidlcheck.findings.finding import FIX, Finding, findings_from
from tidlcheck.findings.origins import Origin, Origins
from tidlcheck.model.graph import Graph, Node
from tidlcheck.targets.catalogue import catalogue
from tidlcheck.tidl.partition.results import Partition, Problem
from tidlcheck.tidl.rulebook.judge import Reason, Verdict

SUBGRAPH_LIMIT = "partition.subgraph-limit"


class _Cause(NamedTuple):
    """Either a rule, or the origin of shapes that are missing."""

    rule: str = ""
    op: str = ""
    origin: str = ""


def cause_findings(partition: Partition, now: Tally) -> list[Finding]:
    traced = Origins(partition)
    halting = []
    groups: dict[_Cause, list[Node]] = {}
    for node in partition.on_cpu:
        reason = partition.verdicts[node.index].reasons[0]
        if reason.severity:
            halting.append(Problem(reason, (node,)))
        elif origin := traced.of(node):
            groups.setdefault(_Cause(origin=origin.kind), []).append(node)
        else:
            op = node.op if catalogue()[reason.rule].subject == "operator" else ""
            groups.setdefault(_Cause(rule=reason.rule, op=op), []).append(node)
    for origin in _model_wide_origins(partition.graph):
        groups.setdefault(_Cause(origin=origin.kind), [])
    describer = _Describer(partition, traced)
    findings = findings_from(halting)
    for cause, nodes in groups.items():
        describe = describer.of_rule if cause.rule else describer.of_origin
        finding = describe(cause.rule or cause.origin, nodes)
        if finding.severity != "note" and finding.rule != SUBGRAPH_LIMIT:
            cost = math.inf if finding.rule == dynamic.RULE else time_of(nodes, now)
            finding = replace(finding, cost_ms=cost)
        findings.append(finding)
    return dynamic.attributed_to_batch(partition.graph, findings)


def _model_wide_origins(graph: Graph) -> Iterator[Origin]:
    """The origins that are reported even if no node is on the CPU for them."""
    if graph.dynamic_inputs:
        yield origins.DYNAMIC_INPUT
    if any(tensor.listings > 1 for tensor in graph.tensors.values()):
        yield origins.DUPLICATES


class _Describer:
    def __init__(self, partition: Partition, traced: Origins) -> None:
        self._partition = partition
        self._graph = partition.graph
        self._traced = traced
        data = self._graph.data_nodes
        offloaded = [n for s in partition.subgraphs for n in s.nodes if n.index in data]
        self._between = self._graph.downstream(offloaded) & self._graph.upstream(offloaded)

    def _cuts(self, nodes: Sequence[Node]) -> bool:
        return any(node.index in self._between for node in nodes)

    def _placed(self, nodes: Sequence[Node], *, cuts: bool = True) -> str:
        """ "3 MaxPool nodes run on the CPU and cut the graph"."""
        operators = [op for op, _ in Counter(node.op for node in nodes).most_common()]
        kind = f"{listed(operators)} node" if len(operators) <= 2 else "node"
        verb = "s" if len(nodes) == 1 else ""
        cutting = f" and cut{verb} the graph" if cuts and self._cuts(nodes) else ""
        return f"{counted(len(nodes), kind)} run{verb} on the CPU{cutting}"

    def of_rule(self, rule: str, nodes: list[Node]) -> Finding:
        verdicts = [self._partition.verdicts[node.index] for node in nodes]
        entry = catalogue()[rule]
        remedies = {v.reasons[0].remedy or entry.remedy for v in verdicts}
        remedy = remedies.pop() if len(remedies) == 1 else entry.remedy
        return Finding(
            rule=rule,
            severity="note" if entry.harmless else "warning",
            title=self._placed(nodes, cuts=entry.subject != "grouping"),
            details=tuple(dict.fromkeys(v.reasons[0].text for v in verdicts)),
            also=_further_refusals(verdicts, 1),
            frees=tuple(nodes),
            remedy=remedy,
            nodes=tuple(nodes),
            uncertain=all(verdict.uncertain for verdict in verdicts),
            on_cpu=True,
        )

    def of_origin(self, kind: str, nodes: list[Node]) -> Finding:
        if kind == origins.DYNAMIC_INPUT.kind:
            return dynamic.dynamic_input(self._partition, nodes, self._placed(nodes, cuts=False))
        rule, details, remedy = self._explain(kind, nodes)
        is_removable = kind not in (origins.DATA_DEPENDENT, origins.EMPTY.kind)
        is_foldable = kind == origins.ARITHMETIC.kind
        # Nothing can be said of the nodes of an unsorted file, which have no shapes.
        rejudged = (
            nodes if is_removable and not is_foldable and kind != origins.UNSORTED.kind else []
        )
        verdicts = {node: self._traced.with_true_shapes.verdicts[node.index] for node in rejudged}
        return Finding(
            rule=rule,
            severity="warning",
            title=self._placed(nodes) if nodes else catalogue()[rule].summary,
            details=tuple(details),
            also=_further_refusals(list(verdicts.values()), 0),
            remedy=remedy or catalogue()[rule].remedy,
            nodes=tuple(nodes),
            uncertain=bool(nodes)
            and all(self._partition.verdicts[n.index].uncertain for n in nodes),
            on_cpu=True,
            frees=tuple(nodes if is_foldable else (n for n, v in verdicts.items() if v.accepted)),
            is_foldable=is_foldable,
            command=FIX if is_removable else None,
            is_symptom=kind in (origins.DUPLICATES.kind, origins.UNSORTED.kind),
        )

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
            target = self._partition.target
            if target.ort_opt != "basic" and not target.is_standalone:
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


def _further_refusals(verdicts: Sequence[Verdict], skip: int) -> tuple[str, ...]:
    """The nodes' other violations, so that one is not fixed only to meet the next."""
    others: dict[str, Reason] = {}
    for reason in (reason for verdict in verdicts for reason in verdict.reasons[skip:]):
        others.setdefault(reason.rule, reason)
    return tuple(f"Also [{rule}]: {reason.text}" for rule, reason in others.items())
