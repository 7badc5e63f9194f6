"""Facts about TFLite operators whose parameters or neighbours the import gets wrong."""

from collections.abc import Iterator
from typing import NamedTuple

from tidlcheck.tidl.network.layer import Layer
from tidlcheck.tidl.network.passes.affine import scales_and_shifts
from tidlcheck.tidl.network.views import LayerView
from tidlcheck.tidl.nodes.operands import entry, known
from tidlcheck.tidl.rulebook.facts.padding import reader_window
from tidlcheck.tidl.rulebook.facts.registry import fact, of_layer

of_layer(
    "has_bias",
    "it has a bias that is not all 0",
    lambda view: view.layer.operand(2).named and any(view.layer.operand(2).numbers()),
)
of_layer(
    "pads_blocks", "it pads", lambda view: view.input(2).named and any(view.input(2).integers())
)
of_layer(
    "truncates",
    "it turns floats into integers",
    lambda view: "float" in view.x.dtype and "int" in (view.output.dtype or ""),
)


class _Axis(NamedTuple):
    length: int
    kernel: int  # with its dilation
    stride: int
    result: int

    @property
    def total(self) -> int:
        """The padding that the result needs, on both sides together."""
        return max(0, (self.result - 1) * self.stride + self.kernel - self.length)


def _axes(layer: Layer) -> Iterator[_Axis]:
    """The height and the width, before any PAD that folds."""
    window = known(layer.window)
    for axis in (0, 1):
        length = (layer.pad or layer).x.size(axis - 2)
        result = entry(layer.output_shape, axis - 2)
        yield _Axis(length, window.extent(axis), window.stride[axis], result)


@fact("it pads an axis on which its kernel is even")
def pads_even_kernel(view: LayerView) -> bool:
    return any(axis.total and not axis.kernel % 2 for axis in _axes(view.layer))


@fact("it pools by 3 with stride 3, on a size that is not one more than a multiple of 3")
def pools_uneven_thirds(view: LayerView) -> bool:
    return any(a.kernel == a.stride == 3 and a.length % 3 != 1 for a in _axes(view.layer))


@fact("it pools by 3 with stride 2, on an even size")
def halves_even_size(view: LayerView) -> bool:
    return any((a.kernel, a.stride, a.length % 2) == (3, 2, 0) for a in _axes(view.layer))


@fact("its result has the size that no padding gives")
def has_unpadded_size(view: LayerView) -> bool:
    return all(a.result == a.stride * (a.length - 1) + a.kernel for a in _axes(view.layer))


@fact("it pads before as SAME would")
def pads_as_same(pad: LayerView) -> bool:
    reader = pad.parsed.layer_of[pad.node]
    sides = zip(known(pad.layer.pad_sides), _axes(reader), strict=True)
    return all(before == axis.total // 2 for (before, _), axis in sides)


@fact("TIDL's pool starts where the padding does")
def pool_starts_at_padding(pad: LayerView) -> bool:
    strides = reader_window(pad).stride
    for axis, (before, after) in enumerate(known(pad.layer.pad_sides)):
        halves_even = strides[axis] == 2 and not pad.layer.x.size(axis - 2) % 2
        start = 0 if pad.parsed.tensor_bits == 32 else max(max(before, after) - halves_even, 0)
        if before != start:
            return False
    return True


@fact("it is the MUL of a SiLU")
def ends_silu(view: LayerView) -> bool:
    gates = (view.parsed.producer(name, "Sigmoid") for name in view.layer.inputs)
    return any(
        gate and gate.data in view.layer.inputs and view.parsed.only_use(gate) for gate in gates
    )


@fact("it changes nothing, carries an activation, and merges into nothing before it")
def is_idle_carrier(view: LayerView) -> bool:
    step = view.layer
    if not step.is_step or not (step.activation or view.parsed.only_use(step, "Relu")):
        return False
    is_first = view.imported.merged.layer_of[view.node].main is view.node
    return is_first and set(scales_and_shifts([step])) == {(1, 0)}


@fact("it is the only use of a node with a fused RELU6")
def follows_relu6(view: LayerView) -> bool:
    host = view.parsed.sole_feeder(view.layer, "Conv", "Gemm", "Add", "Sub", "Mul", "Div")
    return host is not None and host.main.attributes.get("fused_activation_function") == "RELU6"


def _pack_run(view: LayerView) -> list[Layer]:
    """The PACK, PACK and RESHAPE that the import takes for a resize; none if it is in no such run."""
    network = view.parsed
    for first in filter(None, (view.layer, network.sole_feeder(view.layer, "PACK"))):
        second = network.only_use(first, "PACK")
        if second and (last := network.only_use(second, "Reshape")):
            return [first, second, last]
    return []


@fact("it is part of a run that the import knows")
def in_known_run(view: LayerView) -> bool:
    if view.node.op == "PACK":
        return bool(_pack_run(view))
    conv = view.parsed.only_use(view.layer, "Conv")
    return conv is not None and view.parsed.only_use(conv, "BATCH_TO_SPACE_ND") is not None


@fact("it begins a run of PACKs, beside which the subgraph has another branch")
def run_has_sibling(view: LayerView) -> bool:
    run = _pack_run(view)
    if not run or run[0] is not view.layer:
        return False
    related = view.graph.upstream([view.node]) | view.graph.downstream([view.node])
    return any(node.index not in related for node in view.imported.subgraph.nodes)
