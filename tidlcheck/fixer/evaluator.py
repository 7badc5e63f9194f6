"""Builds candidate models, and predicts what TIDL would make of each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from onnx import ModelProto

from tidlcheck import isolated
from tidlcheck.cost.objective import Score, score
from tidlcheck.cost.sizes import macs_by_node
from tidlcheck.diagnose.analysis import Analysis, diagnose
from tidlcheck.errors import ModelError
from tidlcheck.execute.weight_store import WeightStore
from tidlcheck.fixer.editing import with_replacements
from tidlcheck.fixer.names import mentioned_names
from tidlcheck.graph import Graph, Node
from tidlcheck.load.model import load_onnx, request_for
from tidlcheck.partition.engine import partition
from tidlcheck.rewrites.site import Replacement
from tidlcheck.targets.target import Target

# ONNX Runtime may move what it has just moved once more.
_MOST_NORMALIZATIONS = 3


@dataclass(frozen=True)
class Change:
    summary: str
    nodes: tuple[str, ...] = ()
    added_macs: int = 0
    further: tuple[str, ...] = ()  # the rewrites that its own nodes needed in turn


@dataclass(frozen=True, eq=False)
class Candidate:
    model: ModelProto
    analysis: Analysis
    changes: tuple[Change, ...] = ()

    @property
    def score(self) -> Score:
        tally, findings = self.analysis.tally, self.analysis.findings
        errors = sum(finding.severity == "error" for finding in findings)
        warned = {n for f in findings if f.severity == "warning" for n in f.nodes}
        risky = sum(self.analysis.subgraph_of(node) is not None for node in warned)
        return score(tally, errors, risky)

    def after(self, *changes: Change) -> "Candidate":
        return replace(self, changes=tuple(dict.fromkeys((*self.changes, *changes))))

    def has_node(self, node: Node) -> bool:
        """Whether the model has this node of TIDL's graph as it is."""
        return (node.op, node.inputs, node.outputs) in self._wiring

    @property
    def is_normalized(self) -> bool:
        return all(map(self.has_node, self.analysis.graph.nodes))

    @cached_property
    def _wiring(self) -> set[tuple[str, tuple[str, ...], tuple[str, ...]]]:
        return {(n.op_type, tuple(n.input), tuple(n.output)) for n in self.model.graph.node}


class Evaluator:
    def __init__(
        self, path: Path, original: ModelProto, target: Target, store: WeightStore
    ) -> None:
        self.target, self.store = replace(target, input_shapes={}), store
        self._path = path
        self.names, self._kept_tensors = mentioned_names(original.graph, target)

    def evaluate(self, model: ModelProto, changes: tuple[Change, ...] = ()) -> Candidate:
        graph = load_onnx(self.store.strip_weights(model), self.target)
        return Candidate(model, diagnose(str(self._path), partition(graph, self.target)), changes)

    def normalize(self, model: ModelProto, changes: tuple[Change, ...]) -> Candidate:
        for _ in range(_MOST_NORMALIZATIONS):
            arguments = model, self.store, request_for(self.target), self._kept_tensors
            try:
                model = isolated.call("tidlcheck.fixer.normalize", "normalize", *arguments)
            except isolated.HelperDied as error:
                raise ModelError("ONNX Runtime crashed on it") from error
            candidate = self.evaluate(model, changes)
            if candidate.is_normalized:
                break
        return candidate

    def edited(self, model: ModelProto, replacements: Sequence[Replacement]) -> ModelProto:
        return with_replacements(model, replacements, self.store, self._kept_tensors)

    def keeps_names(self, candidate: Candidate) -> bool:
        nodes = candidate.model.graph.node
        return self.names <= {name for node in nodes for name in (node.name, *node.output)}


def changes_of(replacements: Sequence[Replacement], graph: Graph) -> Iterator[Change]:
    for rewrite in dict.fromkeys(replacement.rewrite for replacement in replacements):
        own = [replacement for replacement in replacements if replacement.rewrite is rewrite]
        replaced = sum(macs_by_node(graph)[replacement.node.index] for replacement in own)
        made = sum(sum(macs_by_node(Graph("onnx", tuple(d.steps), d.tensors, (), ()))) for d in own)
        yield Change(
            rewrite.summary,
            nodes=tuple(replacement.node.label for replacement in own),
            added_macs=made - replaced,
            further=tuple(
                dict.fromkeys(r.summary for replacement in own for r in replacement.further)
            ),
        )
