"""The ONNX model on which a file of either format is simulated."""

from dataclasses import replace
from pathlib import Path

from tidlcheck.base.words import some
from tidlcheck.errors import NotSimulated
from tidlcheck.model.graph import Graph
from tidlcheck.model.loading import load_onnx
from tidlcheck.model.onnx import shapes
from tidlcheck.model.onnx.editing.preparing import as_compiled
from tidlcheck.model.onnx.editing.weight_store import WeightStore, read_whole
from tidlcheck.model.running import Runnable
from tidlcheck.model.tflite.sizing import foldable
from tidlcheck.model.tflite.twin.translating import twin_of
from tidlcheck.tidl.partition.results import Partition


def runnable_for(path: Path, placed: Partition, store: WeightStore) -> tuple[Runnable, Graph]:
    """The model, with its weights in the store, and its own graph."""
    graph, target = placed.graph, placed.target
    if graph.is_onnx:
        model = read_whole(path, graph, store)
        shapes.set_input_shapes(model, target.input_shapes)
        return Runnable(as_compiled(model, store, target)), graph
    if foldable(graph):
        raise NotSimulated(
            path, "it works out sizes or weights as it runs; run `tidlcheck fix` first"
        )
    twin = twin_of(graph, store)
    _refuse_gaps(path, placed, twin)
    return twin, load_onnx(store.strip_weights(twin.model), replace(target, ort_opt="disable"))


def _refuse_gaps(path: Path, placed: Partition, twin: Runnable) -> None:
    """What the twin leaves out may only come after the offloaded layers."""
    graph, members = placed.graph, twin.members or {}
    layers = (layer for network in placed.offload.networks for layer in network.layers)
    needed = graph.upstream(layer.main for layer in layers if layer.kind != "detection")
    missing = [n for n in graph.in_flow_order if n.index in needed and n.id not in members]
    first = [n for n in missing if all(feeder.id in members for feeder in graph.feeders(n))]
    if missing:
        raise NotSimulated(
            path, f"the simulation does not know {some([graph.title(n) for n in first], 2)}"
        )
