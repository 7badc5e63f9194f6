"""The whole of `accuracy`: calibrate, test, explain and advise."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from tidlcheck.advice.precision import FORBIDDEN_CHOICES, cure
from tidlcheck.base.files import scratch_folder
from tidlcheck.base.words import counted, some
from tidlcheck.errors import UsageError
from tidlcheck.estimate.quantisation.losses import Loss, losses
from tidlcheck.estimate.quantisation.scheme import scheme_of
from tidlcheck.estimate.quantisation.simulation import Simulation, Simulator
from tidlcheck.findings.analysis import Analysis
from tidlcheck.findings.finding import Finding
from tidlcheck.model.frames.inputs import inputs_of
from tidlcheck.model.frames.sets import FrameSource, Split, split_frames
from tidlcheck.model.onnx import shapes
from tidlcheck.model.onnx.editing.preparing import (
    as_compiled,
    require_editable,
    require_fixed_sizes,
)
from tidlcheck.model.onnx.editing.weight_store import WeightStore, read_whole
from tidlcheck.pipeline import analyse, errors_named_after
from tidlcheck.targets.target import Target

_FEWEST_TEST_FRAMES = 3
_UNTRAINED_SIZE = 1e-5


class Assessment(NamedTuple):
    analysis: Analysis
    run: Simulation
    losses: Sequence[Loss]  # the worst first
    advice: Simulation | None
    frames: Split

    @property
    def faults(self) -> list[Finding]:
        """The findings of wrong results that no simulation would show."""
        serious = [f for f in self.analysis.findings if f.severity != "note"]
        sure = {f for f in serious if f.severity == "error" or f.wrong_values}
        return [f for f in serious if f in sure or f.rule in FORBIDDEN_CHOICES]

    @property
    def warnings(self) -> list[str]:
        warnings = self.frames.remarks
        if self.frames.tested_on == "same":
            warnings.append(
                "It was tested on the frames that calibrated it, which flatters the result."
            )
        elif len(self.frames.test) < _FEWEST_TEST_FRAMES:
            warnings.append("So few test frames give only a rough figure.")
        if any(0 < output.noise.usual_size < _UNTRAINED_SIZE for output in self.run.outputs):
            warnings.append(
                "An output is nearly 0 even in float. Is the model trained? If not, these figures say little."
            )
        if layers := self.run.unsimulated:
            names = some([f"{layer.main.label} ({layer.main.op})" for layer in layers])
            warnings.append(
                f"No output is judged, since the effect of {names} cannot be simulated."
            )
        return warnings

    @property
    def passes(self) -> bool:
        is_wrong = any(finding.severity == "error" for finding in self.faults)
        return not is_wrong and self.run.grade not in ("ruined", "not judged")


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
    frames = split_frames(inputs, tests, inputs_of(analysis.graph), target.options)
    with errors_named_after(path), scratch_folder() as scratch:
        store = WeightStore(scratch)
        model = read_whole(path, analysis.graph, store)
        shapes.set_input_shapes(model, target.input_shapes)
        model = as_compiled(model, store, target)
        simulator = Simulator(model, store, analysis.partition, frames.calibration)
        count = counted(len(frames.calibration), "frame")
        progress(f"calibrating on {count}, and testing on {len(frames.test):,}")
        run = simulator.run({}, frames.test, with_layers=True)
        needs_cure = run.grade in ("poor", "ruined")
        advice = cure(analysis, run, simulator, frames.test, progress) if needs_cure else None
    return Assessment(analysis, run, losses(run, simulator.ranges), advice, frames)


def _refuse_unless_float(analysis: Analysis) -> None:
    graph = analysis.graph
    path = analysis.path
    require_editable(path, graph, "accuracy", "export the source model to ONNX")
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
