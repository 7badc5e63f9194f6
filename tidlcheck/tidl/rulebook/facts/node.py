"""Facts that any node has: its inputs, outputs, shapes and types."""

from math import prod

from tidlcheck.base.words import dims
from tidlcheck.model.graph import COPY_SUFFIX, Graph, Node, Tensor, per_graph
from tidlcheck.tidl.nodes import operands
from tidlcheck.tidl.nodes.operands import entry
from tidlcheck.tidl.nodes.resize import has_old_form, size_inputs
from tidlcheck.tidl.nodes.views import NodeView
from tidlcheck.tidl.rulebook.facts.registry import fact


@fact("the operator")
def op(node: NodeView) -> str:
    return node.node.op


@fact("the number of inputs")
def input_count(node: NodeView) -> int:
    return len(node.inputs)


@fact("the number of outputs")
def output_count(node: NodeView) -> int:
    return len(node.node.outputs)


@fact("the number of named inputs")
def named_inputs(node: NodeView) -> int:
    return len(node.variables) + len(node.constants)


@fact("the number of inputs with an empty name")
def omitted_inputs(node: NodeView) -> int:
    return node.node.inputs.count("")


@fact("the number of variable inputs")
def variable_inputs(node: NodeView) -> int:
    return len(node.variables)


@fact("the number of constant inputs")
def constant_inputs(node: NodeView) -> int:
    return len(node.constants)


@fact("every input is an initializer")
def only_stored_inputs(node: NodeView) -> bool:
    return all(operand.tensor.stored for operand in node.inputs if operand.named)


@fact("input 0")
def data(node: NodeView) -> str:
    return node.input(0).kind


@fact("the input's rank")
def rank(node: NodeView) -> int:
    return len(node.x.shape)


@fact("the batch")
def batch(node: NodeView) -> int:
    return node.x.size(0)


@fact("the input's rank without its leading 1s")
def span(node: NodeView) -> int:
    return operands.span(node.x.shape)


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


@fact("the output's rank")
def output_rank(node: NodeView) -> int:
    return len(node.output.written_shape)


@fact("the input's shape")
def input_shape(node: NodeView) -> str:
    return dims(node.x.shape)


@fact("the output's shape")
def output_shape(node: NodeView) -> str:
    return dims(node.output.written_shape)


@fact("an input or an output is a scalar")
def has_scalar(node: NodeView) -> bool:
    as_vectors = node.release.scalar_constants_are_vectors and node.graph.format == "onnx"
    inputs = node.variables if as_vectors else (*node.variables, *node.constants)
    return not all(operand.listed_shape for operand in inputs) or not all(
        output.written_shape for output in node.outputs
    )


@fact("the input's type")
def input_type(node: NodeView) -> str:
    return node.x.dtype


@fact("the output's type")
def output_type(node: NodeView) -> str:
    return node.output.dtype or node.input(0).dtype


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


@fact("the input's position")
def position(node: NodeView) -> int:
    return node.position


@fact("that input")
def operand(node: NodeView) -> str:
    return node.operand.kind


@fact("its name")
def operand_name(node: NodeView) -> str:
    return node.operand.tensor.name


@fact("its type")
def operand_type(node: NodeView) -> str:
    return (node.operand.source or node.operand.tensor).dtype or "float32"


@fact("the file records its type")
def operand_typed(node: NodeView) -> bool:
    return node.operand.tensor.dtype is not None


@fact("it is an initializer")
def operand_stored(node: NodeView) -> bool:
    return node.operand.tensor.stored


@fact("it is stored, perhaps behind QuantizeLinear and DequantizeLinear")
def traceable(node: NodeView) -> bool:
    return node.operand.source is not None


@fact("it is a constant of a type that TIDL reads")
def readable(node: NodeView) -> bool:
    return node.operand.readable


@fact("its shape")
def operand_shape(node: NodeView) -> str:
    return dims(node.operand.shape)


@fact("its rank")
def operand_rank(node: NodeView) -> int:
    return len(node.operand.shape)


@fact("its rank without the leading 1s")
def operand_span(node: NodeView) -> int:
    return operands.span(node.operand.shape)


@fact("its number of elements")
def operand_elements(node: NodeView) -> int:
    return node.operand.elements


@fact("its last dimension")
def operand_width(node: NodeView) -> int:
    return node.operand.size(-1)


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


@fact("the number of rows before the last axis")
def rows(node: NodeView) -> int:
    return prod(node.x.sizes(slice(-1)))
