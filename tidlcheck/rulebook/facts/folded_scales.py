"""Facts about the scale or shift that the import folds into the convolution after it."""

from tidlcheck.graph import Node
from tidlcheck.layers.affine import AffineStep, ScaleShift, scales_and_shifts
from tidlcheck.layers.imported import import_around
from tidlcheck.nodes.kernel import HEIGHT, WIDTH, own_sides
from tidlcheck.nodes.operands import known
from tidlcheck.nodes.padding import pad_sides
from tidlcheck.nodes.views import NodeView
from tidlcheck.rulebook.facts.registry import fact
from tidlcheck.words import NAME_WIDTH, shortened


def _step(conv: NodeView) -> AffineStep:
    return known(import_around(conv).folded_steps.get(conv.node))


def _pairs(conv: NodeView) -> list[ScaleShift]:
    return scales_and_shifts(import_around(conv).wiring, _step(conv))


@fact("a scale or shift before it is folded into it")
def takes_step(conv: NodeView) -> bool:
    return conv.node in import_around(conv).folded_steps


@fact("that scale or shift")
def step_name(conv: NodeView) -> str:
    last = _step(conv).nodes[-1]
    return f"{last.op} {shortened(last.label, NAME_WIDTH)}"


@fact("the number of groups")
def conv_groups(conv: NodeView) -> int:
    return int(conv.attribute("group", 1))


@fact("that step ends in a 1x1 depthwise Conv without a bias")
def step_lacks_bias(conv: NodeView) -> bool:
    last = conv.of(_step(conv).nodes[-1])
    return last.node.op == "Conv" and not last.input(2).named


@fact("that step is not the same for every group")
def step_differs_by_group(conv: NodeView) -> bool:
    if conv_groups(conv) == 1:
        return False
    lines = _pairs(conv)
    size = max(len(lines) // conv_groups(conv), 1)
    return any(line != lines[channel % size] for channel, line in enumerate(lines))


@fact("that step has a shift")
def step_shifts(conv: NodeView) -> bool:
    only_scales = all(node.op in ("Mul", "Div") for node in _step(conv).nodes)
    return not only_scales and any(shift for _, shift in _pairs(conv))


@fact("it is padded, by itself or by a Pad that folds")
def padded(conv: NodeView) -> bool:
    if pad := import_around(conv).wiring.folded_pad(conv.node):
        return max(pad_sides(conv.of(pad))) > 0
    return any(side > 0 for axis in (HEIGHT, WIDTH) for side in own_sides(conv, axis))


@fact("that step reads an input of the subgraph")
def step_reads_subgraph_input(conv: NodeView) -> bool:
    wiring = import_around(conv).wiring
    return wiring.data(_step(conv).nodes[0]) in wiring.subgraph.inputs


@fact("that step normalises the model's input")
def step_reads_model_input(conv: NodeView) -> bool:
    name = import_around(conv).wiring.data(_step(conv).nodes[0])
    feeder: Node | None
    while (feeder := conv.graph.producers.get(name)) and feeder.inputs:
        if feeder.op not in ("Cast", "Transpose", "Identity"):
            return False
        name = feeder.inputs[0]
    return name in conv.graph.input_set
