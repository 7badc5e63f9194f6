"""Facts about recurrent layers and Attention."""

from tidlcheck.nodes.operands import span
from tidlcheck.nodes.views import NodeView
from tidlcheck.rulebook.facts.registry import fact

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


@fact
def activations(node: NodeView) -> tuple[str, ...]:
    """The activations."""
    return tuple(node.attribute("activations", _defaults(node)))


@fact
def activation_count_fits(node: NodeView) -> bool:
    """There is one set of activations for each direction."""
    return len(activations(node)) == len(_defaults(node))


@fact
def default_activations(node: NodeView) -> bool:
    """The activations are ONNX's defaults."""
    return activations(node) == _defaults(node)


@fact
def recurrent_shapes_fit(node: NodeView) -> bool:
    """The input and the constants have the shapes that ONNX prescribes."""
    if len(node.x.shape) != 3:
        return False
    _, batch, features = node.x.sizes()
    ways, hidden = _directions(node), node.attribute("hidden_size", 0)
    rows, state = _GATES[node.node.op] * hidden, (ways, batch, hidden)
    weights = (ways, rows, features), (ways, rows, hidden), (ways, 2 * rows)
    prescribed = (*weights, (batch,), state, state, (ways, 3 * hidden))
    return all(
        operand.kind != "constant" or operand.shape == shape
        for operand, shape in zip(node.inputs[1:], prescribed, strict=False)
    )


@fact
def full_sequences(node: NodeView) -> bool:
    """Every sequence has the input's length."""
    return not node.input(4).named or set(node.input(4).numbers()) <= {node.x.size(0)}


@fact
def shaped_outputs(node: NodeView) -> int:
    """The number of outputs with a stored shape."""
    return sum(bool(output.written_shape) for output in node.outputs)


@fact
def attention_shapes_fit(node: NodeView) -> bool:
    """Queries, keys and values have one span, and keys and values one shape."""
    queries, keys, values = (operand.shape for operand in node.variables[:3])
    return keys == values and span(queries) == span(keys)


@fact
def attention_heads_fit(node: NodeView) -> bool:
    """Keys have as many heads as queries."""
    queries, keys = (operand.shape for operand in node.variables[:2])
    heads = {node.attribute("kv_num_heads", keys[1]), node.attribute("q_num_heads", queries[1])}
    return len(keys) < 4 or heads == {keys[-3]}
