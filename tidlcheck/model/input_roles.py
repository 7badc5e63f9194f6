"""What an operator calls its inputs."""

from tidlcheck.model.graph import Graph, Node

# TFLite's schema does not name an operator's inputs.
_TFLITE_INPUTS = {
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"), "input weights bias"),
    **dict.fromkeys(("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"), "input size"),
    **dict.fromkeys(("MEAN", "SUM", "REDUCE_MAX", "ARG_MAX"), "input axes"),
    **dict.fromkeys(("PAD", "PADV2", "MIRROR_PAD"), "input paddings value"),
    "RESHAPE": "input shape",
    "SLICE": "input begin size",
    "STRIDED_SLICE": "input begin end strides",
    "TRANSPOSE": "input perm",
    "TRANSPOSE_CONV": "output_shape weights input bias",
}


def input_roles(graph: Graph, node: Node) -> dict[int, str]:
    """The formal name of each input, such as starts, ends and steps."""
    if graph.format == "tflite":
        return dict(enumerate(_TFLITE_INPUTS.get(node.op, "").split()))
    from onnx import defs

    if not defs.has(node.op, graph.opset):
        return {}
    return dict(enumerate(formal.name for formal in defs.get_schema(node.op, graph.opset).inputs))
