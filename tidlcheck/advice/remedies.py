"""Makes remedies concrete: what to paste into a deny list, and what `tidlcheck fix` can do."""

from collections.abc import Sequence
from dataclasses import replace

from tidlcheck.advice.pair_edits import PAIR_EDITS
from tidlcheck.advice.tflite_settings import OF_INTEGERS, needs_float
from tidlcheck.base.words import listed
from tidlcheck.estimate.tally import Tally
from tidlcheck.findings.analysis import Analysis
from tidlcheck.findings.finding import FIX, Finding
from tidlcheck.model.graph import Graph, Node
from tidlcheck.targets.options import DENIED_NAMES, DENIED_OPERATORS, is_listable
from tidlcheck.targets.rule_files import table
from tidlcheck.tidl.partition.results import Partition
from tidlcheck.tidl.rulebook.describe import operator

_MOST_TRIALS = 100
_MOST_WEIGHED = 12
_MOST_NAMES = 3
_LONGEST_NAME = 120


def with_remedies(analysis: Analysis, findings: Sequence[Finding]) -> list[Finding]:
    partition = analysis.partition
    findings = [_with_denial(partition, finding) for finding in findings]
    if partition.graph.is_onnx:
        findings = [_with_widening(partition.graph, _with_lowering(partition, f)) for f in findings]
        return _with_rewrites(partition, findings, analysis.tally)
    findings = _with_rewrites(partition, _with_new_form(analysis, findings), analysis.tally)
    return [f if f.fixable else _with_counterpart(partition, f) for f in findings]


def _with_new_form(analysis: Analysis, findings: list[Finding]) -> list[Finding]:
    """Marks what `fix` cures by a change to the whole of a TFLite model."""
    graph = analysis.graph
    is_open = any(finding.severity != "note" for finding in findings)
    becomes_float = is_open and needs_float(analysis)

    def is_cured(finding: Finding) -> bool:
        if finding.rule == "values.calibration-rank":
            return any(not graph.input_set.isdisjoint(node.inputs) for node in finding.nodes)
        if finding.rule == "tflite.op-version" or (
            finding.rule in OF_INTEGERS and not finding.options
        ):
            return becomes_float
        if finding.rule in ("weights.dequantized", "tflite.dynamic-tensor"):
            return len(graph.data_nodes) < len(graph.nodes)
        if not becomes_float:
            return False
        from tidlcheck.advice.rewrites.choosing import rewrites_for

        return bool(finding.nodes) and all(
            rewrites_for([finding.rule], n.op) for n in finding.nodes
        )

    return [
        replace(f, command=FIX) if f.severity != "note" and is_cured(f) else f for f in findings
    ]


def _with_rewrites(partition: Partition, findings: list[Finding], now: Tally) -> list[Finding]:
    """Marks as fixable the findings whose nodes the plan of `fix` rewrites."""
    open_ones = [f for f in findings if f.nodes and f.severity != "note"]
    if not open_ones:
        return findings
    # A clean model never needs these.
    from tidlcheck.advice.plan import plan, replacements_for

    tried = [replace(finding, nodes=finding.nodes[:_MOST_TRIALS]) for finding in open_ones]
    found = replacements_for(partition, tried, lambda _: True, read_weights=False)
    planned = plan(partition, findings, now, found, most_cpu_nodes=None, most_weighed=_MOST_WEIGHED)

    def advised(finding: Finding) -> Finding:
        nodes = finding.nodes[:_MOST_TRIALS]
        if finding.command or finding not in open_ones:
            return finding
        editable = PAIR_EDITS[finding.rule].operators if finding.rule in PAIR_EDITS else ()
        fixable = sum(planned.fixes(node) or node.op in editable for node in nodes)
        # The nodes that were not tried are taken to be like those that were.
        whole = fixable == len(nodes) or finding.entry.fixed_as == "pattern"
        rewritable = 0 if whole else fixable
        return replace(finding, command=FIX, rewritable=rewritable) if fixable else finding

    return list(map(advised, findings))


def _with_widening(graph: Graph, finding: Finding) -> Finding:
    """Marks what `fix` cures by making float16 into float32."""
    is_open = finding.severity != "note" and not finding.command
    if is_open and any(has_halves(graph, node) for node in finding.nodes[:_MOST_TRIALS]):
        return replace(finding, command=FIX)
    return finding


def has_halves(graph: Graph, node: Node) -> bool:
    return any(graph.tensors[name].dtype == "float16" for name in node.inputs if name)


def _with_lowering(partition: Partition, finding: Finding) -> Finding:
    if finding.entry.fixed_as != "model" or finding.severity != "error":
        return finding
    if finding.rule == "model.opset":
        from tidlcheck.advice.opsets import can_lower  # it imports onnx

        if not can_lower(partition.context):
            return finding
    return replace(finding, command=FIX)


def _with_denial(partition: Partition, finding: Finding) -> Finding:
    """Adds how to deny the nodes: by operator, or by name if that would deny others too."""
    graph = partition.graph
    exists = partition.target.options.exists
    if not (finding.nodes and finding.entry.deniable and exists(DENIED_OPERATORS)):
        return finding
    labels = [node.label for node in finding.nodes]
    kinds = {node.op: node.op if node.code is None else str(node.code) for node in finding.nodes}
    others = sum(node.op in kinds for node in graph.nodes) - len(labels)
    by_operator = f'deny_list "{",".join(kinds.values())}" denies every {listed(kinds)}'
    if not (exists(DENIED_NAMES) and all(map(is_listable, labels))):
        return replace(finding, denial=f"{by_operator}.")
    listable = len(labels) <= _MOST_NAMES and max(map(len, labels)) <= _LONGEST_NAME
    names = f'"{",".join(labels)}"' if listable else "their names"
    by_name = f"To deny {'it' if len(labels) == 1 else 'them'}, set deny_list:layer_name to {names}"
    if graph.runtime.denies_by_code:  # its nodes' names are long, and change with each export
        denial = f"{by_name}; {by_operator}, {others:,} more" if others else by_operator
    else:
        denial = by_name if others or listable else by_operator
    return replace(finding, denial=f"{denial}.")


def _with_counterpart(partition: Partition, finding: Finding) -> Finding:
    """Adds that an ONNX export would be offloaded, where only the TFLite delegate lacks the operator."""
    if finding.rule != "op.unsupported":
        return finding
    name = table("onnx-counterparts").get(finding.nodes[0].op)
    if name is None or partition.target.release.id not in operator(name, "onnx").releases:
        return finding
    advice = f"In an ONNX export, TIDL has a layer for it ({name})."
    return replace(finding, remedy=f"{finding.remedy} {advice}")
