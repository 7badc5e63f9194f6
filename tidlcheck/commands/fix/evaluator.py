"""Builds candidate models, and predicts what TIDL would make of each."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Generic, Protocol, TypeVar

from tidlcheck.advice.rewrites.site import Replacement
from tidlcheck.commands.fix.candidate import Candidate, Model, changes_of
from tidlcheck.commands.fix.names import NamedNode, mentioned_names
from tidlcheck.estimate.objective import Score, score
from tidlcheck.findings.analysis import Analysis, diagnose
from tidlcheck.findings.finding import Finding
from tidlcheck.model.equality.comparison import Comparison
from tidlcheck.model.graph import Graph, Node
from tidlcheck.targets.target import Target
from tidlcheck.tidl.partition.engine import partition

Tested = TypeVar("Tested", contravariant=True)


class Tester(Protocol[Tested]):
    def compare(self, result: Tested) -> Comparison: ...


class Evaluator(ABC, Generic[Model]):
    """The search sees a model only through this. Each format has a subclass."""

    def __init__(self, original: Model, target: Target, most_cpu_nodes: int | None) -> None:
        self.target = replace(target, input_shapes={})
        self.most_cpu_nodes = most_cpu_nodes
        self.names, self.kept_tensors = mentioned_names(self.named_nodes(original), target)
        self.excluded: frozenset[str] = frozenset()  # the ids of nodes that must not be rewritten
        # No result may have a fault that this has not.
        self.start: Candidate[Model] = self.evaluate(original)

    @property
    def may_need_options(self) -> bool:
        """An option may be forgotten, so none makes up for a new fault, unless nothing could be worse."""
        return not self.start.analysis.compiles

    @abstractmethod
    def graph_of(self, model: Model, target: Target) -> Graph:
        """The model as TIDL would see it."""

    @abstractmethod
    def named_nodes(self, model: Model) -> Iterable[NamedNode]: ...

    @abstractmethod
    def edited(self, model: Model, replacements: Sequence[Replacement]) -> Model: ...

    @abstractmethod
    def forms(self, best: Candidate[Model]) -> tuple[list[Candidate[Model]], list[str]]:
        """The forms of the model that are worth improving, and why one could not be made."""

    def normalize(self, model: Model, parent: Candidate[Model]) -> Candidate[Model]:
        """Checks a model in the form that its runtime leaves alone."""
        return self.evaluate(model, parent)

    def normalized(self, best: Candidate[Model]) -> Candidate[Model]:
        """The same, as a change that the user is told of."""
        return best

    def mended(self, candidate: Candidate[Model]) -> Candidate[Model]:
        """Without the faults that span several nodes."""
        return candidate

    def finished(self, best: Candidate[Model]) -> Candidate[Model]:
        return best

    def evaluate(self, model: Model, parent: Candidate[Model] | None = None) -> Candidate[Model]:
        """Checks a model. The candidate takes over its parent's changes and options."""
        changes, options = (parent.changes, parent.options) if parent else ((), {})
        target = self.target.with_options(options)
        analysis = diagnose(partition(self.graph_of(model, target), target))
        return Candidate(model, analysis, changes, options)

    def with_options(
        self, candidate: Candidate[Model], options: Mapping[str, object]
    ) -> Candidate[Model]:
        placed = partition(candidate.analysis.graph, self.target.with_options(options))
        return replace(candidate, analysis=diagnose(placed), options=options)

    def rewritten(
        self, base: Candidate[Model], replacements: Sequence[Replacement]
    ) -> Candidate[Model]:
        candidate = self.normalize(self.edited(base.model, replacements), base)
        return candidate.after(*changes_of(replacements, base.analysis.graph))

    def may_rewrite(self, base: Candidate[Model], node: Node) -> bool:
        return base.has_node(node) and node.id not in self.excluded

    def score(self, candidate: Candidate[Model]) -> Score:
        return score(candidate.analysis.tally, self.most_cpu_nodes, candidate.fault_counts)

    def keeps_names(self, candidate: Candidate[Model]) -> bool:
        nodes = self.named_nodes(candidate.model)
        return self.names <= {name for node in nodes for name in (node.name, *node.outputs)}

    def is_better(self, candidate: Candidate[Model], than: Candidate[Model]) -> bool:
        gains = self.score(candidate) < self.score(than)
        return gains and self.keeps_names(candidate) and not self.is_worse(candidate)

    def is_worse(self, candidate: Candidate[Model]) -> bool:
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
