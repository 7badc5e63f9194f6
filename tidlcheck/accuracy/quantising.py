"""Works out each stage's scale as TIDL does, and writes its rounding into the draft."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from onnx import NodeProto, helper

from tidlcheck.accuracy.measuring import Range
from tidlcheck.accuracy.rounding import (
    LEAST_RANGE,
    Grid,
    clamped,
    clip,
    half,
    largest,
    rounded,
    scale_for,
)
from tidlcheck.accuracy.scheme import Scheme, constant
from tidlcheck.accuracy.stages import (
    KEEP_THEIR_SCALE,
    Array,
    SimulatedModel,
    Stage,
    SubgraphInput,
    SubgraphStages,
)
from tidlcheck.accuracy.weights import Weights, weights_of
from tidlcheck.load.onnx import protos

_POOLS = ("average-pool", "global-pool")
_LARGEST_RANGE = 1e30


def unrounded(name: str) -> str:
    return f"{name}/unrounded"


class Quantiser:
    """Scales are worked out in order, since a symmetric layer can only shift its accumulator."""

    def __init__(self, draft: SimulatedModel, scheme: Scheme, ranges: Mapping[str, Range]) -> None:
        self._draft, self._scheme, self._ranges = draft, scheme, ranges
        self.weights = {stage: weights_of(draft, stage) for stage in draft.stages}
        self.grids: dict[str, Grid] = {}
        self.entry_grids: dict[str, Grid] = {}
        self.clamped: set[Stage] = set()
        self._zero_points: dict[Stage, bool] = {}
        self._source: Mapping[str, str] = {}

    def run(self) -> None:
        for number, piece in enumerate(self._draft.pieces):
            self._run_on(piece, number)

    def _run_on(self, piece: SubgraphStages, number: int) -> None:
        self._source = piece.source
        for stage in reversed(piece.stages):
            self._zero_points[stage] = self._takes_zero_points(stage)
        saved = dict(self.grids)
        for entry in piece.entries:
            self.grids[entry.name] = self.entry_grids[entry.name] = self._entry_grid(entry)
        for stage in piece.stages:
            grid = self._grid(stage)
            self.grids.update(dict.fromkeys(stage.outputs, grid))
            if stage.kind not in KEEP_THEIR_SCALE or stage.kind == "resize":
                self._round_outputs(stage, grid)
        self._round_entries(piece, number)
        self.grids.update(saved)

    def _round_entries(self, piece: SubgraphStages, number: int) -> None:
        draft = self._draft
        members = {id(each) for node in piece.nodes for each in draft.around(node)}
        nodes = [each for node in draft.nodes for each in draft.around(node) if id(each) in members]
        for name in (entry.name for entry in piece.entries if entry.name in self._ranges):
            readers = [node for node in nodes if name in node.input]
            copy = f"{name}/entering{number}"
            for reader in readers:
                reader.input[:] = [copy if each == name else each for each in reader.input]
            for node in self.grids[name].nodes(draft, name, copy) if readers else ():
                draft.insert(node, before=readers[0])

    def _round_outputs(self, stage: Stage, grid: Grid) -> None:
        draft, last = self._draft, stage.nodes[-1]
        is_linear = self._scheme.chip in constant("linear_sigmoid_chips") and stage.bits == 8
        if stage.op == "Sigmoid" and is_linear:
            self._straighten_sigmoid(last)
        for node in stage.nodes:
            for position, name in enumerate(node.output):
                if name in stage.outputs:
                    node.output[position] = unrounded(name)
                    for each in grid.nodes(draft, unrounded(name), name):
                        draft.insert(each, after=node)
        if stage.ends_in_clip and not self._scheme.asymmetric:  # only saturation applies it
            last.CopyFrom(helper.make_node("Identity", last.input[:1], last.output))

    def _straighten_sigmoid(self, node: NodeProto) -> None:
        draft, terms = self._draft, [self._draft.constant(0.5)]
        for number, (slope, reach) in enumerate(constant("sigmoid_lines")):
            name = f"{node.output[0]}/line{number}"
            draft.insert(clip(draft, node.input[0], f"{name}/x", -reach, reach), before=node)
            draft.insert(
                helper.make_node("Mul", [f"{name}/x", draft.constant(slope)], [f"{name}/y"]),
                before=node,
            )
            draft.insert(helper.make_node("Add", [f"{name}/y", terms[-1]], [name]), before=node)
            terms.append(name)
        node.CopyFrom(helper.make_node("Identity", terms[-1:], node.output))

    # Ranges and signs

    def _input(self, name: str) -> Grid:
        """A tensor of whole numbers, or one that no stage makes, is taken as it is."""
        return self.grids.get(self._source.get(name, name)) or Grid(1, 8, signed=True)

    def _range(self, stage: Stage) -> tuple[float, float]:
        if stage.ends_in_clip and stage.bounds:
            return max(stage.bounds[0], -_LARGEST_RANGE), min(stage.bounds[1], _LARGEST_RANGE)
        found = self._ranges[stage.outputs[0]]
        low, high = (
            (found.least, found.most)
            if self._scheme.takes_extremes
            else found.mean(trimmed=self._scheme.trims)
        )
        needs = (
            constant("table_range").get(stage.readers[0].op) if len(stage.readers) == 1 else None
        )
        if (
            self._scheme.asymmetric
            and needs
            and stage.kind in ("convolution", "dense", "elementwise")
        ):
            return max(low, needs[0]), min(high, needs[1])
        return low, high

    def _is_signed(self, stage: Stage) -> bool:
        if stage.bounds:
            return stage.bounds[0] < 0
        unsigned = list(constant("unsigned"))
        if self._scheme.asymmetric:
            unsigned += constant("unsigned_with_type_4")
        if stage.kind in ("concat", *_POOLS) or (
            stage.kind == "elementwise" and stage.op in ("Add", "Mul")
        ):
            constants = (self._draft.values(name) for name in stage.main.input)
            is_negative = any(values is not None and values.min() < 0 for values in constants)
            return is_negative or any(self._input(name).ends[0] < 0 for name in stage.inputs)
        return stage.op not in unsigned

    def _takes_zero_points(self, stage: Stage) -> bool:
        if not self._scheme.asymmetric:
            return False
        if stage.kind in KEEP_THEIR_SCALE:
            is_linear = protos.attribute_of(stage.main, "mode") == "linear"
            return not is_linear and self._all_take_zero_points(stage)
        graph, changes_width = self._draft.context.graph, stage.changes_width
        if stage.kind == "convolution":
            return not (changes_width and protos.attribute_of(stage.main, "group", 1) > 1)
        if stage.kind == "dense":
            is_one_row = (
                stage.op == "Gemm" and (graph.tensors[stage.layer.main.id].shape or (1,))[0] == 1
            )
            return self.weights[stage] is not None and not is_one_row
        if stage.kind == "elementwise":
            return not changes_width and (
                stage.op in ("Add", "Sub") or (stage.op == "Mul" and stage.bits == 8)
            )
        return stage.kind in ("concat", "softmax", "layernorm", "table") and stage.op != "PRelu"

    def _all_take_zero_points(self, stage: Stage) -> bool:
        return not stage.leaves and all(self._zero_points.get(reader) for reader in stage.readers)

    # Scales

    def _entry_grid(self, entry: SubgraphInput) -> Grid:
        found = self._ranges.get(entry.name)
        if found is None:
            is_unsigned = (self._draft.context.graph.tensors[entry.name].dtype or "").startswith(
                "u"
            )
            return Grid(1, entry.bits, signed=not is_unsigned)
        size = min(max(-found.least, found.most, LEAST_RANGE), _LARGEST_RANGE)
        if self._scheme.asymmetric:
            signed = found.least <= 0
            return Grid((_steps(entry.bits, signed) - 1) / size, entry.bits, signed)
        start = constant("input_scale_at_8_bits") if entry.bits == 8 else 2.0**100
        grid = _shifted(start, size, entry.bits, signed=True)
        return self._with_bias_headroom(grid, entry.readers) if grid.scale < start else grid

    def _grid(self, stage: Stage) -> Grid:
        inputs = list(map(self._input, stage.inputs)) or [self._input("")]
        if stage.kind in KEEP_THEIR_SCALE:
            return replace(inputs[0], rounds_down=False)
        signed, (low, high) = self._is_signed(stage), self._range(stage)
        if stage.kind == "softmax":
            shape = self._draft.context.graph.tensors[stage.outputs[0]].shape or (1,)
            wide = (
                constant("softmax_scale_per_entry")
                * shape[protos.attribute_of(stage.main, "axis", -1)]
            )
            return Grid(
                constant("softmax_scale_at_8_bits") if stage.bits == 8 else wide, stage.bits, False
            )
        if self._zero_points[stage]:
            return self._free_grid(stage, low, high, signed=signed)
        if stage.kind in ("dense", "global-pool") and not stage.ends_in_clip:
            high *= constant("dense_headroom")
        size = min(max(-low, high, LEAST_RANGE), _LARGEST_RANGE)
        if stage.kind in ("layernorm", "other"):
            return Grid((half(stage.bits) - 1) / size, stage.bits, signed=True)
        accumulator = self._accumulator(stage, inputs, size, signed=signed)
        grid = _shifted(accumulator, size, stage.bits, signed=signed)
        if grid.scale < accumulator and not (stage.kind in _POOLS or stage.ends_in_clip):
            grid = self._with_bias_headroom(grid, stage.readers)
        return replace(grid, rounds_down=stage.weight_bits > stage.bits)

    def _free_grid(self, stage: Stage, low: float, high: float, *, signed: bool) -> Grid:
        """Scale type 4, which also has a weight scale for each channel."""
        if weights := self.weights[stage]:
            scales = (half(stage.weight_bits) - 1) / np.maximum(weights.by_channel, LEAST_RANGE)
            weights.write(
                self._draft, rounded(weights.kernel, scales, stage.weight_bits), weights.bias
            )
        elif stage.kind in ("elementwise", "concat"):
            self._round_operands(stage, self._input(next(iter(stage.inputs), "")).bits)
        if self._all_take_zero_points(stage):
            low, high = min(low, 0), max(high, 0)
            scale = (2 * half(stage.bits) - 1) / min(max(high - low, LEAST_RANGE), _LARGEST_RANGE)
            return Grid(scale, stage.bits, signed=False, zero_point=round(-low * scale))
        size = min(max(-low, high, LEAST_RANGE), _LARGEST_RANGE)
        return Grid((_steps(stage.bits, signed) - 1) / size, stage.bits, signed)

    def _with_bias_headroom(self, grid: Grid, readers: Sequence[Stage]) -> Grid:
        weighted = [(reader, weights) for reader in readers if (weights := self.weights[reader])]
        if not weighted or not self._scheme.leaves_bias_headroom:
            return grid
        room = _steps(8, grid.signed)
        if all(reader.weight_bits == 16 for reader, _ in weighted):
            room *= half(8)
        excess = grid.scale * max(weights.bias_ratio for _, weights in weighted) / room
        halvings = math.ceil(math.log2(excess)) if excess > 1 else 0
        return replace(grid, scale=grid.scale / 2 ** ((halvings + 1) // 2))

    def _accumulator(
        self, stage: Stage, inputs: Sequence[Grid], size: float, *, signed: bool
    ) -> float:
        first, top = inputs[0], half(stage.weight_bits)
        if weights := self.weights[stage]:
            return first.scale * self._round_weights(stage, weights, first, size, signed=signed)
        if stage.kind in _POOLS:
            return first.scale * self._pool_factor(stage)
        if stage.kind == "table":
            return first.scale * (1 if stage.op in ("Silu", "Gelu") else top)
        scales = self._round_operands(stage, first.bits)
        if stage.op in ("Mul", "MatMul", "Gemm", "Div"):
            return math.prod(scales.values())
        accumulator = min(scales.values()) * (top if stage.kind == "concat" else top / 2)
        for position, scale in scales.items():  # each is multiplied by a whole factor
            gain = math.floor(accumulator / scale + 1e-6) * scale / accumulator
            if abs(gain - 1) > 1e-6:
                name = f"{stage.main.output[0]}/operand{position}"
                operands = [stage.main.input[position], self._draft.constant(gain)]
                self._draft.insert(helper.make_node("Mul", operands, [name]), before=stage.main)
                stage.main.input[position] = name
        return accumulator

    def _round_operands(self, stage: Stage, bits: int) -> dict[int, float]:
        """Rounds the constant ones, and gives the scale of each, by its position."""
        scales = {}
        for position, name in enumerate(stage.main.input[: None if stage.kind == "concat" else 2]):
            values = self._draft.values(name)
            if values is None:
                scales[position] = self._input(name).scale
            else:
                kept = self._clamped(stage, np.nan_to_num(values), bits)
                scales[position] = scale_for(kept, bits, self._scheme)
                stage.main.input[position] = self._draft.constant(
                    rounded(kept, scales[position], bits)
                )
        return scales

    def _clamped(self, stage: Stage, values: Array, bits: int) -> Array:
        kept = clamped(values, bits, self._scheme)
        if kept is not values:
            self.clamped.add(stage)
        return kept

    def _pool_factor(self, stage: Stage) -> float:
        node = stage.main
        kernel, strides = (
            protos.attribute_of(node, name, ()) for name in ("kernel_shape", "strides")
        )
        is_small = stage.bits == 8 and set(kernel) in ({2}, {3}) and set(strides) == {2}
        factor = float(constant("small_pool_factor" if is_small else "pool_factor"))
        if kernel:
            window = math.prod(kernel)
            name = f"{node.output[0]}/gained"
            gain = self._draft.constant(factor // window * window / factor or 1)
            self._draft.insert(helper.make_node("Mul", [node.input[0], gain], [name]), before=node)
            node.input[0] = name
        return factor

    def _round_weights(
        self, stage: Stage, weights: Weights, source: Grid, size: float, *, signed: bool
    ) -> float:
        """Gives their scale."""
        scheme, bits = self._scheme, stage.weight_bits
        kernel, bias = self._clamped(stage, weights.kernel, bits), weights.bias
        halved = 2 if source.signed else 1  # a signed input leaves half the room
        is_scalar = stage.kind == "affine" and kernel.size == 1 and bits == 8 and not stage.bounds
        if is_scalar and scheme.chip not in constant("no_exact_scalar_chips"):
            return (half(bits) - 1) / largest(kernel)
        scale = scale_for(kernel, bits, scheme)
        if stage.kind == "convolution":
            scale = min(scale, half(2 * bits) / halved / (source.scale * largest(bias)))
        if stage.ends_in_clip and stage.bounds and stage.bounds[0] in (0, -stage.bounds[1]):
            wanted = _steps(stage.bits, signed) / size
            if (excess := source.scale * scale / wanted) >= 1:
                scale /= excess / 2 ** math.floor(math.log2(excess))
        if bias.any():
            own = scale_for(bias, bits, scheme)
            factor = source.scale * scale / own
            most = constant("largest_bias_factor") // halved if bits == 8 else math.inf
            bias = rounded(bias, own, bits) * (
                min(math.floor(factor), most) / factor if factor > 1 else 1
            )
        is_depthwise = stage.kind == "convolution" and kernel.shape[1] == 1
        if scheme.depthwise_by_channel and is_depthwise:
            steps = np.log2(largest(kernel) / np.maximum(weights.by_channel, LEAST_RANGE))
            weights.write(
                self._draft, rounded(kernel, scale * 2 ** np.floor(steps.clip(0)), bits), bias
            )
        else:
            weights.write(self._draft, rounded(kernel, scale, bits), bias)
        return scale


def _steps(bits: int, signed: bool) -> float:
    """From 0 to the end of the range."""
    return half(bits) if signed else 2 * half(bits)


def _shifted(accumulator: float, size: float, bits: int, *, signed: bool) -> Grid:
    """By as few bits as let the range fit."""
    excess = accumulator * size / _steps(bits, signed)
    shift = math.ceil(math.log2(excess) - 1e-9) if excess > 1 else 0
    return Grid(max(accumulator / 2.0**shift, 1 / _LARGEST_RANGE), bits, signed)
