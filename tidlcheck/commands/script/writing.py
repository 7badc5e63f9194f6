"""Writes a folder to copy to the machine that has TI's tools."""

import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tidlcheck.base.files import scratch_folder
from tidlcheck.base.outputs import require_free_folder, staged_folder
from tidlcheck.commands.cut.cutting import find_tail, tail_of
from tidlcheck.commands.script import board_apps
from tidlcheck.commands.script.compile_script import compile_script, layer_listing
from tidlcheck.commands.script.options import Choice, choose, with_choices
from tidlcheck.findings.analysis import NOTHING_OFFLOADED, Analysis
from tidlcheck.model.equality.trials import Trials
from tidlcheck.model.frames.arrays import Arrays
from tidlcheck.model.frames.inputs import inputs_of
from tidlcheck.model.frames.sets import FrameSource, Split, split_frames
from tidlcheck.model.graph import Graph
from tidlcheck.model.loading import load
from tidlcheck.model.onnx import shapes
from tidlcheck.model.onnx.editing.preparing import with_shapes
from tidlcheck.model.onnx.editing.weight_store import WeightStore, read_whole
from tidlcheck.pipeline import analyse, errors_named_after
from tidlcheck.targets.options import CALIBRATION_FRAMES, META_ARCH_FILE
from tidlcheck.targets.target import Target

_RANDOM_FRAMES = 2


class Script(NamedTuple):
    analysis: Analysis  # under the script's own options
    folder: Path
    choices: Mapping[str, Choice]
    remarks: Sequence[str] = ()
    obstacle: str | None = None  # why nothing was written

    @property
    def passes(self) -> bool:
        return not self.obstacle and self.analysis.passes and not self.analysis.unrunnable


def write_script(
    path: Path, target: Target, folder: Path, source: FrameSource | None, tests: FrameSource | None
) -> Script:
    """Writes the folder. Without a `source`, the script calibrates on noise."""
    require_free_folder(folder)
    with errors_named_after(path):
        graph = load(path, target)
    has_sizes = all(graph.tensors[name].is_static for name in graph.fed_inputs)
    inputs = inputs_of(graph)
    split = split_frames(source, tests, inputs, target.options) if source and has_sizes else None
    frames = split.calibration if split else None
    choices = choose(graph, target, len(frames) if frames else _RANDOM_FRAMES)
    analysis = analyse(path, with_choices(target, choices))
    if obstacle := _obstacle(analysis, has_sizes=has_sizes):
        return Script(analysis, folder, choices, obstacle=obstacle)
    model = f"model/{path.stem}.{graph.format}"
    with staged_folder(folder) as place:
        (place / "model").mkdir()
        tail = _copy_with_tail(path, graph, target, place / model)
        written = analyse(place / model, replace(analysis.target, input_shapes={}))
        if META_ARCH_FILE in choices:
            shutil.copyfile(
                str(choices[META_ARCH_FILE].value), place / "model" / "detector.prototxt"
            )
            choices[META_ARCH_FILE] = Choice("model/detector.prototxt", "A copy of yours")
        drawn = (trial.feeds for trial in Trials(inputs, (), None))
        count = int(choices[CALIBRATION_FRAMES].value)
        _write_frames(place, islice(frames or drawn, count), "frame" if frames else "random")
        text = compile_script(written, model, choices, frames.recipe if frames else "")
        (place / "compile.py").write_text(text, "utf-8", newline="\n")
        (place / "layers.json").write_text(layer_listing(written), "utf-8")
        parameters, remark = board_apps.parameters(written, model, frames)
        if parameters:
            (place / "param.yaml").write_text(parameters, "utf-8")
    remarks = [
        *_frame_remarks(split, count, written),
        *_remarks(written, tail and tail_of(Path(model))),
    ]
    # Advice is for the user's file, not for the copy.
    advised = replace(written, path=analysis.path)
    return Script(advised, folder, choices, [*remarks, remark] if remark else remarks)


def _obstacle(analysis: Analysis, *, has_sizes: bool) -> str | None:
    if not analysis.compiles:
        return "the model would not compile"
    if not has_sizes:
        return "an input has no fixed size"
    is_idle = any(finding.rule == NOTHING_OFFLOADED for finding in analysis.findings)
    return "the C7x would have nothing to do" if is_idle else None


def _frame_remarks(split: Split | None, count: int, analysis: Analysis) -> Iterator[str]:
    is_calibrated = analysis.partition.offload.is_calibrated
    if split is None:
        if is_calibrated:
            yield "It calibrates on noise, which is good for timing only."
        return
    if count < split.available and is_calibrated:
        yield (
            f"It calibrates on {count:,} of the {split.available:,} frames, taken evenly, as `accuracy` does. "
            f"-O {CALIBRATION_FRAMES}=N asks for another number."
        )
    yield from split.remarks
    if split.calibration.recipe:
        yield f"The pictures were {split.calibration.recipe}. The board must feed it alike."


def _as_it_is(target: Target) -> Target:
    return replace(target, input_shapes={}, ort_opt="disable")


def _remarks(analysis: Analysis, tail: Path | None) -> Iterator[str]:
    if tail:
        yield f"The rest of the network is {tail}. The board runs it on the CPU, after the first part."
    for finding in analysis.findings:
        if finding.rule == "fault.transformer-ort-opt":
            yield f"{finding.details[0]} For that, give --ort-opt disable."


def _copy_with_tail(path: Path, graph: Graph, target: Target, place: Path) -> Path | None:
    """Copies the model. If it was cut, this copies its tail too, and gives that."""
    if not graph.is_onnx:
        shutil.copyfile(path, place)
        return None
    _copy_with_shapes(path, graph, target, place)
    if tail := find_tail(path):
        _copy_with_shapes(tail, load(tail, _as_it_is(target)), _as_it_is(target), tail_of(place))
    return tail


def _copy_with_shapes(path: Path, graph: Graph, target: Target, place: Path) -> None:
    """TIDL infers no shapes, so the copy stores them."""
    with errors_named_after(path), scratch_folder() as scratch:
        store = WeightStore(scratch)
        model = read_whole(path, graph, store)
        shapes.set_input_shapes(model, target.input_shapes)
        data_name = None if store.fits_one_file(model) else f"{place.name}.data"
        store.save(with_shapes(model), place, data_name)


def _write_frames(folder: Path, frames: Iterable[Arrays], stem: str) -> None:
    """Saves each frame's arrays by position, since an input's name may be any text."""
    (folder / "calibration").mkdir()
    for number, frame in enumerate(frames):
        np.savez_compressed(folder / "calibration" / f"{stem}{number:05}.npz", *frame.values())
