"""Facts that any node has: its inputs, outputs, shapes and types."""

from math import prod

from tidlcheck.base.words import dims
from tidlcheck.model.graph import COPY_SUFFIX, Graph, Node, Tensor, per_graph
from tidlcheck.tidl.nodes import operands
from tidlcheck.tidl.nodes.operands import entry
from tidlcheck.tidl.nodes.resize import has_old_form, size_inputs
from tidlcheck.tidl.nodes.views import NodeView
from tidlcheck.tidl.rulebook.facts.registry import fact, of_node

of_node("op", "the operator", lambda node: node.node.op)
of_node("input_count", "the number of inputs", lambda node: len(node.inputs))
of_node("output_count", "the number of outputs", lambda node: len(node.node.outputs))
of_node("variable_inputs", "the number of variable inputs", lambda node: len(node.variables))
of_node("constant_inputs", "the number of constant inputs", lambda node: len(node.constants))
of_node("data", "input 0", lambda node: node.input(0).kind)
of_node("rank", "the input's rank", lambda node: len(node.x.shape))
of_node("batch", "the batch", lambda node: node.x.size(0))
of_node("span", "the input's rank without its leading 1s", lambda node: operands.span(node.x.shape))
of_node("output_rank", "the output's rank", lambda node: len(node.output.written_shape))
of_node("input_shape", "the input's shape", lambda node: dims(node.x.shape))
of_node("output_shape", "the output's shape", lambda node: dims(node.output.written_shape))
of_node("input_type", "the input's type", lambda node: node.x.dtype)
of_node("output_type", "the output's type", lambda node: node.output.dtype or node.input(0).dtype)
of_node("position", "the input's position", lambda node: node.position)
of_node("operand", "that input", lambda node: node.operand.kind)
of_node("operand_name", "its name", lambda node: node.operand.tensor.name)
of_node(
    "operand_typed", "the file records its type", lambda node: node.operand.tensor.dtype is not None
)
of_node("operand_stored", "it is an initializer", lambda node: node.operand.tensor.stored)
of_node(
    "readable", "it is a constant of a type that TIDL reads", lambda node: node.operand.readable
)
of_node("operand_shape", "its shape", lambda node: dims(node.operand.shape))
of_node("operand_rank", "its rank", lambda node: len(node.operand.shape))
of_node("operand_elements", "its number of elements", lambda node: node.operand.elements)
of_node("operand_width", "its last dimension", lambda node: node.operand.size(-1))
of_node(
    "rows", "the number of rows before the last axis", lambda node: prod(node.x.sizes(slice(-1)))
)


@fact("the number of named inputs")
def named_inputs(node: NodeView) -> int:
    return len(node.variables) + len(node.constants)


@fact("the number of inputs with an empty name")
def omitted_inputs(node: NodeView) -> int:
    return node.node.inputs.count("")


@fact("every input is an initializer")
def only_stored_inputs(node: NodeView) -> bool:
    return all(operand.tensor.stored for operand in node.inputs if operand.named)


@fact("the highest rank of a variable input, without its leading 1s")
def widest_span(node: NodeView) -> int:
    return max(operands.span(operand.listed_shape) for operand in (node.x, *node.variables))


@fact("the first input's rank")
def first_input_rank(node: NodeView) -> int:
    if node.graph.format == "tflite":
        return len(node.variables[0].shape) if node.variables else 0
    return len(node.input(0).tensor.read_shape)


@fact("the ranks of the variable inputs")
def variable_ranks(node: NodeView) -> tuple[int, ...]:
    return tuple(len(operand.shape) for operand in node.variables)


@fact("an input or an output is a scalar")
def has_scalar(node: NodeView) -> bool:
    as_vectors = node.release.scalar_constants_are_vectors and node.graph.format == "onnx"
    inputs = node.variables if as_vectors else (*node.variables, *node.constants)
    return not all(operand.listed_shape for operand in inputs) or not all(
        output.written_shape for output in node.outputs
    )


@fact("the types of the inputs")
def input_types(node: NodeView) -> tuple[str, ...]:
    return tuple(dict.fromkeys(operand.dtype for operand in node.inputs if operand.named))


@fact("the types of the variable inputs")
def variable_types(node: NodeView) -> tuple[str, ...]:
    return tuple(operand.dtype for operand in node.variables)


@fact("the types of the variable inputs and the outputs")
def tensor_types(node: NodeView) -> tuple[str, ...]:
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


@fact("the file stores every size of the variable inputs and the outputs")
def shapes_known(node: NodeView) -> bool:
    return not unshaped(node)


@fact("the first tensor without a size")
def unknown_shape(node: NodeView) -> str:
    tensor = entry(unshaped(node), 0)
    if not tensor.name:
        return "an output has an empty name"
    if tensor.shape == ():
        return f"{tensor.name} is a scalar, which it takes for a missing shape"
    if tensor.is_empty:
        return f"{tensor.name} has a size of 0, which it takes for a missing size"
    if tensor.read_shape:
        return f"{tensor.name} is {dims(tensor.read_shape)}"
    return f"{tensor.name} has no stored shape"


@fact("its type")
def operand_type(node: NodeView) -> str:
    return (node.operand.source or node.operand.tensor).dtype or "float32"


@fact("it is stored, perhaps behind QuantizeLinear and DequantizeLinear")
def traceable(node: NodeView) -> bool:
    return node.operand.source is not None


@fact("its rank without the leading 1s")
def operand_span(node: NodeView) -> int:
    return operands.span(node.operand.shape)


@fact("the product of its dimensions before the last")
def operand_rows(node: NodeView) -> int:
    return prod(node.operand.sizes(slice(-1)))


@fact("its third dimension from the end")
def operand_channels(node: NodeView) -> int:
    return node.operand.size(-3) if len(node.operand.shape) >= 3 else 1


@fact("it reads a stored tensor through QuantizeLinear and then another operator")
def reads_quantize_chain(node: NodeView) -> bool:
    return any(
        feeder.op not in (operands.QUANTIZE, operands.DEQUANTIZE)
        and operands.quantizes_stored(node.graph, operands.first_feeder(node.graph, feeder))
        for feeder in node.graph.feeders(node.node)
    )


@fact("it reads a node that has no inputs")
def reads_node_without_input(node: NodeView) -> bool:
    return any(not feeder.inputs for feeder in node.graph.feeders(node.node))


def _namesake(node: NodeView) -> Node | None:
    """The first unnamed node, which TIDL finds when it looks up an unnamed original."""
    return _first_unnamed(node.graph) if node.node.name.startswith(COPY_SUFFIX) else None


@per_graph
def _first_unnamed(graph: Graph) -> Node | None:
    return next((node for node in graph.nodes if not node.name), None)


@fact("the node that TIDL takes the copy for")
def mistaken_for(node: NodeView) -> str:
    return (_namesake(node) or node.node).label


@fact("the scale that TIDL finds for a copy of an unnamed node")
def mistaken_scale(node: NodeView) -> str:
    other = _namesake(node)
    if other is None:
        return "own"
    scale = node.of(other).input(1)
    return "absent" if scale.kind == "absent" else "stored" if scale.source else "computed"


@fact("it reads an input of the model, or writes an output")
def at_graph_edge(node: NodeView) -> bool:
    return (
        node.input(0).tensor.name in node.graph.input_set
        or node.output.name in node.graph.output_set
    )


@fact("something reads an output, or it is an output of the model")
def used(node: NodeView) -> bool:
    graph = node.graph
    return any(
        graph.consumers(name) or name in graph.output_set or name in graph.captured
        for name in node.node.outputs
    )


@fact("the length in bytes of its name or a variable tensor's")
def longest_name(node: NodeView) -> int:
    tensors = (*(operand.tensor for operand in node.variables), *node.outputs)
    return max(len(name.encode()) for name in (node.node.name, *(t.file_name for t in tensors)))


@fact("it is part of a fused pattern")
def fused(node: NodeView) -> bool:
    return node.node.index in node.context.placement.fused


@fact("the rule that keeps it on the CPU")
def refused_as(node: NodeView) -> str:
    return node.context.placement.refused_as.get(node.node.index, "")


@fact("the release takes this operator's parameters without testing that they are constant")
def parameters_unchecked(node: NodeView) -> bool:
    return node.node.op in node.release.unchecked_parameters


@fact("an input after the first is computed")
def has_variable_parameter(node: NodeView) -> bool:
    parameters = node.inputs[1:]
    if node.node.op == "Resize" and not has_old_form(node):  # roi is never read
        parameters = [] if size_inputs(node) else parameters[1:]
    return any(operand.kind == "variable" for operand in parameters)
