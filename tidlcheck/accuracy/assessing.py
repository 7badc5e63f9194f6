"""The whole of `accuracy`: calibrate, test, explain and advise."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tidlcheck.accuracy.advice import FORBIDDEN_CHOICES, cure
from tidlcheck.accuracy.losses import Loss, losses
from tidlcheck.accuracy.scheme import scheme_of
from tidlcheck.accuracy.simulation import Simulation, Simulator, grade_of
from tidlcheck.diagnose.analysis import Analysis
from tidlcheck.diagnose.finding import Finding
from tidlcheck.errors import UsageError
from tidlcheck.execute.frames import Frames, FrameSource, inputs_of
from tidlcheck.execute.preparing import normalized, require_fixed_sizes
from tidlcheck.execute.weight_store import WeightStore, read_whole
from tidlcheck.files import scratch_folder
from tidlcheck.load.onnx import shapes
from tidlcheck.pipeline import analyse, errors_named_after
from tidlcheck.targets.target import Target
from tidlcheck.words import counted

_HELD_BACK = 4  # one frame in so many


@dataclass(frozen=True)
class Assessment:
    analysis: Analysis
    run: Simulation
    losses: Sequence[Loss]  # the worst first
    advice: Simulation | None
    calibration_frames: int
    test_frames: int
    tested_on: str  # "given" frames, ones "held back", or the "same" as were calibrated on
    cautions: Sequence[str]  # about the inputs

    @property
    def faults(self) -> list[Finding]:
        """What goes wrong on TIDL whatever the simulation shows."""
        serious = (f for f in self.analysis.findings if f.severity != "note")
        return [
            f
            for f in serious
            if f.wrong_values or f.stops or f.entry.no_layer or f.rule in FORBIDDEN_CHOICES
        ]

    @property
    def passes(self) -> bool:
        """A model of which nothing could be judged does not."""
        is_wrong = any(finding.severity == "error" for finding in self.faults)
        return not is_wrong and grade_of(self.run.worst) not in ("ruined", "not judged")


def assess(
    path: Path,
    target: Target,
    inputs: FrameSource,
    tests: FrameSource | None,
    progress: Callable[[str], None],
) -> Assessment:
    scheme_of(target)  # refuses what cannot be simulated
    analysis = analyse(path, target)
    _refuse_unless_float(analysis)
    calibration, test, tested_on = _divided(analysis, inputs, tests)
    with errors_named_after(path), scratch_folder() as scratch:
        store = WeightStore(scratch)
        model = read_whole(path, analysis.graph, store)
        shapes.set_input_shapes(model, target.input_shapes)
        model = normalized(model, store, target)
        simulator = Simulator(model, store, analysis.partition, calibration)
        progress(
            f"calibrating on {counted(len(calibration), 'frame')}, and testing on {len(test):,}"
        )
        run = simulator.run({}, test, with_layers=True)
        advice = None if run.is_usable else cure(run, simulator, test, progress)
    lost, cautions = losses(run, simulator.ranges), inputs.cautions(inputs_of(analysis.graph))
    return Assessment(analysis, run, lost, advice, len(calibration), len(test), tested_on, cautions)


def _refuse_unless_float(analysis: Analysis) -> None:
    graph, path = analysis.graph, analysis.path
    if graph.format != "onnx":
        raise UsageError(f"{path}: accuracy is for float ONNX models, and this is TFLite")
    if any(
        "QuantizeLinear" in n.op or n.op.startswith(("QLinear", "Dequantize")) for n in graph.nodes
    ):
        raise UsageError(
            f"{path}: it is quantised already, so run it in ONNX Runtime; accuracy is for float models"
        )
    if any(tensor.dtype == "float16" for tensor in graph.tensors.values()):
        raise UsageError(
            f"{path}: it computes in float16, which TIDL does not take; run `tidlcheck fix` first"
        )
    require_fixed_sizes(path, graph)
    if not analysis.partition.subgraphs:
        raise UsageError(
            f"{path}: nothing is offloaded, so nothing is quantised; `tidlcheck check` says why"
        )


def _divided(
    analysis: Analysis, inputs: FrameSource, tests: FrameSource | None
) -> tuple[Frames, Frames, str]:
    wanted = inputs_of(analysis.graph)
    frames = inputs.frames(wanted)
    most = max(analysis.target.options.number("calibration_frames"), 1)
    if tests:
        return frames[:most], tests.frames(wanted), "given"
    if len(frames) == 1:
        return frames, frames, "same"
    count = min(most, len(frames) - max(len(frames) // _HELD_BACK, 1))
    return frames[:count], frames[count:], "held back"
