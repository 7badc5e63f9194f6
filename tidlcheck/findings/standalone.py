"""TIDL-RT's importer has no CPU to fall back on, so a refused node ends the import."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from tidlcheck.base.words import counted, listed
from tidlcheck.estimate.sizes import macs_by_node
from tidlcheck.findings.finding import Finding
from tidlcheck.model.graph import Graph, Node
from tidlcheck.targets.options import is_listable
from tidlcheck.targets.rule_files import table
from tidlcheck.tidl.partition.results import Partition

DOUBT = "TIDL-RT's importer has a parser of its own, which was read and never run."


def without_a_cpu(partition: Partition, findings: Iterable[Finding]) -> Iterator[Finding]:
    graph = partition.graph
    refused = [
        node for node in graph.nodes if not partition.assessment.verdicts[node.index].accepted
    ]
    tail = _tail_behind(graph, refused)
    ending = _ending_before(graph, tail)
    for finding in findings:
        if finding.entry.subject == "grouping" or finding.rule in table("rules-of-the-runtimes"):
            continue
        if not (finding.on_cpu and finding.nodes) or finding.stops:
            yield finding
            continue
        operators = list(dict.fromkeys(node.op for node in finding.nodes))
        kind = f"{listed(operators)} node" if len(operators) <= 2 else "node"
        is_in_tail = ending and tail.issuperset(node.index for node in finding.nodes)
        yield replace(
            finding,
            severity="error",
            stops=True,
            uncertain=True,
            title=f"The import stops at {counted(len(finding.nodes), kind)}, since TIDL-RT has no CPU",
            denial=ending if is_in_tail else "",
        )


def _tail_behind(graph: Graph, refused: list[Node]) -> set[int]:
    """The refused nodes with what follows them, where that is only the end of the network."""
    macs = macs_by_node(graph)
    most = table("most-macs-in-a-tail") * sum(macs)
    heavy = graph.upstream(node for node in graph.nodes if macs[node.index] > most)
    last = (node for node in refused if node.index in graph.data_nodes and node.index not in heavy)
    return graph.downstream(last)


def _ending_before(graph: Graph, tail: set[int]) -> str:
    kept = (
        node for node in graph.nodes if node.index in graph.data_nodes and node.index not in tail
    )
    names = [
        graph.tensors[name].file_name or name
        for node in kept
        for name in node.outputs
        if name in graph.output_set or any(reader.index in tail for reader in graph.consumers(name))
    ]
    if not (tail and names and all(map(is_listable, names))):
        return ""
    return f'Or set outDataNamesList = "{",".join(names)}", and compute the rest in your own code.'
