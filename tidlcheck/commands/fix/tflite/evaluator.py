"""The search's view of a TFLite model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tidlcheck.advice.rewrites.site import Replacement
from tidlcheck.base.words import dims
from tidlcheck.commands.fix.candidate import Candidate, Change
from tidlcheck.commands.fix.evaluator import Evaluator
from tidlcheck.commands.fix.names import NamedNode
from tidlcheck.model.graph import Graph, Node
from tidlcheck.model.tflite.editing import rebuilt, with_inputs_at_rank_4
from tidlcheck.targets.target import Target


class TfliteEvaluator(Evaluator[Graph]):
    @property
    def may_need_options(self) -> bool:
        """A TFLite result never does without options, so they may help one that had any error."""
        return not self.start.analysis.passes

    def graph_of(self, model: Graph, target: Target) -> Graph:
        return model

    def named_nodes(self, model: Graph) -> Iterator[NamedNode]:
        return (NamedNode(node.label, node.inputs, node.outputs) for node in model.nodes)

    def edited(self, model: Graph, replacements: Sequence[Replacement]) -> Graph:
        by_id = {replacement.node.id: replacement for replacement in replacements}
        tensors = dict(model.tensors)
        nodes: list[Node] = []
        aliases: dict[str, str] = {}
        for node in model.in_flow_order:
            if replacement := by_id.get(node.id):
                tensors.update(
                    (n, t) for n, t in replacement.tensors.items() if n not in model.tensors
                )
                nodes += _steps(replacement, aliases)
            else:
                nodes.append(node)
        return rebuilt(model, nodes, tensors, aliases)

    def finished(self, best: Candidate[Graph]) -> Candidate[Graph]:
        """The result needs options anyway, so it also gets those that end a small difference."""
        notes = (f for f in best.analysis.findings if f.wrong_values and f.severity == "note")
        options = {name: value for note in notes for name, value in note.options.items()}
        cured = self.with_options(best, {**best.options, **options}) if options else best
        is_as_good = self.score(cured) <= self.score(best) and not self.is_worse(cured)
        return cured if is_as_good else best

    def forms(self, best: Candidate[Graph]) -> tuple[list[Candidate[Graph]], list[str]]:
        graph = best.model
        faults = (f for f in best.analysis.findings if f.rule == "values.calibration-rank")
        read = {name for fault in faults for node in fault.nodes for name in node.inputs}
        names = [
            n for n in graph.fed_inputs if n in read and len(graph.tensors[n].shape or ()) in (2, 3)
        ]
        if not names:
            return [best], []
        raised = with_inputs_at_rank_4(graph, names)
        changes = (
            Change(
                f"Gave the input {name} the shape {dims(raised.tensors[name].shape or ())}; its bytes stay the same"
            )
            for name in names
        )
        return [self.evaluate(raised, best).after(*changes), best], []


def _steps(replacement: Replacement, aliases: dict[str, str]) -> Iterator[Node]:
    """The new nodes. The one that gives the old result takes the old node's id."""
    old = replacement.node
    made = {name for step in replacement.steps for name in step.outputs}
    renamed: dict[str, str] = {}
    for result, output in zip(replacement.results, old.outputs, strict=False):
        if result in made and result not in renamed:
            renamed[result] = output
        else:
            aliases[output] = renamed.get(result, result)
    for step in replacement.steps:
        inputs, outputs = (
            tuple(renamed.get(name, name) for name in names)
            for names in (step.inputs, step.outputs)
        )
        node_id = old.id if outputs[0] == old.outputs[0] else step.id
        yield replace(step, id=node_id, inputs=inputs, outputs=outputs, source=old.source)
