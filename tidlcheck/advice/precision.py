"""The cheapest of TI's options that bring every output back: the scale type, a few 16-bit layers, or all."""

from collections.abc import Callable, Iterator, Sequence

from tidlcheck.advice.options import Options, under
from tidlcheck.estimate.quantisation.losses import losses
from tidlcheck.estimate.quantisation.scheme import constant, decibels
from tidlcheck.estimate.quantisation.simulation import Simulation, Simulator
from tidlcheck.estimate.tally import tally
from tidlcheck.findings.analysis import Analysis
from tidlcheck.model.frames.sets import Frames
from tidlcheck.targets.options import OUTPUTS_16BIT, SCALE_TYPE, WEIGHTS_16BIT, is_listable
from tidlcheck.tidl.network.passes.widths import name_in_lists

_MOST_NAMED_LAYERS = 6
_SUSPECTS = 3
_MOST_FRAMES = 8
FORBIDDEN_CHOICES = (
    "option.unlike-widths",
    "option.hard-activation-16bit",
    "option.asymmetric-chip",
)
# The search is bounded by work, not by time, so that its result is the same on every machine.
_MACS_FOR_TRIALS, _FEWEST_TRIALS, _MOST_TRIALS = 150e9, 10, 80
_LEAST_GAIN = 0.5  # dB; a layer that gains less is not worth its 16 bits


def cure(
    analysis: Analysis,
    first: Simulation,
    simulator: Simulator,
    frames: Frames,
    progress: Callable[[str], None],
) -> Simulation | None:
    """The simulation under the cheapest options that make every output usable; None if none do."""
    few = frames.spread(_MOST_FRAMES).saved(simulator.folder / "frames")
    search = _Search(analysis, first, simulator, few, progress)
    for run in search.runs():
        if run.is_usable:  # on the few frames of the search; now on all
            whole = run if len(frames) <= _MOST_FRAMES else simulator.run(run.options, frames)
            if whole.is_usable:
                return whole
    return None


def _rank(run: Simulation) -> float:
    """The sum of the outputs' ratios, so that curing one of two ruined outputs counts too."""
    ratios = (output.worst for output in run.outputs)
    return sum(min(ratio, decibels("usable") + 10) for ratio in ratios if ratio is not None)


class _Search:
    def __init__(
        self,
        analysis: Analysis,
        first: Simulation,
        simulator: Simulator,
        frames: Frames,
        progress: Callable[[str], None],
    ) -> None:
        self._first = first
        self._simulator = simulator
        self._progress = progress
        self._analysis = analysis
        self._frames = frames
        doubted = constant("doubted_with_type_4").get(analysis.target.chip.id, ())
        layers = (
            layer for network in analysis.partition.offload.networks for layer in network.layers
        )
        self._doubts_type_4 = any(layer.function in doubted for layer in layers)
        self._known_faults = self._faults({})
        work = max(analysis.tally.macs, 1) * len(self._frames)
        self._trials_left = min(max(int(_MACS_FOR_TRIALS / work), _FEWEST_TRIALS), _MOST_TRIALS)

    def runs(self) -> Iterator[Simulation]:
        """Simulations of the candidate options, the cheapest first."""
        first = self._first
        types: list[Options] = [{}]
        if first.scheme.asymmetric or first.partition.target.has_scale_type_4:
            types.append({SCALE_TYPE: 0 if first.scheme.asymmetric else 4})
            self._progress("trying the other scale type")
        others = list(self._tried(types[1:]))
        yield from others
        if first.scheme.bits == 16:
            return
        self._progress("trying a few layers at 16 bits")
        for start in sorted((first, *others), key=_rank, reverse=True):
            if self._is_allowed(start.options):
                yield from self._with_names(start)
        # Scale type 4 leaves no headroom, which 16 bits do not cure; so type 0 goes first.
        if first.scheme.asymmetric:
            types.reverse()
        self._progress("trying 16 bits throughout")
        yield from self._tried([{**options, "tensor_bits": 16} for options in types])

    def _with_names(self, best: Simulation) -> Iterator[Simulation]:
        tried: list[Options] = []
        for _ in range(_MOST_NAMED_LAYERS):
            choices = [c for c in self._choices(best) if c not in tried and c != best.options]
            choices = [c for n, c in enumerate(choices) if c not in choices[:n]][
                : self._trials_left
            ]
            tried += choices
            self._trials_left -= len(choices)
            runs = list(self._tried(choices))
            yield from sorted(runs, key=lambda run: tally(run.partition.offload).latency.ms)
            better = max(runs, key=_rank, default=best)
            if _rank(better) < _rank(best) + _LEAST_GAIN:
                return
            best = better

    def _choices(self, run: Simulation) -> Iterator[Options]:
        """Options that widen one more layer's output, weights or input."""
        for loss in losses(run, self._simulator.ranges)[:_SUSPECTS]:
            imported = run.partition.offload.around(loss.layer.main)
            layer = imported.network.layer_of[loss.layer.nodes[-1]]
            *inputs, output = (
                name_in_lists(imported.network, n) for n in (*layer.inputs, layer.outputs[0])
            )
            for names in ([output], inputs, [*inputs, output]):
                yield self._adding(run, OUTPUTS_16BIT, imported.names_to_widen(names))
            if layer.kind in ("convolution", "deconvolution", "affine") and is_listable(
                layer.outputs[0]
            ):
                yield self._adding(run, WEIGHTS_16BIT, layer.outputs[:1])

    @staticmethod
    def _adding(run: Simulation, option: str, names: Sequence[str]) -> Options:
        listed = run.partition.context.listed(option)
        joined = ",".join(dict.fromkeys((*listed, *names)))
        return {**run.options, option: joined} if names else run.options

    def _tried(self, choices: Sequence[Options]) -> Iterator[Simulation]:
        for options in filter(self._is_allowed, choices):
            yield self._simulator.run(options, self._frames, with_layers=True)

    def _is_allowed(self, options: Options) -> bool:
        """Whether the options add no fault that the rules know of, which no simulation would show."""
        if options.get(SCALE_TYPE) == 4 and self._doubts_type_4:
            return False
        faults = self._faults(options)
        return faults <= self._known_faults and faults.isdisjoint(FORBIDDEN_CHOICES)

    def _faults(self, options: Options) -> set[str]:
        return {fault.rule for fault in under(self._analysis, options).serious_faults}
