"""Runs TIDL's calibration: one pass in float, and then the passes in fixed point."""

from collections.abc import Iterable
from itertools import count

from tidlcheck.estimate.quantisation.calibration import (
    Calibration,
    bias_axis,
    bias_move,
    bias_step,
    range_of,
)
from tidlcheck.estimate.quantisation.draft import Draft
from tidlcheck.estimate.quantisation.file_scales import (
    coarsen_factors,
    convert_outputs,
    in_file,
    round_as_in_file,
)
from tidlcheck.estimate.quantisation.observing import KeptTensors, Observed, Watch, observe
from tidlcheck.estimate.quantisation.quantising import Quantised, Quantiser, clip_of
from tidlcheck.estimate.quantisation.scheme import Scheme, scheme_of
from tidlcheck.estimate.quantisation.splitting import rounding_layers
from tidlcheck.estimate.sizes import size_in_bytes
from tidlcheck.model.frames.sets import Frames
from tidlcheck.model.onnx.editing.clips import Clips, with_bounds
from tidlcheck.model.onnx.editing.weight_store import WeightStore
from tidlcheck.model.running import Runnable, in_helper
from tidlcheck.tidl.network.imported import Imported
from tidlcheck.tidl.network.layer import Layer
from tidlcheck.tidl.network.network import Network
from tidlcheck.tidl.network.signs import KEEP_THEIR_SCALE


def computing_layers(network: Network) -> list[Layer]:
    return [layer for layer in network.layers if layer.kind not in KEEP_THEIR_SCALE]


class Calibrator:
    """Each subgraph is calibrated by itself, on the inputs that it has in float."""

    def __init__(
        self, model: Runnable, store: WeightStore, frames: Frames, stem: str = "input"
    ) -> None:
        self._stem = stem  # of the files that keep the subgraphs' inputs
        self.in_float: dict[str, Observed] = {}
        self._model = model
        self._store = store
        self._frames = frames
        self._numbers = count()
        self._watched: dict[str, Watch] = {}

    def with_bounds(self, clips: Clips) -> "Calibrator":
        """One for the model with moved Clips, whose float pass is another in the last bits."""
        moved = self._model._replace(model=with_bounds(self._model.model, clips))
        return Calibrator(moved, self._store, self._frames, "moved")

    def new_draft(self, name: str) -> Draft:
        """It takes the place of any earlier draft of that name."""
        return Draft(self._model, self._store.emptied(name))

    def measure_in_float(self, imports: Iterable[Imported]) -> None:
        """Makes the first pass, for the tensors that no earlier one has measured."""
        draft = self.new_draft("float")
        wanted: dict[str, Watch] = {}
        for imported in imports:
            network = rounding_layers(imported, draft, {})
            for layer in (layer for layer in network.layers if layer.has_files_range):
                if layer.activation:  # in float, that range is a Clip
                    draft.clip_output(layer.outputs[0], layer.activation.low, layer.activation.high)
            # As if every bias were calibrated, so that other options need no further pass.
            every = scheme_of(network.target)._replace(calibrates_biases=True, asymmetric=True)
            wanted |= _watches(network, every, computing_layers(network))
            for name in network.inputs:
                stem = self._store.folder / f"{self._stem}{next(self._numbers)}"
                watch = wanted.get(name) or Watch(size_in_bytes(network.tensors[name]))
                wanted[name] = watch._replace(kept_as=stem)
        missing = {
            name: self._merged(name, watch)._replace(trims=False, is_explained=True)
            for name, watch in wanted.items()
            if not self._is_measured(name, watch)
        }
        if missing:
            self.in_float |= in_helper(observe, draft.written("float"), self._frames, missing)
            self._watched |= missing

    def _is_measured(self, name: str, watch: Watch) -> bool:
        return name in self._watched and self._merged(name, watch) == self._watched[name]

    def _merged(self, name: str, watch: Watch) -> Watch:
        old = self._watched.get(name, watch)
        axis = old.channel_axis if watch.channel_axis is None else watch.channel_axis
        return old._replace(channel_axis=axis, kept_as=old.kept_as or watch.kept_as)

    def start(self, imported: Imported) -> Calibration:
        """The state after the pass in float."""
        network = rounding_layers(imported, self.new_draft("rounded"), {})
        extremes = scheme_of(network.target).takes_extremes or not imported.is_calibrated
        inner = (name for layer in computing_layers(network) for name in layer.outputs)
        ranges = {name: range_of(self.in_float[name], takes_extremes=extremes) for name in inner}
        floats = (name for name in network.inputs if network.tensors[name].holds_reals)
        return Calibration(ranges | {name: self.in_float[name].extremes for name in floats})

    def calibrate(self, imported: Imported, passes: int, clips: Clips) -> Calibration:
        state = self.start(imported)
        for number in range(passes if imported.is_calibrated else 0):
            before = state
            state = self._after_pass(imported, state, clips, bias_step(number, passes))
            if not state.bias_moves and state.ranges == before.ranges:
                break  # the other passes would only repeat it
        return state

    def _after_pass(
        self, imported: Imported, state: Calibration, clips: Clips, step: float
    ) -> Calibration:
        draft = self.new_draft("rounded")
        quantised = quantise(imported, draft, state, clips)
        network = quantised.network
        scheme = scheme_of(network.target)
        layers = [
            layer
            for layer in computing_layers(network)
            if not clip_of(layer) or bias_axis(layer, scheme) is not None
        ]
        watches = _watches(network, scheme, layers)
        for name, rounded in quantised.rounded_inputs.items():
            watches[rounded] = Watch(self._watched[name].size, trims=scheme.trims)
        stems = {name: stem for name in network.inputs if (stem := self._watched[name].kept_as)}
        frames = KeptTensors(stems, len(self._frames))
        seen = in_helper(observe, draft.written("rounded"), frames, watches)
        ranges = {
            name: seen[rounded].extremes for name, rounded in quantised.rounded_inputs.items()
        }
        moves = {}
        for layer in layers:
            for name in layer.outputs:
                growing = quantised.scales[name] if quantised.takes_zero_points.get(layer) else None
                ranges[name] = range_of(
                    seen[name], takes_extremes=scheme.takes_extremes, growing=growing
                )
                if watches[name].channel_axis is not None:
                    move = bias_move(step, self.in_float[name], seen[name])
                    moves[name] = (*state.bias_moves.get(name, ()), move)
        return Calibration({**state.ranges, **ranges}, moves)


def quantise(imported: Imported, draft: Draft, state: Calibration, clips: Clips) -> Quantised:
    network = rounding_layers(imported, draft, clips)
    scheme = scheme_of(network.target)
    if scheme.keeps_files_scales:
        coarsen_factors(draft, network)
        round_as_in_file(
            draft, (each for layer in imported.parsed.layers for each in layer.results)
        )
        return Quantised(network, {}, {name: in_file(t) for name, t in network.tensors.items()})
    quantised = Quantiser(network, draft, scheme, state).run(imported.subgraph.nodes)
    convert_outputs(draft, imported, quantised.scales)
    return quantised


def _watches(network: Network, scheme: Scheme, layers: Iterable[Layer]) -> dict[str, Watch]:
    return {
        name: Watch(size_in_bytes(layer.results[0]), bias_axis(layer, scheme), scheme.trims)
        for layer in layers
        for name in layer.outputs
    }
