"""How a detector's outputs stand for boxes, as far as its graph tells."""

from tidlcheck.model.detectors.families import Found
from tidlcheck.model.detectors.walks import map_of
from tidlcheck.model.graph import Graph
from tidlcheck.model.tflite.reader import POST_PROCESS
from tidlcheck.portable.boxes import Decoding


def decoding_of(graph: Graph, found: Found | None, *, selects: bool) -> Decoding:
    if places := post_process_places(graph):
        count = found.class_count if found else 0
        return Decoding("SSD", count, selects=True, places=places[:3], is_y_first=True)
    if found is None:
        return Decoding(selects=selects)
    grids = []
    if found.family == "YOLOX" and all(
        graph.nodes[i].op != "Exp" for i in found.beyond_heads(graph)
    ):
        height = (graph.tensors[graph.fed_inputs[0]].shape or (1, 1))[-2]
        planes = (map_of(graph, scale.box)[1:] for scale in found.scales)
        grids = [(rows, columns, height / rows) for rows, columns in planes]
    return Decoding(found.family, found.class_count, found.has_softmax, tuple(grids), selects)


def post_process_places(graph: Graph) -> tuple[int, ...]:
    """Where the boxes, classes, scores and count of TFLite's own post-processing are among the outputs."""
    for node in graph.nodes:
        is_whole = len(node.outputs) == 4 and graph.output_set.issuperset(node.outputs)
        if node.attributes.get("custom_code") == POST_PROCESS and is_whole:
            return tuple(map(graph.outputs.index, node.outputs))
    return ()


def ordered_outputs(graph: Graph) -> list[str]:
    """The outputs in the order of TIDL's layer: boxes, classes, scores."""
    tensors = [graph.tensors[name] for name in graph.outputs]
    tensors.sort(key=lambda tensor: "int" not in (tensor.dtype or ""))
    tensors.sort(key=lambda tensor: (tensor.shape or ())[-1:] not in ((4,), (5,)))
    return [tensor.name for tensor in tensors]
