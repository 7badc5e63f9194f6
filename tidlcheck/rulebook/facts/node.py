"""Facts that any node has: its inputs, outputs, shapes and types."""

from functools import lru_cache
from math import prod

from tidlcheck.graph import COPY_SUFFIX, Graph, Node, Tensor
from tidlcheck.nodes import operands
from tidlcheck.nodes.views import NodeView
from tidlcheck.rulebook.facts.registry import fact
from tidlcheck.words import dims


@fact
def op(node: NodeView) -> str:
    """The operator."""
    return node.node.op


@fact
def input_count(node: NodeView) -> int:
    """The number of inputs."""
    return len(node.inputs)


@fact
def output_count(node: NodeView) -> int:
    """The number of outputs."""
    return len(node.node.outputs)


@fact
def named_inputs(node: NodeView) -> int:
    """The number of named inputs."""
    return len(node.variables) + len(node.constants)


@fact
def omitted_inputs(node: NodeView) -> int:
    """The number of inputs with an empty name."""
    return node.node.inputs.count("")


@fact
def variable_inputs(node: NodeView) -> int:
    """The number of variable inputs."""
    return len(node.variables)


@fact
def constant_inputs(node: NodeView) -> int:
    """The number of constant inputs."""
    return len(node.constants)


@fact
def only_stored_inputs(node: NodeView) -> bool:
    """Every input is an initializer."""
    return all(operand.tensor.stored for operand in node.inputs if operand.named)


@fact
def data(node: NodeView) -> str:
    """Input 0."""
    return node.input(0).kind


@fact
def rank(node: NodeView) -> int:
    """The input's rank."""
    return len(node.x.shape)


@fact
def batch(node: NodeView) -> int:
    """The batch."""
    return node.x.size(0)


@fact
def span(node: NodeView) -> int:
    """The input's rank without its leading 1s."""
    return operands.span(node.x.shape)


@fact
def widest_span(node: NodeView) -> int:
    """The highest rank of a variable input, without its leading 1s."""
    return max(operands.span(operand.listed_shape) for operand in node.variables)


@fact
def first_input_rank(node: NodeView) -> int:
    """The first input's rank."""
    if node.graph.format == "tflite":
        return len(node.variables[0].shape) if node.variables else 0
    return len(node.input(0).tensor.read_shape)


@fact
def variable_ranks(node: NodeView) -> tuple[int, ...]:
    """The ranks of the variable inputs."""
    return tuple(len(operand.shape) for operand in node.variables)


@fact
def output_rank(node: NodeView) -> int:
    """The output's rank."""
    return len(node.outputs[0].written_shape)


@fact
def input_shape(node: NodeView) -> str:
    """The input's shape."""
    return dims(node.x.shape)


@fact
def output_shape(node: NodeView) -> str:
    """The output's shape."""
    return dims(node.outputs[0].written_shape)


@fact
def has_scalar(node: NodeView) -> bool:
    """An input or an output is a scalar."""
    as_vectors = node.release.scalar_constants_are_vectors and node.graph.format == "onnx"
    inputs = node.variables if as_vectors else (*node.variables, *node.constants)
    return not all(operand.listed_shape for operand in inputs) or not all(
        output.written_shape for output in node.outputs
    )


@fact
def input_type(node: NodeView) -> str:
    """The input's type."""
    return node.x.dtype


@fact
def output_type(node: NodeView) -> str:
    """The output's type."""
    return node.outputs[0].dtype or node.input(0).dtype


@fact
def input_types(node: NodeView) -> tuple[str, ...]:
    """The types of the inputs."""
    return tuple(dict.fromkeys(operand.dtype for operand in node.inputs if operand.named))


@fact
def variable_types(node: NodeView) -> tuple[str, ...]:
    """The types of the variable inputs."""
    return tuple(operand.dtype for operand in node.variables)


@fact
def tensor_types(node: NodeView) -> tuple[str, ...]:
    """The types of the variable inputs and the outputs."""
    outputs = (output.dtype or "float32" for output in node.outputs)
    return tuple(dict.fromkeys((*variable_types(node), *outputs)))


def unshaped(node: NodeView) -> list[Tensor]:
    """The inputs and outputs whose sizes TIDL does not find."""
    subject = node.node
    if subject.op == operands.DEQUANTIZE and (not node.variables or COPY_SUFFIX in subject.name):
        return []
    unchecked = node.release.unchecked_inputs.get(subject.op, ())
    shapes = [
        (operand.tensor, operand.tensor.read_shape)
        for position, operand in enumerate(node.inputs)
        if operand.kind == "variable" and position not in unchecked
    ]
    outputs = node.outputs
    if subject.op not in node.release.unchecked_outputs:
        shapes += [(output, output.written_shape) for output in outputs]
    # A scalar looks like a missing shape; TIDL forgives both if an output is listed as a scalar.
    forgiven = any(output.listed_as_scalar for output in outputs)
    return [tensor for tensor, shape in shapes if 0 in shape or not (shape or forgiven)]


@fact
def shapes_known(node: NodeView) -> bool:
    """The file stores every size of the variable inputs and the outputs."""
    return not unshaped(node)


@fact
def unknown_shape(node: NodeView) -> str:
    """The first tensor without a size."""
    tensor = unshaped(node)[0]
    if not tensor.name:
        return "an output has an empty name"
    if tensor.shape == ():
        return f"{tensor.name} is a scalar, which it takes for a missing shape"
    if tensor.read_shape:
        return f"{tensor.name} is {dims(tensor.read_shape)}"
    return f"{tensor.name} has no stored shape"


@fact
def position(node: NodeView) -> int:
    """The input's position."""
    return node.position


@fact
def operand(node: NodeView) -> str:
    """That input."""
    return node.operand.kind


@fact
def operand_name(node: NodeView) -> str:
    """Its name."""
    return node.operand.tensor.name


@fact
def operand_type(node: NodeView) -> str:
    """Its type."""
    return (node.operand.source or node.operand.tensor).dtype or "float32"


@fact
def operand_typed(node: NodeView) -> bool:
    """The file records its type."""
    return node.operand.tensor.dtype is not None


@fact
def operand_stored(node: NodeView) -> bool:
    """It is an initializer."""
    return node.operand.tensor.stored


@fact
def traceable(node: NodeView) -> bool:
    """It is stored, perhaps behind QuantizeLinear and DequantizeLinear."""
    return node.operand.source is not None


@fact
def readable(node: NodeView) -> bool:
    """It is a constant of a type that TIDL reads."""
    return node.operand.readable


@fact
def operand_shape(node: NodeView) -> str:
    """Its shape."""
    return dims(node.operand.shape)


@fact
def operand_rank(node: NodeView) -> int:
    """Its rank."""
    return len(node.operand.shape)


@fact
def operand_span(node: NodeView) -> int:
    """Its rank without the leading 1s."""
    return operands.span(node.operand.shape)


@fact
def operand_elements(node: NodeView) -> int:
    """Its number of elements."""
    return node.operand.elements


@fact
def operand_width(node: NodeView) -> int:
    """Its last dimension."""
    return node.operand.size(-1)


@fact
def operand_rows(node: NodeView) -> int:
    """The product of its dimensions before the last."""
    return prod(node.operand.sizes(slice(-1)))


@fact
def operand_channels(node: NodeView) -> int:
    """Its third dimension from the end."""
    return node.operand.size(-3) if len(node.operand.shape) >= 3 else 1


@fact
def reads_quantize_chain(node: NodeView) -> bool:
    """It reads a stored tensor through QuantizeLinear and then another operator."""
    return any(
        feeder.op not in (operands.QUANTIZE, operands.DEQUANTIZE)
        and operands.quantizes_stored(node.graph, operands.first_feeder(node.graph, feeder))
        for feeder in node.graph.feeders(node.node)
    )


@fact
def reads_node_without_input(node: NodeView) -> bool:
    """It reads a node that has no inputs."""
    return any(not feeder.inputs for feeder in node.graph.feeders(node.node))


def _namesake(node: NodeView) -> Node | None:
    """The first unnamed node, which TIDL finds when it looks up an unnamed original."""
    return _first_unnamed(node.graph) if node.node.name.startswith(COPY_SUFFIX) else None


@lru_cache(maxsize=4)
def _first_unnamed(graph: Graph) -> Node | None:
    return next((node for node in graph.nodes if not node.name), None)


@fact
def mistaken_for(node: NodeView) -> str:
    """The node that TIDL takes the copy for."""
    return (_namesake(node) or node.node).label


@fact
def mistaken_scale(node: NodeView) -> str:
    """The scale that TIDL finds for a copy of an unnamed node."""
    other = _namesake(node)
    if other is None:
        return "own"
    scale = node.of(other).input(1)
    return "absent" if scale.kind == "absent" else "stored" if scale.source else "computed"


@fact
def at_graph_edge(node: NodeView) -> bool:
    """It reads an input of the model, or writes an output."""
    return (
        node.node.inputs[0] in node.graph.input_set or node.node.outputs[0] in node.graph.output_set
    )


@fact
def used(node: NodeView) -> bool:
    """Something reads an output, or it is an output of the model."""
    graph = node.graph
    return any(
        graph.consumers(name) or name in graph.output_set or name in graph.captured
        for name in node.node.outputs
    )


@fact
def longest_name(node: NodeView) -> int:
    """The length in bytes of its name or a variable tensor's."""
    tensors = (*(operand.tensor for operand in node.variables), *node.outputs)
    return max(len(name.encode()) for name in (node.node.name, *(t.file_name for t in tensors)))


@fact
def fused(node: NodeView) -> bool:
    """It is part of a fused pattern."""
    return node.node.index in node.context.placement.fused


@fact
def refused_as(node: NodeView) -> str:
    """The rule that keeps it on the CPU."""
    return node.context.placement.refused_as.get(node.node.index, "")
