"""Where a graph shows that its values may be huge, infinite or NaN.

Inputs other than masks, and the results of learnt layers, are taken to be moderate.
"""

import math

from tidlcheck.model.graph import Graph, Node, Tensor, per_graph
from tidlcheck.model.ranges import largest_in
from tidlcheck.targets.rule_files import table

_LEARNT = ("Conv", "ConvTranspose", "Gemm", "MatMul", "Einsum", "LayerNormalization", "LSTM", "GRU")
_BOUNDED = ("Sigmoid", "HardSigmoid", "Tanh", "Erf", "Sign")
_NEVER_NEGATIVE = ("Abs", "Relu", "Exp", "Sigmoid", "Softplus", "Softmax", "ReduceL2", "ReduceL1")
_UNBOUNDED = ("Exp", "Tan", "Sinh", "Cosh", "Atanh", "ReduceProd")
_LARGEST_MODERATE = 1e4


def is_moderate(graph: Graph, name: str) -> bool:
    return name not in _extreme_tensors(graph)


@per_graph
def mask_inputs(graph: Graph) -> frozenset[str]:
    """The model's inputs that are added to the logits of a Softmax, and so may hold minus infinity."""
    masks = {name for node in graph.nodes if node.op == "Attention" for name in node.inputs[3:4]}
    softmaxes = [node for node in graph.nodes if node.op == "Softmax"]
    before = (graph.nodes[index] for index in graph.upstream(softmaxes, short_of=_LEARNT))
    for add in (node for node in before if node.op == "Add"):
        products = [n for n in graph.feeders(add) if n.op in ("MatMul", "Mul", "Div", "Einsum")]
        for name in add.inputs if products else ():
            while (node := graph.producers.get(name)) and node.op in table(
                "value-keeping-operators"
            ):
                name = node.inputs[0] if node.inputs else ""
            masks.add(name)
    return frozenset(masks.intersection(graph.fed_inputs))


@per_graph
def _extreme_tensors(graph: Graph) -> frozenset[str]:
    extreme = set(mask_inputs(graph))
    floors: dict[str, float] = {}

    def floor_of(name: str) -> float:
        return floors[name] if name in floors or not name else _least_in(graph.tensors[name])

    floors[""] = -math.inf
    for node in graph.in_flow_order:
        if node.op in _LEARNT or not node.inputs:
            continue
        lows = list(map(floor_of, node.inputs))
        floors.update(dict.fromkeys(filter(None, node.outputs), _lower_bound(graph, node, lows)))
        inherits = any(
            name in extreme or (node.op not in ("Clip", "Min", "Max") and _is_huge(graph, name))
            for name in filter(None, node.inputs)
        )
        # A Softmax is finite under a constant mask, but not if the application masks a whole row.
        is_bounded = node.op in _BOUNDED or (node.op == "Softmax" and not mask_inputs(graph))
        if not is_bounded and (inherits or _amplifies(graph, node, lows)):
            extreme.update(node.outputs)
    return frozenset(extreme)


def _small_numbers(tensor: Tensor) -> list[float]:
    is_small = tensor.stored and tensor.dtype == "float32" and not tensor.is_large
    return (tensor.numbers() or []) if is_small else []


def _least_in(tensor: Tensor) -> float:
    return min(_small_numbers(tensor), default=-math.inf)


def _is_huge(graph: Graph, name: str) -> bool:
    tensor = graph.tensors[name]
    return tensor.stored and not (largest_in(tensor) or 0) < _LARGEST_MODERATE


def _lower_bound(graph: Graph, node: Node, lows: list[float]) -> float:
    if node.op in _NEVER_NEGATIVE or _is_square(graph, node):
        return 0
    if node.op in table("value-keeping-operators") or node.op == "ReduceMean":
        return lows[0]
    if node.op in ("Add", "Sum"):
        return sum(lows)
    if node.op == "Max":
        return max(lows)
    if node.op == "Clip":
        return max(*lows[:2], float(node.attributes.get("min", -math.inf)))
    if node.op in ("Sqrt", "ReduceSum") and lows[0] >= 0:
        return math.sqrt(lows[0]) if node.op == "Sqrt" else lows[0]
    return -math.inf


def _exponent(graph: Graph, node: Node) -> float | None:
    name = node.inputs[-1]
    numbers = _small_numbers(graph.tensors[name]) if name else []
    return numbers[0] if len(numbers) == 1 else None


def _is_square(graph: Graph, node: Node) -> bool:
    if node.op == "Pow":
        return _exponent(graph, node) == 2
    return node.op == "Mul" and len(set(node.inputs)) == 1


def _amplifies(graph: Graph, node: Node, lows: list[float]) -> bool:
    least_divisor = 1 / _LARGEST_MODERATE
    if node.op == "Div" and node.inputs[-1] and graph.tensors[node.inputs[-1]].stored:
        return any(abs(n) < least_divisor for n in _small_numbers(graph.tensors[node.inputs[-1]]))
    if node.op in ("Div", "Reciprocal"):
        return not lows[-1] >= least_divisor
    if node.op == "Pow":
        return _exponent(graph, node) not in (1, 2, 3, 4) and not lows[0] >= least_divisor
    if node.op in ("Sqrt", "Log"):
        return not (lows[0] >= 0 if node.op == "Sqrt" else lows[0] > 0)
    return node.op in _UNBOUNDED
