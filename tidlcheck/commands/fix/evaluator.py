"""Builds candidate models, and predicts what TIDL would make of each."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from onnx import ModelProto

from tidlcheck.advice.rewrites.site import Replacement
from tidlcheck.commands.fix.candidate import Candidate, changes_of
from tidlcheck.commands.fix.editing import with_replacements
from tidlcheck.commands.fix.names import mentioned_names
from tidlcheck.estimate.objective import Score, score
from tidlcheck.findings.analysis import Analysis, diagnose
from tidlcheck.findings.finding import Finding
from tidlcheck.model.graph import Node
from tidlcheck.model.loading import load_onnx
from tidlcheck.model.onnx.editing.preparing import normalized
from tidlcheck.model.onnx.editing.weight_store import WeightStore
from tidlcheck.targets.target import Target
from tidlcheck.tidl.partition.engine import partition

# ONNX Runtime may move what it has just moved once more.
_MOST_NORMALIZATIONS = 3


class Evaluator:
    def __init__(
        self, original: ModelProto, target: Target, store: WeightStore, most_cpu_nodes: int | None
    ) -> None:
        self.target = replace(target, input_shapes={})
        self.store = store
        self.most_cpu_nodes = most_cpu_nodes
        self.names, self.kept_tensors = mentioned_names(original.graph, target)
        self.excluded: frozenset[str] = frozenset()  # the ids of nodes that must not be rewritten
        self.start = self.evaluate(original)  # no result may have a fault that this has not
        # An option may be forgotten, so none makes up for a new fault, unless nothing could be worse.
        self.may_need_options = not self.start.analysis.compiles

    def evaluate(self, model: ModelProto, parent: Candidate | None = None) -> Candidate:
        """Checks a model. The candidate takes over its parent's changes and options."""
        changes, options = (parent.changes, parent.options) if parent else ((), {})
        target = self.target.with_options(options)
        graph = load_onnx(self.store.strip_weights(model), target)
        return Candidate(model, diagnose(partition(graph, target)), changes, options)

    def with_options(self, candidate: Candidate, options: Mapping[str, object]) -> Candidate:
        placed = partition(candidate.analysis.graph, self.target.with_options(options))
        return replace(candidate, analysis=diagnose(placed), options=options)

    def normalize(self, model: ModelProto, parent: Candidate) -> Candidate:
        for _ in range(_MOST_NORMALIZATIONS):
            model = normalized(model, self.store, self.target, self.kept_tensors)
            candidate = self.evaluate(model, parent)
            if candidate.is_normalized:
                break
        return candidate

    def edited(self, model: ModelProto, replacements: Sequence[Replacement]) -> ModelProto:
        return with_replacements(model, replacements, self.store, self.kept_tensors)

    def rewritten(self, base: Candidate, replacements: Sequence[Replacement]) -> Candidate:
        candidate = self.normalize(self.edited(base.model, replacements), base)
        return candidate.after(*changes_of(replacements, base.analysis.graph))

    def may_rewrite(self, base: Candidate, node: Node) -> bool:
        return base.has_node(node) and node.id not in self.excluded

    def score(self, candidate: Candidate) -> Score:
        return score(candidate.analysis.tally, self.most_cpu_nodes, candidate.fault_counts)

    def keeps_names(self, candidate: Candidate) -> bool:
        nodes = candidate.model.graph.node
        return self.names <= {name for node in nodes for name in (node.name, *node.output)}

    def is_better(self, candidate: Candidate, than: Candidate) -> bool:
        gains = self.score(candidate) < self.score(than)
        return gains and self.keeps_names(candidate) and not self.is_worse(candidate)

    def is_worse(self, candidate: Candidate) -> bool:
        """Whether it has a fault that the start lacks, under its own options or under the user's."""
        if self.new_faults(candidate.analysis):
            return True
        needs_options = bool(candidate.options) and candidate.model is not self.start.model
        if self.may_need_options or not needs_options:
            return False
        return bool(self.new_faults(self.with_options(candidate, {}).analysis))

    def _hazards(self, analysis: Analysis) -> list[Finding]:
        """The faults, and also what only a 16-bit list cures if the result may need no options."""
        findings = analysis.findings
        return [
            f for f in findings if f.is_fault or (f.needs_16_bits and not self.may_need_options)
        ]

    def new_faults(self, analysis: Analysis) -> list[Finding]:
        """The faults that the start lacks, each with only the nodes that are new to it."""
        old = self._hazards(self.start.analysis)
        faults = self._hazards(analysis)
        before = _fault_counts(old)
        now = _fault_counts(faults)
        had = {(f.rule, node.id) for f in old for node in f.nodes}
        on_cpu = {node.id for node in self.start.analysis.partition.on_cpu}
        new = []
        for fault in faults:
            # Normalizing may rename a node, so one with an unknown id is new only if there are more.
            grew = now[fault.rule, fault.severity] > before[fault.rule, fault.severity]
            others = (node for node in fault.nodes if (fault.rule, node.id) not in had)
            nodes = tuple(node for node in others if grew or node.id in on_cpu)
            if nodes or (grew and not fault.nodes):
                new.append(replace(fault, nodes=nodes))
        return new


def _fault_counts(faults: Sequence[Finding]) -> Counter[tuple[str, str]]:
    return Counter((f.rule, f.severity) for f in faults for _ in f.nodes or [None])
