"""The whole of `accuracy`: calibrate, test, explain and advise."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tidlcheck.advice.options import Options, under
from tidlcheck.advice.precision import FORBIDDEN_CHOICES, Cures, cure
from tidlcheck.advice.recipe import recipe_for
from tidlcheck.base.files import scratch_folder
from tidlcheck.base.outputs import Output
from tidlcheck.base.words import counted, some
from tidlcheck.commands.accuracy.labelled import Labels, labels_for
from tidlcheck.errors import NotSimulated
from tidlcheck.estimate.quantisation.losses import Loss, losses
from tidlcheck.estimate.quantisation.passes import fewer_passes
from tidlcheck.estimate.quantisation.runnable import runnable_for
from tidlcheck.estimate.quantisation.scheme import scheme_of
from tidlcheck.estimate.quantisation.simulation import Simulation, Simulator
from tidlcheck.estimate.quantisation.tasks import tasks_of
from tidlcheck.findings.analysis import Analysis
from tidlcheck.findings.finding import Finding, findings_from
from tidlcheck.model.frames.inputs import inputs_of
from tidlcheck.model.frames.sets import FrameSource, Split, split_frames
from tidlcheck.model.graph import Graph
from tidlcheck.model.halves import find_tail
from tidlcheck.model.loading import load
from tidlcheck.model.onnx.editing.clips import write_with_bounds
from tidlcheck.model.onnx.editing.weight_store import WeightStore
from tidlcheck.model.running import require_fixed_sizes
from tidlcheck.pipeline import analyse, errors_named_after
from tidlcheck.targets.options import (
    CALIBRATION_FRAMES,
    CALIBRATION_PASSES,
    CONVERSIONS,
    PREQUANTIZED,
    SCALE_TYPE,
)
from tidlcheck.targets.target import Target
from tidlcheck.tidl.partition.results import Problem
from tidlcheck.tidl.rulebook.judge import Reason

_FEWEST_TEST_FRAMES = 3
_UNTRAINED_SIZE = 1e-5


class Assessment(NamedTuple):
    analysis: Analysis
    assumed: Options  # what the user left open, and the compile must have too
    run: Simulation
    losses: Sequence[Loss]  # the worst first
    advice: Simulation | None
    free_gain: Simulation | None
    frames: Split
    labels: Labels

    @property
    def faults(self) -> list[Finding]:
        """The findings of wrong results. The simulation shows few of them."""
        return _faults(self.analysis)

    @property
    def faults_under_advice(self) -> list[Finding]:
        return _faults(under(self.analysis, self.advised_options))

    @property
    def doubled_clips(self) -> list[Finding]:
        is_recorded = self.analysis.target.is_recorded_build
        problems = []
        for layer in self.run.doubled:
            bound = layer.activation.high if layer.activation else 0
            text = (
                f"Rounding in float32 costs its layer one shift too many, so values pass {bound:g}."
            )
            reason = Reason("quantized.clip-doubled", text, "error", uncertain=not is_recorded)
            problems.append(Problem(reason, layer.nodes[-1:]))
        return findings_from(problems)

    @property
    def advised_options(self) -> Options:
        return {**self.assumed, **(self.advice.compile.options if self.advice else {})}

    @property
    def warnings(self) -> list[str]:
        warnings = [*self.frames.remarks, *filter(None, [self.labels.remark])]
        if self.frames.tested_on == "same" and self.run.compile.is_calibrated:
            warnings.append(
                "It was tested on the frames that calibrated it, which flatters the result."
            )
        elif len(self.frames.test) < _FEWEST_TEST_FRAMES:
            warnings.append("So few test frames give only a rough figure.")
        if any(0 < output.noise.usual_size < _UNTRAINED_SIZE for output in self.run.outputs):
            warnings.append(
                "An output is nearly 0 even in float. Is the model trained? If not, these figures say little."
            )
        if any(each.task.kind == "boxes" and not each.total for each in self.run.agreements):
            is_decoded = all(each.by_frame for each in self.run.agreements)
            why = (
                "No box was found in the test frames"
                if is_decoded
                else "Its outputs could not be read as boxes"
            )
            advice = " Give pictures with objects as --test-inputs." if is_decoded else ""
            warnings.append(f"{why}, so only the ratio of signal to noise judges it.{advice}")
        unsure = [
            layer for each in (self.advice or self.run).quantised for layer in each.perhaps_doubled
        ]
        if unsure and (self.advice or self.run.is_usable):
            warnings.append(
                f"Whether TIDL doubles the bound of {counted(len(unsure), 'Clip')} hangs on a calibrated "
                "bias's last bit, which no simulation gets. compile.py will show such a loss."
            )
        if layers := self.run.unsimulated:
            names = some([f"{layer.main.label} ({layer.main.op})" for layer in layers])
            warnings.append(
                f"No output is judged, since the effect of {names} cannot be simulated."
            )
        return warnings

    @property
    def passes(self) -> bool:
        is_wrong = any(
            finding.severity == "error" for finding in (*self.faults, *self.doubled_clips)
        )
        return not is_wrong and self.run.grade not in ("ruined", "not judged")


def _faults(analysis: Analysis) -> list[Finding]:
    serious = (finding for finding in analysis.findings if finding.severity != "note")
    return [
        f for f in serious if f.severity == "error" or f.wrong_values or f.rule in FORBIDDEN_CHOICES
    ]


def assess(
    path: Path,
    target: Target,
    inputs: FrameSource,
    tests: FrameSource | None,
    progress: Callable[[str], None],
    labels_file: Path | None = None,
    *,
    advises: bool = True,
    adopts: bool = False,
) -> Assessment:
    """With `adopts`, the result is that of the advised options, if there are any."""
    scheme_of(target)  # refuses what cannot be simulated
    analysis = analyse(path, target)
    _refuse_unless_simulable(analysis)
    graph = analysis.graph
    assumed = _recipe(analysis)
    placed = under(analysis, assumed).partition
    is_calibrated = placed.offload.is_calibrated
    taking = target if is_calibrated else target.with_options({CALIBRATION_FRAMES: 1})
    frames = split_frames(inputs, tests, inputs_of(graph), taking.options)
    if is_calibrated and (passes := fewer_passes(placed, len(frames.calibration))):
        assumed = {**assumed, CALIBRATION_PASSES: passes}
    analysis = analyse(path, target.with_options(assumed)) if assumed else analysis
    tail = _tail_of(path, target)
    # Frames may hold values that overflow, and the figures then say so.
    with errors_named_after(path), scratch_folder() as scratch, np.errstate(all="ignore"):
        store = WeightStore(scratch)
        model, in_onnx = runnable_for(path, analysis.partition, store)
        seen = replace(frames.calibration, is_for_twin=model.is_twin)
        unseen = replace(frames.test, is_for_twin=model.is_twin)
        tasks = tasks_of(in_onnx, tail)
        labels = labels_for(labels_file, (tests or inputs).path, frames.test, in_onnx, tasks)
        simulator = Simulator(model, in_onnx, store, analysis.partition, seen, tasks)
        progress(
            f"calibrating on {counted(len(seen), 'frame')}, and testing on {len(unseen):,}"
            if is_calibrated
            else f"testing on {counted(len(unseen), 'frame')}"
        )
        run = simulator.run(simulator.compile({}), unseen, with_layers=True)
        cures = Cures()
        is_beyond_help = adopts and all(
            o.is_all_but_constant("as_constant") for o in run.outputs if o.grade != "fine"
        )
        if advises and run.grade != "not judged" and not (is_beyond_help and run.grade != "fine"):
            cures = cure(analysis, run, simulator, seen, unseen, progress)
        if adopts and (best := cures.cheapest or cures.free):
            run, cures = simulator.run(best.compile, unseen, with_layers=True), Cures()
            assumed = {**assumed, **best.compile.options}
            analysis = analyse(path, target.with_options(assumed))
    lost = losses(run, simulator.calibrator.in_float)
    return Assessment(analysis, assumed, run, lost, *cures, frames, labels)


def _recipe(analysis: Analysis) -> Options:
    """The options of `script`, where the user has no recipe of their own."""
    given = analysis.target.options
    recipe = {} if given.text(PREQUANTIZED) else recipe_for(analysis)
    overrules = any(given.text(name) for name in (SCALE_TYPE, CONVERSIONS) if name in recipe)
    return {} if overrules else recipe


def write_moved_clips(assessment: Assessment, output: Output) -> Path | None:
    """Writes the model that the advice is for, if that moves any bound."""
    advice, analysis = assessment.advice or assessment.run, assessment.analysis
    if not advice.compile.clips:
        return None
    with errors_named_after(Path(analysis.path)):
        write_with_bounds(Path(analysis.path), analysis.graph, advice.compile.clips, output)
    return output.path


def _tail_of(path: Path, target: Target) -> tuple[Path, Graph] | None:
    tail = find_tail(path)
    if tail is None:
        return None
    with errors_named_after(tail):
        return tail.absolute(), load(tail, replace(target, input_shapes={}, ort_opt="disable"))


def _refuse_unless_simulable(analysis: Analysis) -> None:
    graph = analysis.graph
    path = analysis.path
    if any(node.op.startswith("QLinear") or node.op.endswith("Integer") for node in graph.nodes):
        raise NotSimulated(
            path,
            "TIDL runs none of its integer operators; quantise it with quant_format=QuantFormat.QDQ",
        )
    if any(tensor.dtype == "float16" for tensor in graph.tensors.values()):
        raise NotSimulated(
            path, "it computes in float16, which TIDL does not take; run `tidlcheck fix` first"
        )
    if analysis.target.options.number(SCALE_TYPE) == 3 and not graph.is_8_bit:
        raise NotSimulated(path, "quantization_scale_type 3 is for an int8 TFLite file")
    require_fixed_sizes(path, graph)
    if not analysis.partition.subgraphs:
        raise NotSimulated(
            path, "nothing is offloaded, so nothing is quantised; `tidlcheck check` says why"
        )
