"""Facts about the scale or shift that the import folds into the convolution after it."""

from tidlcheck.base.words import NAME_WIDTH, shortened
from tidlcheck.tidl.network.layer import Layer, function_of
from tidlcheck.tidl.network.passes.affine import biases_of, scales_and_shifts
from tidlcheck.tidl.network.views import LayerView
from tidlcheck.tidl.nodes.operands import known
from tidlcheck.tidl.rulebook.facts.registry import fact, of_layer

of_layer("conv_groups", "the number of groups", lambda conv: conv.layer.groups)


def folded_steps(conv: LayerView) -> tuple[Layer, ...]:
    merged = conv.imported.merged.layer_of.get(conv.node)
    return merged.before if merged and merged.main is conv.node else ()


def _steps(conv: LayerView) -> tuple[Layer, ...]:
    return known(folded_steps(conv) or None)


@fact("a scale or shift before it is folded into it")
def takes_step(conv: LayerView) -> bool:
    return bool(folded_steps(conv))


@fact("that scale or shift")
def step_name(conv: LayerView) -> str:
    last = _steps(conv)[-1].main
    return f"{last.op} {shortened(last.short_name, NAME_WIDTH)}"


@fact("that step ends in a 1x1 depthwise Conv without a bias")
def step_lacks_bias(conv: LayerView) -> bool:
    last = _steps(conv)[-1]
    return last.function == "Conv" and not last.operand(2).named


@fact("that step is not the same for every group")
def step_differs_by_group(conv: LayerView) -> bool:
    if conv.layer.groups == 1:
        return False
    pairs = scales_and_shifts(_steps(conv))
    size = max(len(pairs) // conv.layer.groups, 1)
    return any(pair != pairs[channel % size] for channel, pair in enumerate(pairs))


@fact("that step has a shift")
def step_shifts(conv: LayerView) -> bool:
    only_scales = all(step.function in ("Mul", "Div") for step in _steps(conv))
    return not only_scales and any(shift for _, shift in scales_and_shifts(_steps(conv)))


@fact("it is padded, by itself or by a Pad that folds")
def padded(conv: LayerView) -> bool:
    pad = conv.layer.pad
    return max(map(max, known(pad.pad_sides if pad else known(conv.layer.window).pads))) > 0


@fact("that step reads an input of the subgraph")
def step_reads_subgraph_input(conv: LayerView) -> bool:
    return _steps(conv)[0].data in conv.parsed.inputs


@fact("that step normalises the model's input")
def step_reads_model_input(conv: LayerView) -> bool:
    """It walks the graph and not the network, since the nodes on the way may be on the CPU."""
    name = _steps(conv)[0].data
    while (feeder := conv.graph.producers.get(name)) and feeder.inputs:
        if function_of(feeder) not in ("Cast", "Transpose", "Identity"):
            return False
        name = feeder.inputs[0]
    return name in conv.graph.input_set


@fact("a scale merges into it, and a later input's bias gets the scales of the first channels")
def scales_wrong_bias(view: LayerView) -> bool:
    merged = view.imported.merged
    concat = merged.layer_of.get(view.node)
    if concat is None or not concat.after or concat.axis != -3:
        return False
    scales = [scale for scale, _ in scales_and_shifts(concat.after)]
    start = 0
    for operand in concat.operands if len(set(scales)) > 1 else ():
        channels = operand.size(-3)
        conv = known(merged.producer(merged.source(operand.tensor.name)))
        if scales[start : start + channels] != scales[:channels] and any(biases_of(conv)):
            return True
        start += channels
    return False
