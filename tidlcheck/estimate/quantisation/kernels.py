"""The functions that a chip's kernels compute in place of the model's."""

import math
from collections.abc import Sequence

from tidlcheck.estimate.quantisation.draft import Draft
from tidlcheck.estimate.quantisation.rounding import Quantisation
from tidlcheck.estimate.quantisation.scheme import Scheme, constant
from tidlcheck.model.graph import Node
from tidlcheck.tidl.network.lanes import spare_lanes
from tidlcheck.tidl.network.layer import Layer
from tidlcheck.tidl.network.network import Network

_LARGEST_EXPONENT = 80  # that float32 holds


def take_chips_kernel(
    draft: Draft, network: Network, layer: Layer, scheme: Scheme, source: Quantisation
) -> None:
    """`source` is the quantisation of the layer's input."""
    node = layer.main
    bits = network.bits(layer.outputs[0])
    if (
        layer.function == "Sigmoid"
        and bits == 8
        and scheme.chip in constant("linear_sigmoid_chips")
    ):
        if scheme.asymmetric:  # the kernel needs a shift that scale type 4 never sets
            draft.replace(
                node, "Identity", [draft.clip_before(node, draft.inputs_of(node)[0], 1, 1)]
            )
        else:
            _sigmoid_by_lines(draft, node)
    elif bits == 16 and (order := constant("exp_series_order").get(layer.function)):
        if layer.function == "Silu" or scheme.chip not in constant("linear_sigmoid_chips"):
            _sigmoid_by_series(draft, node, order)
    elif layer.function == "Erf" and bits in constant("erf_series_bits").get(scheme.chip, ()):
        _erf_by_series(draft, node)
    elif lanes := spare_lanes(network, layer):
        _count_spare_lanes(draft, node, lanes, source)


def _sigmoid_by_lines(draft: Draft, node: Node) -> None:
    total = draft.constant(0.5)
    for slope, reach in constant("sigmoid_lines"):
        clipped = draft.clip_before(node, draft.inputs_of(node)[0], -reach, reach)
        line = draft.add_before(node, "Mul", [clipped, draft.constant(slope)])
        total = draft.add_before(node, "Add", [line, total])
    draft.replace(node, "Identity", [total])


def _sigmoid_by_series(draft: Draft, node: Node, order: int) -> None:
    """Its exponential is a power of two, times a few terms of the series of what is left."""

    def emit(op: str, *inputs: str | float) -> str:
        names = [each if isinstance(each, str) else draft.constant(each) for each in inputs]
        return draft.add_before(node, op, names)

    x = draft.clip_before(node, draft.inputs_of(node)[0], -_LARGEST_EXPONENT, _LARGEST_EXPONENT)
    exponent = emit("Neg", x)
    doublings = emit("Floor", emit("Div", emit("Abs", exponent), math.log(2)))
    whole = emit("Mul", emit("Mul", doublings, math.log(2)), emit("Sign", exponent))
    terms = [1 / math.factorial(power) for power in range(order + 1)]
    rest = _polynomial(draft, node, emit("Sub", exponent, whole), terms)
    draft.replace(node, "Reciprocal", [emit("Add", emit("Mul", rest, emit("Exp", whole)), 1)])


def _erf_by_series(draft: Draft, node: Node) -> None:
    x = draft.inputs_of(node)[0]
    terms = [2 / math.sqrt(math.pi) * each for each in constant("erf_series")]
    draft.replace(
        node, "Mul", [_polynomial(draft, node, draft.add_before(node, "Mul", [x, x]), terms), x]
    )


def _polynomial(draft: Draft, node: Node, x: str, terms: Sequence[float]) -> str:
    total = draft.constant(terms[-1])
    for term in terms[-2::-1]:
        product = draft.add_before(node, "Mul", [total, x])
        total = draft.add_before(node, "Add", [product, draft.constant(term)])
    return total


def _count_spare_lanes(draft: Draft, node: Node, lanes: int, source: Quantisation) -> None:
    """Divides the scores by 1 + the lanes' share, which is known from the best score's."""
    logits = draft.inputs_of(node)[0]
    scores = draft.add_before(node, "Softmax", [logits], axis=-1)
    top, best = (draft.largest_before(node, name) for name in (logits, scores))
    below = draft.add_before(node, "Sub", [draft.constant(source.ends[0] / source.scale), top])
    one_lane = draft.add_before(node, "Mul", [draft.add_before(node, "Exp", [below]), best])
    share = draft.add_before(node, "Mul", [one_lane, draft.constant(lanes)])
    draft.replace(node, "Div", [scores, draft.add_before(node, "Add", [share, draft.constant(1)])])
