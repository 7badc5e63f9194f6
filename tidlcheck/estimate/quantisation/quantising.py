"""Works out each layer's scale as TIDL does, and has its rounding written into the draft."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tidlcheck.estimate.quantisation import rounding
from tidlcheck.estimate.quantisation.calibration import Calibration
from tidlcheck.estimate.quantisation.draft import Draft
from tidlcheck.estimate.quantisation.file_scales import in_file
from tidlcheck.estimate.quantisation.kernels import take_chips_kernel
from tidlcheck.estimate.quantisation.rounding import LARGEST_RANGE, Array, Quantisation, single
from tidlcheck.estimate.quantisation.scheme import Scheme, constant
from tidlcheck.estimate.quantisation.weights import Weights, floats_of, weights_of
from tidlcheck.model.graph import Node
from tidlcheck.tidl.network import signs
from tidlcheck.tidl.network.layer import Activation, Layer
from tidlcheck.tidl.network.network import Network
from tidlcheck.tidl.network.signs import KEEP_THEIR_SCALE, POOLS

_UNSCALED = Quantisation(1, 8, signed=True)  # of a tensor of whole numbers


def clip_of(layer: Layer) -> Activation | None:
    return layer.activation if layer.activation and layer.activation.is_clip else None


def softmax_length(layer: Layer) -> int:
    return (layer.results[0].shape or (1,))[layer.axis or -1]


@dataclass(frozen=True, eq=False)
class Quantised:
    """What was decided for one network. It holds no weights, so that many can be kept."""

    network: Network
    takes_zero_points: Mapping[Layer, bool]
    scales: dict[str, Quantisation] = field(default_factory=dict)
    rounded_inputs: dict[str, str] = field(default_factory=dict)  # their names in the draft
    filter_sizes: dict[Layer, Array] = field(default_factory=dict)
    clamped: set[Layer] = field(default_factory=set)
    doubled: list[Layer] = field(default_factory=list)  # their Clip acts at twice its bound
    perhaps_doubled: list[Layer] = field(default_factory=list)  # simulated as if it did not


class Quantiser:
    """Gives each layer of one network its scales, in flow order, and inserts the rounding."""

    def __init__(
        self, network: Network, draft: Draft, scheme: Scheme, calibration: Calibration
    ) -> None:
        self.network = network
        self._draft = draft
        self._scheme = scheme
        self._ranges = calibration.ranges
        self._weights = {
            layer: weights.moved(calibration.bias_moves.get(layer.outputs[0], ()))
            for layer in network.layers
            if (weights := weights_of(draft, layer))
        }
        self._zero_points = signs.zero_point_takers(network) if scheme.asymmetric else {}
        self._moved = calibration.bias_moves
        self._capped: set[Layer] = set()
        self._result = Quantised(network, self._zero_points)

    def run(self, nodes: Sequence[Node]) -> Quantised:
        """Quantises the network. `nodes` are the subgraph's, and read its inputs rounded."""
        result = self._result
        for name in self.network.inputs:
            result.scales[name] = self._of_input(name)
        for layer in self.network.layers:
            quantisation = self._of_output(layer)
            result.scales.update(dict.fromkeys(layer.outputs, quantisation))
            if layer.kind not in KEEP_THEIR_SCALE or layer.kind == "resize":
                self._round_outputs(layer, quantisation)
        for name in filter(self._ranges.__contains__, self.network.inputs):
            result.rounded_inputs[name] = self._draft.round_input(name, nodes, result.scales[name])
        result.filter_sizes.update((layer, w.by_channel) for layer, w in self._weights.items())
        return result

    def _bits(self, layer: Layer) -> int:
        return self.network.bits(layer.outputs[0])

    def _scale_of(self, name: str) -> Quantisation:
        return self._result.scales.get(self.network.source(name), _UNSCALED)

    def _round_outputs(self, layer: Layer, quantisation: Quantisation) -> None:
        draft = self._draft
        take_chips_kernel(draft, self.network, layer, self._scheme, self._scale_of(layer.data))
        if layer.given or (clip_of(layer) and not self._scheme.asymmetric):
            for node in layer.nodes:
                draft.drop_activation(node)  # only saturation applies it
        for name in layer.outputs:
            draft.round_output(name, quantisation)

    # Ranges and signs

    def _range(self, layer: Layer) -> tuple[float, float]:
        if clip := clip_of(layer):
            return max(clip.low, -LARGEST_RANGE), min(clip.high, LARGEST_RANGE)
        if self._scheme.asymmetric and (ends := constant("table_results").get(layer.function)):
            return ends[0], ends[1]
        low, high = self._ranges[layer.outputs[0]]
        readers = self.network.followers(layer)
        needs = constant("table_range").get(readers[0].function) if len(readers) == 1 else None
        if (
            self._scheme.asymmetric
            and needs
            and layer.kind in ("convolution", "dense", "elementwise")
        ):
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
        bits = self.network.bits(name)
        if name not in self._ranges:
            is_unsigned = (self.network.tensors[name].dtype or "").startswith("u")
            return Quantisation(1, bits, signed=not is_unsigned)
        given = self.network.given.get(name)
        if self._scheme.asymmetric and self.network.tensors[name].is_8_bit and bits == 8:
            return in_file(self.network.tensors[name])
        low, high = given[:2] if given else self._ranges[name]
        size = rounding.size_of(low, high)
        signed = low < 0 if given else low <= 0 or not self._scheme.asymmetric
        if self._scheme.asymmetric:
            scale = single((rounding.steps(bits, signed=signed) - 1) / size)
            return Quantisation(scale, bits, signed, has_ties=False)
        start = constant("input_scale_at_8_bits") if bits == 8 else 2.0**60
        if step := self.network.tensors[name].scale:
            start = single(rounding.half(bits) / step)
        shifted = rounding.shifted(start, size, bits, signed=signed)
        readers = self.network.readers(name) if shifted.scale < start and not given else []
        return self._with_bias_headroom(shifted, readers)

    def _of_output(self, layer: Layer) -> Quantisation:
        first = self._scale_of(layer.data)
        bits = self._bits(layer)
        if layer.kind in KEEP_THEIR_SCALE:
            return replace(first, rounds_down=False)
        if layer.kind == "softmax" and not self._scheme.asymmetric:
            wide = constant("softmax_scale_per_entry") * softmax_length(layer)
            scale = constant("softmax_scale_at_8_bits") if bits == 8 else wide
            return Quantisation(scale, bits, signed=False)
        signed = self._is_signed(layer)
        low, high = self._range(layer)
        if self._zero_points.get(layer):
            return self._with_free_scale(layer, low, high, signed=signed)
        if layer.kind in ("dense", "global-pool") and not clip_of(layer):
            high *= constant("dense_headroom")
        size = rounding.size_of(low, high)
        if layer.kind in ("layernorm", "other"):
            return Quantisation(single((rounding.half(bits) - 1) / size), bits, signed=True)
        wanted = None  # the scale at which saturation is the Clip
        if (clip := clip_of(layer)) and clip.low in (0, -clip.high):
            wanted = single(rounding.steps(bits, signed=signed) / size)
        accumulator = single(self._accumulator(layer, first, wanted))
        shifted = rounding.shifted(accumulator, size, bits, signed=signed)
        if shifted.scale < accumulator and not (layer.kind in POOLS or clip):
            shifted = self._with_bias_headroom(shifted, self.network.followers(layer))
        shifted = replace(shifted, rounds_down=self.network.weight_bits(layer) > bits)
        if wanted and layer in self._weights:
            return self._before_clip(layer, shifted, wanted, first)
        is_exact = all(self._scale_of(name).is_exact for name in layer.inputs)
        # At 16 bits the passes move a bias so little that its last bit can be foreseen.
        hangs_on_bias = layer in self._capped and layer.outputs[0] in self._moved and bits == 8
        return replace(shifted, is_exact=is_exact and not hangs_on_bias)

    def _before_clip(
        self, layer: Layer, shifted: Quantisation, wanted: float, source: Quantisation
    ) -> Quantisation:
        """The last bit of the input's scale can cost one shift too many, which doubles the Clip's bound."""
        is_doubled = 0.4 * wanted < shifted.scale < 0.75 * wanted
        if not source.is_exact:
            self._result.perhaps_doubled.extend(() if layer.has_files_range else [layer])
            return replace(shifted, scale=wanted) if is_doubled else shifted
        if is_doubled and not layer.has_files_range:  # beyond that range there is next to nothing
            self._result.doubled.append(layer)
        return shifted

    def _with_free_scale(
        self, layer: Layer, low: float, high: float, *, signed: bool
    ) -> Quantisation:
        """Quantises a layer under scale type 4, with a weight scale for each channel."""
        bits = self._bits(layer)
        source = self._scale_of(layer.data)
        if layer.kind != "softmax" and signs.all_uses_take(self.network, layer, self._zero_points):
            low = min(low, 0)
            scale = single((2 * rounding.half(bits) - 1) / rounding.size_of(0, max(high, 0) - low))
            result = Quantisation(scale, bits, signed=False, zero_point=round(-low * scale))
        else:
            most = rounding.steps(bits, signed=signed) - 1
            result = Quantisation(single(most / rounding.size_of(low, high)), bits, signed)
        if weights := self._weights.get(layer):
            self._round_by_channel(layer, weights, source.scale, result.scale)
        elif layer.kind in ("elementwise", "concat"):
            self._round_operands(layer, source.bits)
        return replace(result, has_ties=False)

    def _round_by_channel(
        self, layer: Layer, weights: Weights, source: float, result: float
    ) -> None:
        """From the input's scale, each channel meets the result's by a factor of 8 bits."""
        bits = self.network.weight_bits(layer)
        sizes = np.maximum(weights.by_channel.astype(np.float64), rounding.LEAST_RANGE)
        scales = (rounding.half(bits) - 1) / sizes
        needed = result / (source * scales)
        misses = rounding.nearest_factor(needed) / needed
        if not layer.given:  # the weights' scale makes up for a larger miss
            made_up = np.where(abs(misses - 1) > constant("tolerated_factor_miss"), misses, 1)
            scales, misses = scales / made_up, misses / made_up
        kernel = rounding.rounded(weights.kernel, scales, bits) * misses.astype(np.float32)
        bias = weights.bias
        if bias.size == scales.size:
            accumulators = source * scales.ravel()
            bias = np.rint(bias * accumulators) / accumulators * misses.ravel()
        weights.write(kernel, bias)

    def _with_bias_headroom(self, shifted: Quantisation, readers: Sequence[Layer]) -> Quantisation:
        weighted = [reader for reader in readers if reader in self._weights]
        if not weighted or not self._scheme.makes_room_for_biases:
            return shifted
        room = rounding.steps(8, signed=shifted.signed)
        if all(self.network.weight_bits(reader) == 16 for reader in weighted):
            room *= rounding.half(8)
        excess = shifted.scale * max(map(self._bias_ratio, weighted)) / room
        halvings = math.ceil(math.log2(excess)) if 1 < excess < math.inf else 0
        return replace(shifted, scale=shifted.scale / 2 ** ((halvings + 1) // 2))

    def _bias_ratio(self, layer: Layer) -> float:
        weights = self._weights[layer]
        kernel = rounding.clamped(weights.kernel, self.network.weight_bits(layer), self._scheme)
        return rounding.largest(weights.bias) / rounding.largest(kernel)

    def _accumulator(self, layer: Layer, first: Quantisation, wanted: float | None) -> float:
        """The scale of the layer's sums. `first` is the quantisation of its first input."""
        top = rounding.half(self.network.weight_bits(layer))
        if weights := self._weights.get(layer):
            return first.scale * self._round_weights(layer, weights, first, wanted)
        if layer.kind in POOLS:
            return first.scale * self._pool_factor(layer)
        if layer.kind == "table":
            return first.scale * (1 if layer.function in ("Silu", "Gelu", "Reciprocal") else top)
        scales = self._round_operands(layer, first.bits)
        if layer.function in ("Mul", "MatMul", "Gemm", "Div"):
            return math.prod(scales.values())
        accumulator = min(scales.values()) * (top if layer.kind == "concat" else top / 2)
        if wanted:
            accumulator = _lowered(accumulator, wanted)
        for position, scale in scales.items():  # each is multiplied by a whole factor
            gain = math.floor(single(accumulator / scale)) * scale / accumulator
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
            self._result.clamped.add(layer)
        return kept

    def _pool_factor(self, layer: Layer) -> float:
        factor = float(constant("pool_factor"))
        if layer.window is None:
            area = math.prod((layer.x.tensor.shape or ())[2:]) or 1
            whole = round(factor / area)
        else:
            kernel = layer.window.kernel
            if (
                self._bits(layer) == 8
                and kernel in ((2, 2), (3, 3))
                and layer.window.stride == (2, 2)
            ):
                factor = float(constant("small_pool_factor"))
            area = math.prod(kernel)
            whole = int(factor // area)
        self._draft.scale_input(layer.main, 0, whole * area / factor or 1)
        return factor

    def _round_weights(
        self, layer: Layer, weights: Weights, source: Quantisation, wanted: float | None
    ) -> float:
        """Rounds the layer's weights, and gives their scale."""
        scheme = self._scheme
        bias = weights.bias
        bits = self.network.weight_bits(layer)
        kernel = self._clamped(layer, weights.kernel, bits)
        is_scalar = layer.kind == "affine" and kernel.size == 1 and bits == 8
        if (
            is_scalar
            and not layer.activation
            and scheme.chip not in constant("no_exact_scalar_chips")
        ):
            return single((rounding.half(bits) - 1) / rounding.largest(kernel))
        scale = rounding.scale_for(kernel, bits, scheme)
        if layer.kind == "convolution" and scheme.makes_room_for_biases:
            room = rounding.half(2 * bits) / (2 if source.signed else 1)
            cap = single(single(room / rounding.largest(bias)) / source.scale)
            if cap < scale:
                scale = cap
                self._capped.add(layer)
        if wanted:
            scale = single(_lowered(single(source.scale * scale), wanted) / source.scale)
        if bias.any():
            own = rounding.scale_for(bias, bits, scheme)
            accumulator = single(source.scale * scale)
            bias = rounding.in_accumulator(bias, own, accumulator, bits, signed=source.signed)
        doublings: Array | float = 0
        if scheme.depthwise_by_channel and layer.kind == "convolution" and kernel.shape[1] == 1:
            spare = rounding.largest(kernel) / np.maximum(weights.by_channel, rounding.LEAST_RANGE)
            doublings = np.floor(np.log2(spare).clip(0))
        weights.write(rounding.rounded(kernel, scale * 2**doublings, bits), bias)
        return scale


def _lowered(accumulator: float, wanted: float) -> float:
    """The greatest scale up to the accumulator's that whole shifts take to the wanted one."""
    return wanted * 2.0 ** math.floor(math.log2(max(accumulator / wanted, 1 / LARGEST_RANGE)))
