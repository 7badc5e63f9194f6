"""The cheapest change that brings every output back.

In order: options that cost no time, a moved Clip bound, a few 16-bit layers, 16 bits throughout.
The search sees only the calibration frames, and the test frames then have to confirm what it finds.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from tidlcheck.advice.options import Options, under
from tidlcheck.estimate.quantisation.losses import losses
from tidlcheck.estimate.quantisation.passes import work_of_run
from tidlcheck.estimate.quantisation.scheme import constant, decibels
from tidlcheck.estimate.quantisation.simulation import Compile, Simulation, Simulator
from tidlcheck.estimate.tally import tally
from tidlcheck.findings.analysis import Analysis
from tidlcheck.model.frames.sets import Frames
from tidlcheck.targets.options import (
    CALIBRATION_PASSES,
    OUTPUTS_16BIT,
    SCALE_TYPE,
    WEIGHTS_16BIT,
    is_listable,
)
from tidlcheck.tidl.network.passes.widths import name_in_lists

FORBIDDEN_CHOICES = (
    "option.unlike-widths",
    "option.hard-activation-16bit",
    "option.asymmetric-chip",
)
_LEVEL = "accuracy_level"
_WIDENING = {"tensor_bits", OUTPUTS_16BIT, WEIGHTS_16BIT}
_MOST_NAMED_LAYERS = 6
_SUSPECTS = 3
_FEWEST_FRAMES, _MOST_FRAMES = 3, 8
# The search is bounded by work, not by time, so that its result is the same on every machine.
_FEWEST_TRIALS, _MOST_TRIALS = 6, 80
_MOST_CONFIRMATIONS = 2  # of lists of names; more would only find one that suits the test by chance
_LEAST_GAIN = 0.5  # dB; a layer that gains less is not worth its 16 bits
_CLEAR_GAIN = 3  # dB
_WORTH_CALIBRATING = 6  # dB below usable; the passes gained trained networks 2.5 at most
_CLIP_STEP, _MOST_CLIP_MOVES, _MOST_CLIP_ROUNDS = 1 / 600, 40, 4


class Cures(NamedTuple):
    """Both are run on frames that the search did not see."""

    cheapest: Simulation | None = None  # that makes every output usable
    free: Simulation | None = (
        None  # a clear gain that costs no time, if the cheapest does cost some
    )


def cure(
    analysis: Analysis,
    first: Simulation,
    simulator: Simulator,
    seen: Frames,
    unseen: Frames,
    progress: Callable[[str], None],
) -> Cures:
    is_good = first.is_usable and _worst(first) >= decibels("usable")
    if (
        is_good or first.compile.scheme.keeps_files_scales
    ):  # calibrating such a file only loses more
        return Cures()
    affordable = constant("simulation_work")["search_run"] / work_of_run(analysis.partition, 1)
    count = min(max(int(affordable), _FEWEST_FRAMES), _MOST_FRAMES)
    few = seen.spread(count).saved(simulator.folder / "frames")
    search = _Search(analysis, first, simulator, few, len(seen), progress)
    if (
        first.is_usable
    ):  # by the task's measure; but a clear gain that costs nothing is worth having
        gains = (simulator.run(compiled, unseen) for compiled in search.free_gains())
        return Cures(next((run for run in gains if run.is_usable and _gains(run, first)), None))
    confirmed = (simulator.run(compiled, unseen) for compiled in search.finds())
    cheapest = next((run for run in confirmed if run.is_usable), None)
    best = max(search.free_runs, key=_rank, default=None)
    if best is None or (cheapest and not _WIDENING & cheapest.compile.options.keys()):
        return Cures(cheapest)
    free = simulator.run(best.compile, unseen)
    return Cures(cheapest, free if _gains(free, first) else None)


def _rank(run: Simulation) -> float:
    """The sum of the outputs' ratios, so that curing one of two ruined outputs counts too."""
    ratios = (output.worst for output in run.outputs)
    return sum(min(ratio, decibels("usable") + 10) for ratio in ratios if ratio is not None)


def _plainest_first(runs: Sequence[Simulation]) -> list[Simulation]:
    """The best first; but an option more must be worth a clear gain."""
    return sorted(runs, key=lambda run: _CLEAR_GAIN * len(run.compile.options) - _rank(run))


def _gains(run: Simulation, over: Simulation) -> bool:
    return _worst(run) >= _worst(over) + _CLEAR_GAIN


def _worst(run: Simulation) -> float:
    return min(
        (output.worst for output in run.outputs if output.worst is not None), default=math.inf
    )


class _Search:
    def __init__(
        self,
        analysis: Analysis,
        first: Simulation,
        simulator: Simulator,
        frames: Frames,
        calibration_frames: int,
        progress: Callable[[str], None],
    ) -> None:
        self._first = first.compile
        self._simulator = simulator
        self._progress = progress
        self._analysis = analysis
        self._frames = frames
        self.free_runs: list[Simulation] = []  # those that were calibrated in full
        doubted = constant("doubted_with_type_4").get(analysis.target.chip.id, ())
        self._doubts_type_4 = any(layer.function in doubted for layer in first.layers)
        # Advice may keep only those faults that no scale type avoids.
        types = (0, 4) if analysis.target.has_scale_type_4 else (0,)
        self._own_faults = self._faults({}).difference(FORBIDDEN_CHOICES)
        self._own_faults.intersection_update(*(self._faults({SCALE_TYPE: each}) for each in types))
        budget = constant("simulation_work")
        work = work_of_run(analysis.partition, len(frames))
        self._trials_left = min(max(int(budget["trials"] / work), _FEWEST_TRIALS), _MOST_TRIALS)
        passes = analysis.target.options.number(CALIBRATION_PASSES)
        calibration = passes * work_of_run(analysis.partition, calibration_frames)
        self._is_slow = self._first.is_calibrated and calibration > budget["quick_calibration"]

    def finds(self) -> Iterator[Compile]:
        """The compiles that promise well on the search's frames, the cheapest first."""
        self._progress("trying the options that cost no time")
        runs = [self._run(self._first)] if self._is_allowed({}) else []
        for options in filter(self._is_allowed, self._free_options()):
            runs.append(run := self._tried(options))
            self.free_runs += [run] if not (run.compile.is_sketch or run.doubled) else []
            yield from self._if_promising(run)
        for place, run in enumerate(runs):
            if run.doubled:
                self._progress("moving the bounds of Clips")
                runs[place] = self._with_moved_clips(run)
                yield from self._if_promising(runs[place])
        if self._first.scheme.bits == 16:
            return
        if self._first.is_calibrated:  # no list was tried on a quantised model
            self._progress("trying a few layers at 16 bits")
            named = (run for start in _plainest_first(runs) for run in self._with_names(start))
            usable = (run.compile for run in named if run.is_usable)
            for _, sketch in zip(range(_MOST_CONFIRMATIONS), usable, strict=False):
                yield self._simulator.compile(sketch.options, sketch.clips)
        self._progress("trying 16 bits throughout")
        for options in filter(self._is_allowed, self._wide_options()):
            yield from self._if_promising(self._with_moved_clips(self._tried(options)))

    def free_gains(self) -> Iterator[Compile]:
        """The compiles that cost no time, and clearly gain on the search's frames; the best first."""
        self._progress("trying the options that cost no time")
        start = self._run(self._first)
        allowed = filter(self._is_allowed, self._free_options())
        runs = [self._run(self._simulator.compile(options)) for options in allowed]
        return (run.compile for run in _plainest_first(runs) if _gains(run, start))

    def _free_options(self) -> Iterator[Options]:
        scheme, target = self._first.scheme, self._analysis.target
        other: list[Options] = []
        if scheme.asymmetric or target.has_scale_type_4:
            other.append({SCALE_TYPE: 0 if scheme.asymmetric else 4})
        if scheme.takes_extremes or not self._first.is_calibrated:
            yield from other
            return
        both = [{**options, _LEVEL: 2} for options in other]
        # Scale type 4 mostly loses by saturation, which level 2 ends.
        yield from (
            ({_LEVEL: 2}, *other, *both) if scheme.asymmetric else (*other, *both, {_LEVEL: 2})
        )

    def _wide_options(self) -> Iterator[Options]:
        """Scale type 4 leaves no headroom, which 16 bits do not cure; so type 0 goes first."""
        choices = [{}, *self._free_options()]
        is_asymmetric = self._first.scheme.asymmetric
        if self._first.is_calibrated:
            choices.sort(key=lambda options: (SCALE_TYPE in options) != is_asymmetric)
        return ({**options, "tensor_bits": 16} for options in choices)

    def _run(self, compiled: Compile) -> Simulation:
        return self._simulator.run(compiled, self._frames, with_layers=True)

    def _tried(self, options: Options) -> Simulation:
        """Where calibration is slow, it is spared if a sketch is far from usable."""
        if self._is_slow:
            sketch = self._run(self._simulator.sketch(options))
            if not sketch.is_promising and _worst(sketch) < decibels("usable") - _WORTH_CALIBRATING:
                return sketch
        return self._run(self._simulator.compile(options))

    @staticmethod
    def _if_promising(run: Simulation) -> Iterator[Compile]:
        if run.is_promising and not run.compile.is_sketch:
            yield run.compile

    def _with_moved_clips(self, run: Simulation) -> Simulation:
        """Raises the bound of each doubled Clip by small steps, until it is doubled no more."""
        if self._simulator.is_of_twin:  # a bound that is moved there never reaches the file
            return run
        for _ in range(_MOST_CLIP_ROUNDS):
            if not run.doubled:
                break
            compiled = run.compile
            # Any others that a move seems to double may not be so after calibration.
            names = {layer.outputs[0] for layer in run.doubled}
            for _ in range(_MOST_CLIP_MOVES):
                doubled = self._simulator.doubled(compiled)
                layer = next((layer for layer in doubled if layer.outputs[0] in names), None)
                if layer is None or layer.activation is None:
                    break
                bound = float(f"{layer.activation.high * (1 + _CLIP_STEP):.4g}")
                ends = (-bound if layer.activation.low else 0.0, bound)
                compiled = replace(compiled, clips={**compiled.clips, layer.nodes[-1].id: ends})
            run = self._run(self._simulator.compile(compiled.options, compiled.clips))
        return run

    def _with_names(self, best: Simulation) -> Iterator[Simulation]:
        """Sketches with ever more 16-bit names."""
        start = best.compile
        if self._trials_left and not start.is_sketch:  # so that like is compared with like
            best = self._run(self._simulator.sketch(start.options, start.clips))
        tried: list[Options] = [start.options]
        for _ in range(_MOST_NAMED_LAYERS):
            runs = []
            for options in self._choices(best):
                if options not in tried and self._trials_left:
                    tried.append(options)
                    if self._is_allowed(options):
                        self._trials_left -= 1
                        runs.append(self._run(self._simulator.sketch(options, start.clips)))
            yield from sorted(runs, key=lambda run: tally(run.compile.partition.offload).latency.ms)
            better = max(runs, key=_rank, default=best)
            if _rank(better) < _rank(best) + _LEAST_GAIN:
                return
            best = better

    def _choices(self, run: Simulation) -> Iterator[Options]:
        """Options that widen one more layer's output, weights or input."""
        compiled = run.compile
        for loss in losses(run, self._simulator.calibrator.in_float)[:_SUSPECTS]:
            imported = compiled.partition.offload.around(loss.layer.main)
            layer = imported.network.layer_of[loss.layer.nodes[-1]]
            *inputs, output = (
                name_in_lists(imported.network, n) for n in (*layer.inputs, layer.outputs[0])
            )
            for names in ([output], inputs, [*inputs, output]):
                yield self._adding(compiled, OUTPUTS_16BIT, imported.names_to_widen(names))
            has_weights = layer.kind in ("convolution", "deconvolution", "affine")
            if has_weights and is_listable(layer.outputs[0]):
                yield self._adding(compiled, WEIGHTS_16BIT, layer.outputs[:1])

    @staticmethod
    def _adding(compiled: Compile, option: str, names: Sequence[str]) -> Options:
        listed = compiled.partition.context.listed(option)
        joined = ",".join(dict.fromkeys((*listed, *names)))
        return {**compiled.options, option: joined} if names else compiled.options

    def _is_allowed(self, options: Options) -> bool:
        """Whether the model meets no fault under the options, but for those that it has under any."""
        is_asymmetric = self._analysis.target.with_options(options).options.number(SCALE_TYPE) == 4
        return (
            not (is_asymmetric and self._doubts_type_4)
            and self._faults(options) <= self._own_faults
        )

    def _faults(self, options: Options) -> set[str]:
        return {fault.rule for fault in under(self._analysis, options).serious_faults}
