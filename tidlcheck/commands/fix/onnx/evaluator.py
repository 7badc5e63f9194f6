"""The search's view of an ONNX model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from onnx import ModelProto

from tidlcheck.advice.rewrites.site import Replacement
from tidlcheck.commands.fix.candidate import Candidate, Change
from tidlcheck.commands.fix.evaluator import Evaluator
from tidlcheck.commands.fix.names import NamedNode
from tidlcheck.commands.fix.onnx.editing import with_replacements
from tidlcheck.commands.fix.onnx.lowering import lowered
from tidlcheck.commands.fix.onnx.pairs import with_pairs_mended
from tidlcheck.model.graph import Graph
from tidlcheck.model.loading import load_onnx
from tidlcheck.model.onnx.editing.preparing import normalized, with_shapes
from tidlcheck.model.onnx.editing.weight_store import WeightStore
from tidlcheck.targets.target import Target

# ONNX Runtime may move what it has just moved once more.
_MOST_NORMALIZATIONS = 3
_NORMALIZED = {
    "basic": Change(
        "Saved the graph as ONNX Runtime rewrites it, with constants folded, nodes named and each shape stored once"
    ),
    "disable": Change("Folded constants, named the nodes and stored each shape once"),
}


class OnnxEvaluator(Evaluator[ModelProto]):
    def __init__(
        self, original: ModelProto, target: Target, store: WeightStore, most_cpu_nodes: int | None
    ) -> None:
        self.store = store
        super().__init__(original, target, most_cpu_nodes)

    def graph_of(self, model: ModelProto, target: Target) -> Graph:
        return load_onnx(self.store.strip_weights(model), target)

    def named_nodes(self, model: ModelProto) -> Iterator[NamedNode]:
        nodes = (node for node in model.graph.node if node.op_type != "Constant")
        return (NamedNode(node.name, node.input, node.output) for node in nodes)

    def edited(self, model: ModelProto, replacements: Sequence[Replacement]) -> ModelProto:
        return with_replacements(model, replacements, self.store, self.kept_tensors)

    def forms(self, best: Candidate[ModelProto]) -> tuple[list[Candidate[ModelProto]], list[str]]:
        return lowered(best, self)

    def normalize(self, model: ModelProto, parent: Candidate[ModelProto]) -> Candidate[ModelProto]:
        for _ in range(_MOST_NORMALIZATIONS):
            model = normalized(model, self.store, self.target, self.kept_tensors)
            candidate = self.evaluate(model, parent)
            if candidate.is_normalized:
                break
        return candidate

    def normalized(self, best: Candidate[ModelProto]) -> Candidate[ModelProto]:
        return self.normalize(best.model, best).after(_NORMALIZED[self.target.ort_opt])

    def mended(self, candidate: Candidate[ModelProto]) -> Candidate[ModelProto]:
        return with_pairs_mended(candidate, self)

    def finished(self, best: Candidate[ModelProto]) -> Candidate[ModelProto]:
        """Stores the inferred shapes, which the prediction assumes and only TI's scripts infer."""
        if not best.analysis.graph.shapes_missing:
            return best
        stored = replace(best, model=with_shapes(best.model))
        return stored.after(Change("Stored the shapes that inference finds"))
