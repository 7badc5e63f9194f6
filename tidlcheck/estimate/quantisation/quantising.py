"""Works out each layer's scale as TIDL does, and has its rounding written into the draft."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from tidlcheck.estimate.quantisation import rounding
from tidlcheck.estimate.quantisation.draft import Draft
from tidlcheck.estimate.quantisation.measuring import Range
from tidlcheck.estimate.quantisation.rounding import Array, Quantisation
from tidlcheck.estimate.quantisation.scheme import Scheme, constant
from tidlcheck.estimate.quantisation.weights import Weights, floats_of, weights_of
from tidlcheck.model.graph import Node
from tidlcheck.tidl.network import signs
from tidlcheck.tidl.network.lanes import spare_lanes
from tidlcheck.tidl.network.layer import Activation, Layer
from tidlcheck.tidl.network.network import Network
from tidlcheck.tidl.network.signs import KEEP_THEIR_SCALE, POOLS

_LARGEST_RANGE = 1e30
_UNSCALED = Quantisation(1, 8, signed=True)  # of a tensor of whole numbers


def clip_of(layer: Layer) -> Activation | None:
    return layer.activation if layer.activation and layer.activation.is_clip else None


def softmax_length(layer: Layer) -> int:
    return (layer.results[0].shape or (1,))[layer.axis or -1]


class Quantiser:
    """Gives each layer of one network its scales, in flow order, and inserts the rounding."""

    def __init__(
        self, network: Network, draft: Draft, scheme: Scheme, ranges: Mapping[str, Range]
    ) -> None:
        self.network = network
        self._draft = draft
        self._scheme = scheme
        self._ranges = ranges
        self.weights = {layer: weights_of(draft, layer) for layer in network.layers}
        self.scales: dict[str, Quantisation] = {}
        self.clamped: set[Layer] = set()
        self._zero_points = signs.zero_point_takers(network) if scheme.asymmetric else {}

    def run(self, nodes: Sequence[Node]) -> None:
        """Quantises the network. `nodes` are the subgraph's, and read its inputs rounded."""
        for name in self.network.inputs:
            self.scales[name] = self._of_input(name)
        for layer in self.network.layers:
            quantisation = self._of_output(layer)
            self.scales.update(dict.fromkeys(layer.outputs, quantisation))
            if layer.kind not in KEEP_THEIR_SCALE or layer.kind == "resize":
                self._round_outputs(layer, quantisation)
        for name in filter(self._ranges.__contains__, self.network.inputs):
            self._draft.round_input(name, nodes, self.scales[name])

    def _bits(self, layer: Layer) -> int:
        return self.network.bits(layer.outputs[0])

    def _scale_of(self, name: str) -> Quantisation:
        return self.scales.get(self.network.source(name), _UNSCALED)

    def _round_outputs(self, layer: Layer, quantisation: Quantisation) -> None:
        draft = self._draft
        last = layer.nodes[-1]
        has_lines = self._scheme.chip in constant("linear_sigmoid_chips") and quantisation.bits == 8
        if layer.function == "Sigmoid" and has_lines:
            total = draft.constant(0.5)
            for slope, reach in constant("sigmoid_lines"):
                clipped = draft.clip_before(last, draft.inputs_of(last)[0], -reach, reach)
                line = draft.add_before(last, "Mul", [clipped, draft.constant(slope)])
                total = draft.add_before(last, "Add", [line, total])
            draft.replace(last, "Identity", [total])
        if lanes := spare_lanes(self.network, layer):
            self._count_spare_lanes(layer, lanes)
        if clip_of(layer) and not self._scheme.asymmetric:  # only saturation applies it
            draft.replace(last, "Identity", draft.inputs_of(last)[:1])
        for name in layer.outputs:
            draft.round_output(name, quantisation)

    def _count_spare_lanes(self, softmax: Layer, lanes: int) -> None:
        """Divides the scores by 1 + the lanes' share, which is known from the best score's."""
        draft, node = self._draft, softmax.main
        logits = draft.inputs_of(node)[0]
        source = self._scale_of(softmax.data)
        scores = draft.add_before(node, "Softmax", [logits], axis=-1)
        top, best = (draft.largest_before(node, name) for name in (logits, scores))
        below = draft.add_before(node, "Sub", [draft.constant(source.ends[0] / source.scale), top])
        one_lane = draft.add_before(node, "Mul", [draft.add_before(node, "Exp", [below]), best])
        share = draft.add_before(node, "Mul", [one_lane, draft.constant(lanes)])
        draft.replace(
            node, "Div", [scores, draft.add_before(node, "Add", [share, draft.constant(1)])]
        )

    # Ranges and signs

    def _range(self, layer: Layer) -> tuple[float, float]:
        if clip := clip_of(layer):
            return max(clip.low, -_LARGEST_RANGE), min(clip.high, _LARGEST_RANGE)
        scheme = self._scheme
        found = self._ranges[layer.outputs[0]]
        extremes = found.least, found.most
        low, high = extremes if scheme.takes_extremes else found.mean(trimmed=scheme.trims)
        readers = self.network.followers(layer)
        needs = constant("table_range").get(readers[0].function) if len(readers) == 1 else None
        if scheme.asymmetric and needs and layer.kind in ("convolution", "dense", "elementwise"):
            return max(low, needs[0]), min(high, needs[1])
        return low, high

    def _is_signed(self, layer: Layer) -> bool:
        if not signs.inherits_sign(layer):
            return not signs.is_never_negative(layer, asymmetric=self._scheme.asymmetric)
        constants = map(floats_of, layer.constants)
        is_negative = any(values is not None and values.min() < 0 for values in constants)
        return is_negative or any(self._scale_of(name).ends[0] < 0 for name in layer.inputs)

    # Scales

    def _of_input(self, name: str) -> Quantisation:
        found = self._ranges.get(name)
        bits = self.network.bits(name)
        if found is None:
            is_unsigned = (self.network.tensors[name].dtype or "").startswith("u")
            return Quantisation(1, bits, signed=not is_unsigned)
        size = _size(found.least, found.most)
        if self._scheme.asymmetric:
            signed = found.least <= 0
            return Quantisation((_steps(bits, signed) - 1) / size, bits, signed)
        start = constant("input_scale_at_8_bits") if bits == 8 else 2.0**100
        shifted = _shifted(start, size, bits, signed=True)
        readers = self.network.readers(name) if shifted.scale < start else []
        return self._with_bias_headroom(shifted, readers)

    def _of_output(self, layer: Layer) -> Quantisation:
        first = self._scale_of(layer.data)
        bits = self._bits(layer)
        if layer.kind in KEEP_THEIR_SCALE:
            return replace(first, rounds_down=False)
        if layer.kind == "softmax":
            wide = constant("softmax_scale_per_entry") * softmax_length(layer)
            scale = constant("softmax_scale_at_8_bits") if bits == 8 else wide
            return Quantisation(scale, bits, signed=False)
        signed = self._is_signed(layer)
        low, high = self._range(layer)
        if self._zero_points.get(layer):
            return self._with_free_scale(layer, low, high, signed=signed)
        if layer.kind in ("dense", "global-pool") and not clip_of(layer):
            high *= constant("dense_headroom")
        size = _size(low, high)
        if layer.kind in ("layernorm", "other"):
            return Quantisation((rounding.half(bits) - 1) / size, bits, signed=True)
        accumulator = self._accumulator(layer, first, size, signed=signed)
        shifted = _shifted(accumulator, size, bits, signed=signed)
        if shifted.scale < accumulator and not (layer.kind in POOLS or clip_of(layer)):
            shifted = self._with_bias_headroom(shifted, self.network.followers(layer))
        return replace(shifted, rounds_down=self.network.weight_bits(layer) > bits)

    def _with_free_scale(
        self, layer: Layer, low: float, high: float, *, signed: bool
    ) -> Quantisation:
        """Quantises a layer under scale type 4, with a weight scale for each channel."""
        bits = self._bits(layer)
        weight_bits = self.network.weight_bits(layer)
        if weights := self.weights[layer]:
            scales = (rounding.half(weight_bits) - 1) / np.maximum(
                weights.by_channel, rounding.LEAST_RANGE
            )
            weights.write(rounding.rounded(weights.kernel, scales, weight_bits), weights.bias)
        elif layer.kind in ("elementwise", "concat"):
            self._round_operands(layer, self._scale_of(layer.data).bits)
        if not signs.all_uses_take(self.network, layer, self._zero_points):
            return Quantisation((_steps(bits, signed) - 1) / _size(low, high), bits, signed)
        low = min(low, 0)
        scale = (2 * rounding.half(bits) - 1) / _size(0, max(high, 0) - low)
        return Quantisation(scale, bits, signed=False, zero_point=round(-low * scale))

    def _with_bias_headroom(self, shifted: Quantisation, readers: Sequence[Layer]) -> Quantisation:
        weighted = {reader: weights for reader in readers if (weights := self.weights[reader])}
        if not weighted or not self._scheme.leaves_bias_headroom:
            return shifted
        room = _steps(8, shifted.signed)
        if all(self.network.weight_bits(reader) == 16 for reader in weighted):
            room *= rounding.half(8)
        excess = shifted.scale * max(weights.bias_ratio for weights in weighted.values()) / room
        halvings = math.ceil(math.log2(excess)) if excess > 1 else 0
        return replace(shifted, scale=shifted.scale / 2 ** ((halvings + 1) // 2))

    def _accumulator(
        self, layer: Layer, first: Quantisation, size: float, *, signed: bool
    ) -> float:
        """The scale of the layer's sums. `first` is the quantisation of its first input."""
        top = rounding.half(self.network.weight_bits(layer))
        if weights := self.weights[layer]:
            return first.scale * self._round_weights(layer, weights, first, size, signed=signed)
        if layer.kind in POOLS:
            return first.scale * self._pool_factor(layer)
        if layer.kind == "table":
            return first.scale * (1 if layer.function in ("Silu", "Gelu", "Reciprocal") else top)
        scales = self._round_operands(layer, first.bits)
        if layer.function in ("Mul", "MatMul", "Gemm", "Div"):
            return math.prod(scales.values())
        accumulator = min(scales.values()) * (top if layer.kind == "concat" else top / 2)
        for position, scale in scales.items():  # each is multiplied by a whole factor
            gain = math.floor(accumulator / scale + 1e-6) * scale / accumulator
            if abs(gain - 1) > 1e-6:
                self._draft.scale_input(layer.main, position, gain)
        return accumulator

    def _round_operands(self, layer: Layer, bits: int) -> dict[int, float]:
        """Rounds the constant ones, and gives the scale of each operand, by its position."""
        scales = {}
        for position, operand in enumerate(layer.operands[: None if layer.kind == "concat" else 2]):
            if (values := floats_of(operand)) is None:
                scales[position] = self._scale_of(operand.tensor.name).scale
            else:
                kept = self._clamped(layer, np.nan_to_num(values), bits)
                scales[position] = rounding.scale_for(kept, bits, self._scheme)
                name = self._draft.constant(rounding.rounded(kept, scales[position], bits))
                self._draft.set_input(layer.main, position, name)
        return scales

    def _clamped(self, layer: Layer, values: Array, bits: int) -> Array:
        kept = rounding.clamped(values, bits, self._scheme)
        if kept is not values:
            self.clamped.add(layer)
        return kept

    def _pool_factor(self, layer: Layer) -> float:
        if layer.window is None:
            return float(constant("pool_factor"))
        kernel = layer.window.kernel
        stride = layer.window.stride
        is_small = self._bits(layer) == 8 and kernel in ((2, 2), (3, 3)) and stride == (2, 2)
        factor = float(constant("small_pool_factor" if is_small else "pool_factor"))
        area = math.prod(kernel)
        self._draft.scale_input(layer.main, 0, factor // area * area / factor or 1)
        return factor

    def _round_weights(
        self, layer: Layer, weights: Weights, source: Quantisation, size: float, *, signed: bool
    ) -> float:
        """Rounds the layer's weights, and gives their scale."""
        scheme = self._scheme
        bias = weights.bias
        bits = self.network.weight_bits(layer)
        kernel = self._clamped(layer, weights.kernel, bits)
        halved = 2 if source.signed else 1  # a signed input leaves half the room
        is_scalar = (
            layer.kind == "affine" and kernel.size == 1 and bits == 8 and not layer.activation
        )
        if is_scalar and scheme.chip not in constant("no_exact_scalar_chips"):
            return (rounding.half(bits) - 1) / rounding.largest(kernel)
        scale = rounding.scale_for(kernel, bits, scheme)
        if layer.kind == "convolution":
            scale = min(
                scale, rounding.half(2 * bits) / halved / (source.scale * rounding.largest(bias))
            )
        if (clip := clip_of(layer)) and clip.low in (0, -clip.high):
            wanted = _steps(self._bits(layer), signed) / size
            if (excess := source.scale * scale / wanted) >= 1:
                scale /= excess / 2 ** math.floor(math.log2(excess))
        if bias.any():
            own = rounding.scale_for(bias, bits, scheme)
            factor = source.scale * scale / own
            most = constant("largest_bias_factor") // halved if bits == 8 else math.inf
            kept = min(math.floor(factor), most) / factor if factor > 1 else 1
            bias = rounding.rounded(bias, own, bits) * kept
        doublings: Array | float = 0
        if scheme.depthwise_by_channel and layer.kind == "convolution" and kernel.shape[1] == 1:
            room = rounding.largest(kernel) / np.maximum(weights.by_channel, rounding.LEAST_RANGE)
            doublings = np.floor(np.log2(room).clip(0))
        weights.write(rounding.rounded(kernel, scale * 2**doublings, bits), bias)
        return scale


def _size(low: float, high: float) -> float:
    return min(max(-low, high, rounding.LEAST_RANGE), _LARGEST_RANGE)


def _steps(bits: int, signed: bool) -> float:
    """The number of integer steps from 0 to the end of the range."""
    return rounding.half(bits) if signed else 2 * rounding.half(bits)


def _shifted(accumulator: float, size: float, bits: int, *, signed: bool) -> Quantisation:
    """The accumulator's scale, shifted by as few bits as let the range fit."""
    excess = accumulator * size / _steps(bits, signed)
    shift = math.ceil(math.log2(excess) - 1e-9) if excess > 1 else 0
    return Quantisation(max(accumulator / 2.0**shift, 1 / _LARGEST_RANGE), bits, signed)
