"""A model that `fix` might write, with what led to it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Generic, TypeVar

from onnx import ModelProto

from tidlcheck.advice.rewrites.site import Replacement
from tidlcheck.estimate.objective import FaultCounts
from tidlcheck.estimate.sizes import macs_by_node
from tidlcheck.findings.analysis import Analysis
from tidlcheck.model.graph import Graph, Node

Model = TypeVar("Model", bound=ModelProto | Graph)  # a TFLite model is changed as its graph


@dataclass(frozen=True)
class Change:
    summary: str
    nodes: tuple[str, ...] = ()
    added_macs: int = 0
    further: tuple[str, ...] = ()  # the rewrites that its own nodes needed in turn
    node_ids: tuple[str, ...] = ()
    exact: bool = True


@dataclass(frozen=True, eq=False)
class Candidate(Generic[Model]):
    model: Model
    analysis: Analysis  # under its options
    changes: tuple[Change, ...] = ()
    options: Mapping[str, object] = field(default_factory=dict)  # to add to the user's

    @property
    def fault_counts(self) -> FaultCounts:
        counts = Counter[str]()
        for fault in self.analysis.serious_faults:
            is_sure = fault.severity == "error" or fault.entry.no_layer
            grade = "doubts" if not is_sure else "broken_nodes" if fault.nodes else "model_errors"
            counts[grade] += len(fault.nodes) or 1
        return FaultCounts(**counts)

    @property
    def is_perfect(self) -> bool:
        warned = any(f.nodes and f.severity != "note" for f in self.analysis.findings)
        return not (warned or any(self.fault_counts) or self.analysis.tally.cpu_nodes)

    def after(self, *changes: Change) -> "Candidate[Model]":
        return replace(self, changes=tuple(dict.fromkeys((*self.changes, *changes))))

    def has_node(self, node: Node) -> bool:
        """Whether the model has this node of TIDL's graph as it is."""
        return (node.op, node.inputs, node.outputs) in self._wiring

    @property
    def is_normalized(self) -> bool:
        return all(map(self.has_node, self.analysis.graph.nodes))

    @cached_property
    def _wiring(self) -> set[tuple[str, tuple[str, ...], tuple[str, ...]]]:
        model: ModelProto | Graph = self.model
        if isinstance(model, Graph):
            return {(node.op, node.inputs, node.outputs) for node in model.nodes}
        return {(n.op_type, tuple(n.input), tuple(n.output)) for n in model.graph.node}


def changes_of(replacements: Sequence[Replacement], graph: Graph) -> Iterator[Change]:
    for rewrite in dict.fromkeys(replacement.rewrite for replacement in replacements):
        own = [replacement for replacement in replacements if replacement.rewrite is rewrite]
        replaced = sum(macs_by_node(graph)[replacement.node.index] for replacement in own)
        made = sum(
            sum(macs_by_node(Graph(graph.format, tuple(d.steps), d.tensors, (), ()))) for d in own
        )
        yield Change(
            rewrite.summary,
            nodes=tuple(replacement.node.label for replacement in own),
            node_ids=tuple(replacement.node.id for replacement in own),
            added_macs=made - replaced,
            further=tuple(
                dict.fromkeys(r.summary for replacement in own for r in replacement.further)
            ),
        )


def merged(changes: Sequence[Change]) -> list[Change]:
    """One change for each rewrite, though it ran in several rounds or for several targets."""
    by_summary: dict[str, Change] = {}
    for change in changes:
        first = by_summary.get(change.summary)
        by_summary[change.summary] = _joined(first, change) if first else change
    return list(by_summary.values())


def _joined(first: Change, second: Change) -> Change:
    return replace(
        first,
        nodes=first.nodes + second.nodes,
        node_ids=first.node_ids + second.node_ids,
        added_macs=first.added_macs + second.added_macs,
        further=tuple(dict.fromkeys(first.further + second.further)),
    )
