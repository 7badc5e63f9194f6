"""Facts about recurrent layers and Attention."""

from tidlcheck.tidl.nodes.operands import entry, span
from tidlcheck.tidl.nodes.views import NodeView
from tidlcheck.tidl.rulebook.facts.registry import fact

# From ONNX's definitions of the three operators.
_DEFAULT_ACTIVATIONS = {
    "LSTM": ("Sigmoid", "Tanh", "Tanh"),
    "GRU": ("Sigmoid", "Tanh"),
    "RNN": ("Tanh",),
}
_GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}


def _directions(node: NodeView) -> int:
    return 2 if node.attribute("direction") == "bidirectional" else 1


def _defaults(node: NodeView) -> tuple[str, ...]:
    return _DEFAULT_ACTIVATIONS[node.node.op] * _directions(node)


@fact("the activations")
def activations(node: NodeView) -> tuple[str, ...]:
    return tuple(node.attribute("activations", _defaults(node)))


@fact("there is one set of activations for each direction")
def activation_count_fits(node: NodeView) -> bool:
    return len(activations(node)) == len(_defaults(node))


@fact("the activations are ONNX's defaults")
def default_activations(node: NodeView) -> bool:
    return activations(node) == _defaults(node)


@fact("the input and the constants have the shapes that ONNX prescribes")
def recurrent_shapes_fit(node: NodeView) -> bool:
    if len(node.x.shape) != 3:
        return False
    _, batch, features = node.x.sizes()
    ways = _directions(node)
    hidden = node.attribute("hidden_size", 0)
    rows = _GATES[node.node.op] * hidden
    state = (ways, batch, hidden)
    weights = (ways, rows, features), (ways, rows, hidden), (ways, 2 * rows)
    prescribed = (*weights, (batch,), state, state, (ways, 3 * hidden))
    return all(
        operand.kind != "constant" or operand.shape == shape
        for operand, shape in zip(node.inputs[1:], prescribed, strict=False)
    )


@fact("every sequence has the input's length")
def full_sequences(node: NodeView) -> bool:
    return not node.input(4).named or set(node.input(4).numbers()) <= {node.x.size(0)}


@fact("the number of outputs with a stored shape")
def shaped_outputs(node: NodeView) -> int:
    return sum(bool(output.written_shape) for output in node.outputs)


@fact("queries, keys and values have one span, and keys and values one shape")
def attention_shapes_fit(node: NodeView) -> bool:
    queries, keys, values = (node.variable(place).shape for place in range(3))
    return keys == values and span(queries) == span(keys)


@fact("keys have as many heads as queries")
def attention_heads_fit(node: NodeView) -> bool:
    queries, keys = node.variable(0).shape, node.variable(1).shape
    heads = {
        node.attribute("kv_num_heads", entry(keys, 1)),
        node.attribute("q_num_heads", entry(queries, 1)),
    }
    return len(keys) < 4 or heads == {keys[-3]}
