"""Makes remedies concrete: what to paste into a deny list, and what `tidlcheck fix` can do."""

import re
from collections.abc import Sequence
from dataclasses import replace

from tidlcheck.diagnose.finding import Finding
from tidlcheck.graph import Graph, Node
from tidlcheck.partition.results import Partition
from tidlcheck.rulebook.views import NodeView
from tidlcheck.words import listed

# `fix` mends these in the model as a whole.
MENDED_WHOLE = (
    "compile.constant-node",
    "compile.dead-node",
    "crash.all-constant",
    "graph.unnamed-dq",
    "model.ir-version",
    "model.no-cpu-kernel",
    "model.opset",
)
_MOST_TRIALS = 300
_MOST_NAMES = 3


def with_remedies(partition: Partition, findings: Sequence[Finding]) -> list[Finding]:
    findings = [_with_deny_list(partition.graph, finding) for finding in findings]
    if partition.graph.format != "onnx":
        return findings
    return [_with_rewrites(partition, finding) for finding in findings]


def rules_against(partition: Partition, node: Node, finding: Finding) -> list[str]:
    return [finding.rule, *(reason.rule for reason in partition.verdicts[node.index].reasons)]


def _with_rewrites(partition: Partition, finding: Finding) -> Finding:
    if finding.rule in MENDED_WHOLE and finding.severity == "error":
        return replace(finding, command="fix")
    worth_it = finding.severity == "error" or (finding.on_cpu and finding.severity == "warning")
    if finding.command or not finding.nodes or not worth_it or finding.rule == "shape.unknown":
        return finding
    from tidlcheck.rewrites import draft_for  # a clean model never needs it

    tried = finding.nodes[:_MOST_TRIALS]
    fixable = sum(
        draft_for(
            NodeView(partition.context, node),
            rules_against(partition, node, finding),
            read_weights=False,
        )
        is not None
        for node in tried
    )
    # One rewrite may replace a whole pattern, and the untried are taken to be like the tried.
    whole = fixable == len(tried) or finding.rule in ("fusion.layernorm-crash", "shape.rank")
    return replace(finding, command="fix", fixable=0 if whole else fixable) if fixable else finding


def _with_deny_list(graph: Graph, finding: Finding) -> Finding:
    if not finding.nodes or not re.search(r"\b[Dd]eny (it|the|a|them)\b", finding.remedy):
        return finding
    labels = [node.label for node in finding.nodes]
    listable = len(labels) <= _MOST_NAMES and all(
        re.fullmatch(r"[^,\s]{1,120}", name) for name in labels
    )
    if listable and (graph.format == "onnx" or "by name" in finding.remedy):
        paste = f'Set deny_list:layer_name to "{",".join(labels)}".'
    else:
        kinds = {
            node.op: node.op if node.code is None else str(node.code) for node in finding.nodes
        }
        paste = f'deny_list "{",".join(kinds.values())}" denies every {listed(kinds)}.'
    return replace(finding, remedy=f"{finding.remedy} {paste}")
