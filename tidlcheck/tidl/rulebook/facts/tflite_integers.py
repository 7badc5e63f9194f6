"""Facts about the 8-bit tensors of a TFLite file, and about the signs at a subgraph's ends."""

from tidlcheck.model.graph import Tensor
from tidlcheck.targets.options import CONVERSIONS, SCALE_TYPE
from tidlcheck.targets.rule_files import table
from tidlcheck.tidl.network.views import BoundaryView, LayerView
from tidlcheck.tidl.nodes.operands import entry
from tidlcheck.tidl.rulebook.facts.registry import fact, of_boundary, of_layer, of_model

of_model(
    "settings_given",
    "you give add_data_convert_ops or quantization_scale_type",
    lambda model: any(map(model.target.options.text, (CONVERSIONS, SCALE_TYPE))),
)
of_boundary("tensor_8_bit", "the tensor has 8 bits and a scale", lambda view: view.tensor.is_8_bit)
of_boundary("tensor_zero_point", "the tensor's zero point", lambda view: view.tensor.zero_point)
of_boundary(
    "model_input",
    "it is an input of the model",
    lambda view: view.tensor.name in view.graph.input_set,
)
of_layer("is_8_bit", "its result has 8 bits and a scale", lambda view: view.layer.holds_integers)
of_layer("result_type", "its result's type", lambda view: view.output.dtype or "float32")
of_layer("filter_count", "the number of filters", lambda view: entry(view.layer.weight_shape, 0))
of_layer(
    "has_zero_point",
    "its input or its result has a zero point",
    lambda view: _is_shifted(view.x.tensor) or _is_shifted(view.output),
)
of_layer(
    "first_input_shifted",
    "the subgraph's first input has a zero point",
    lambda view: any(_is_shifted(view.graph.tensors[name]) for name in view.parsed.inputs[:1]),
)
of_layer(
    "reads_shifted_input",
    "it reads an input of the subgraph that has a zero point",
    lambda view: view.layer.data in view.parsed.inputs and _is_shifted(view.x.tensor),
)


def _is_shifted(tensor: Tensor) -> bool:
    return tensor.is_8_bit and tensor.zero_point != 0


@fact("its weights' number of scales")
def weight_scales(view: LayerView) -> int:
    weights = view.input(1).tensor
    return len(weights.by_channel.scales) if weights.by_channel else weights.has_scale


@fact("it turns a float input of the subgraph into integers")
def quantises_input(view: LayerView) -> bool:
    return view.layer.data in view.parsed.inputs and view.x.dtype == "float32"


@fact("the tensor can be negative")
def can_be_negative(view: BoundaryView) -> bool:
    if view.tensor.is_8_bit:
        return view.tensor.real_range[0] < 0
    pending = [view.tensor.name]
    seen = set(pending)
    while pending:
        node = view.graph.producers.get(pending.pop())
        if node is None:
            return True
        ops = {node.op, node.attributes.get("fused_activation_function")}
        if ops.isdisjoint(table("tflite-never-negative")):
            if node.op not in table("tflite-keep-the-sign"):
                return True
            data = (name for name in node.inputs if name and name not in seen)
            floats = [name for name in data if view.graph.tensors[name].dtype == "float32"]
            seen.update(floats)
            pending += floats
    return False
